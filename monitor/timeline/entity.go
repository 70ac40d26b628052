package timeline

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Entity is something that has a history, such as a job or a task. Publishing
// the same Type and ID again adds to what the server has.
type Entity struct {
	// Type and ID are required, and name the entity across the whole cluster.
	Type, ID string
	// Start orders the entities of a type, and the server keeps the first that it
	// gets. Zero means the time of the earliest event, or now.
	Start  time.Time
	Events []Event
	// Filters are the primary filters, by which the server can look entities up.
	// Repeat them each time: a lookup sees only the events that came with them.
	Filters map[string]string
	// Info holds any other facts, as encoding/json writes them.
	Info map[string]any
	// Related lists, by type, the IDs of entities in the same domain. The server
	// shows this entity among the relations of each of those.
	Related map[string][]string
}

// Event is something that happened to an entity. Two of one Type in the same
// millisecond are one to the server.
type Event struct {
	// Type is required.
	Type string
	// Time is when it happened. Zero means now.
	Time time.Time
	// Info holds the details, as encoding/json writes them.
	Info map[string]any
}

// Domain says who may see and change the entities in it, on a cluster that has
// ACLs turned on. Its owner, who first published it, always may.
type Domain struct {
	// ID is required.
	ID          string `json:"id"`
	Description string `json:"description"`
	// Readers and Writers are in Hadoop's form, "user1,user2 group1,group2", or
	// "*" for everyone. Empty means no one else.
	Readers string `json:"readers"`
	Writers string `json:"writers"`
}

// A dialect is the names of an entity's fields. Each server takes only one.
type dialect struct {
	entityType, id, start, domain, filters, info, related, eventType, eventInfo string
}

var dialects = [2]dialect{
	// Up to Hadoop 3.4, the names of the JAXB annotations.
	{"entitytype", "entity", "starttime", "domain", "primaryfilters", "otherinfo", "relatedentities", "eventtype", "eventinfo"},
	// From 3.5, whose TimelineEntitiesReader ignores those, the names of the Java properties.
	{"entityType", "entityId", "startTime", "domainId", "primaryFilters", "otherInfo", "relatedEntities", "eventType", "eventInfo"},
}

// frozen is an entity that shares nothing with its caller's, and suits either dialect.
type frozen struct {
	entityType, id         string
	start                  int64
	events                 []frozenEvent
	filters, info, related json.RawMessage
}

type frozenEvent struct {
	eventType string
	time      int64
	info      json.RawMessage
}

// fieldBytes is roughly what an entity or an event takes besides its text.
const fieldBytes = 128

// freeze also returns about how many bytes the entity takes.
func (e Entity) freeze() (_ *frozen, size int, err error) {
	encode := func(value any, length int) json.RawMessage {
		if length == 0 {
			return json.RawMessage("{}")
		}
		text, failure := json.Marshal(value)
		size, err = size+len(text), errors.Join(err, failure)
		return text
	}
	name := func(what, text string) string {
		size += len(text)
		err = errors.Join(err, checkName(what, text))
		return text
	}
	filters := map[string][]string{}
	for key, value := range e.Filters {
		filters[name("a filter's name", key)] = []string{value}
	}
	related := map[string][]string{}
	for key, ids := range e.Related {
		key = name("a related type", key)
		for _, id := range ids {
			related[key] = append(related[key], name("a related ID", id))
		}
	}
	now := time.Now()
	f := &frozen{
		entityType: name("its Type", e.Type), id: name("its ID", e.ID), start: now.UnixMilli(),
		filters: encode(filters, len(filters)), info: encode(e.Info, len(e.Info)), related: encode(related, len(related)),
	}
	for _, event := range e.Events {
		if event.Time.IsZero() {
			event.Time = now
		}
		f.start = min(f.start, event.Time.UnixMilli())
		f.events = append(f.events, frozenEvent{name("an event's Type", event.Type), event.Time.UnixMilli(), encode(event.Info, len(event.Info))})
	}
	if !e.Start.IsZero() {
		f.start = e.Start.UnixMilli()
	}
	return f, size + fieldBytes*(1+len(e.Events)), err
}

// checkName refuses NUL, which parts the keys in the server's LevelDB.
func checkName(what, text string) error {
	if text == "" || strings.ContainsRune(text, 0) {
		return fmt.Errorf("%s is empty or holds a NUL", what)
	}
	return nil
}

func (d dialect) request(domain string, batch []item) any {
	entities := make([]map[string]any, len(batch))
	for i, it := range batch {
		e := it.entity
		events := make([]map[string]any, len(e.events))
		for j, event := range e.events {
			events[j] = map[string]any{d.eventType: event.eventType, "timestamp": event.time, d.eventInfo: event.info}
		}
		entities[i] = map[string]any{
			d.entityType: e.entityType, d.id: e.id, d.start: e.start, d.domain: domain,
			"events": events, d.filters: e.filters, d.info: e.info, d.related: e.related,
		}
	}
	return map[string]any{"entities": entities}
}
