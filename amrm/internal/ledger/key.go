package ledger

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

type locality uint8

const (
	anywhere locality = iota
	relaxed
	strictHost
	strictRack
	// pinned asks all name the same places, so whatever the RM grants them is in the right one.
	pinned
	// scheduling asks go out as scheduling requests.
	scheduling
)

func (k locality) strict() bool { return k == strictHost || k == strictRack || k == pinned }

// shapeID is what asks must have in common to share a key.
type shapeID struct {
	resource  records.Resource
	priority  int32
	execution records.ExecutionType
	locality  locality
	labelled  bool
	label     string
	// detail encodes the places of pinned asks, or the tags and constraint of scheduling ones.
	detail string
}

type shape struct {
	shapeID
	tags       []string
	constraint records.Constraint
}

// unknown is a row's stated count when the RM's could be anything.
const unknown = -1

// row is the RM's entry for one place under one key.
type row struct {
	name string
	// rack is a host's, once that is known.
	rack *row
	// queue holds the asks that this row serves, oldest first. Those that have
	// ended are dropped lazily, and one that was revived can be in it twice.
	queue []*Ask
	stamp uint64
	asks  int32 // how many in queue are outstanding
	want  int32
	// stated is the RM's count, as far as the replies so far show.
	stated int32
	sentAt uint32 // the beat that last carried the row
	host   bool
	named  bool // by an ask, as opposed to being the rack of a host that was
	listed bool // in key.changed
	dead   bool
}

// key is one (priority, allocation request ID) at the RM.
type key struct {
	id      int64
	shape   *shape
	any     row
	rows    map[string]*row // hosts and racks
	first   [1]*Ask         // room for any.queue, since most keys under a caller's ID serve one ask
	changed []*row
	// sibling is the next key with the same ID and another priority.
	sibling *key
	// successor is a key of another shape that takes this one's place once the
	// RM has dropped it, so that no late grant is matched to the wrong size.
	successor *key
	waiting   int32  // asks that wait for racks
	parked    int32  // grants that do
	sentAt    uint32 // the beat that last carried any of its rows

	queued    bool // in changedKeys or changedScheduling
	touched   bool
	blocked   bool // is a successor
	suspect   bool // in a trial
	sealed    bool // takes no more asks unless they name its ID
	refused   bool
	accepted  bool // the RM has taken some row
	contended bool // the RM had demand here when the rows in flight were sent
	restate   bool // the RM counted down a row, but which is unknown
	dead      bool
}

type keyRow struct {
	key *key
	row *row
}

func (k *key) hasAsks() bool { return k.any.want > 0 || k.waiting > 0 }

// maxPriorities bounds the keys under one allocation request ID.
const maxPriorities = 1000

func (l *Ledger) shapeOf(spec *Spec) *shape {
	id := shapeID{resource: spec.Resource, priority: spec.Priority, execution: spec.ExecutionType, labelled: spec.Labelled, label: spec.Label}
	switch {
	case len(spec.Tags) > 0 || !spec.Constraint.IsZero():
		return schedulingShape(id, spec)
	case !spec.Strict:
		// Under a caller's ID the two kinds mix, as they do in Java.
		if len(spec.Hosts)+len(spec.Racks) > 0 || spec.ID != 0 {
			id.locality = relaxed
		}
	case len(spec.Racks) == 0:
		id.locality = strictHost
	case len(spec.Hosts) == 0 && !l.cfg.Racks.Flat():
		id.locality = strictRack
	default:
		id.locality, id.detail = pinned, fmt.Sprintf("%q", sortedSet(slices.Concat(spec.Hosts, spec.Racks)))
	}
	if l.lastShape == nil || l.lastShape.shapeID != id {
		l.lastShape = &shape{shapeID: id}
	}
	return l.lastShape
}

func schedulingShape(id shapeID, spec *Spec) *shape {
	s := &shape{shapeID: id, tags: sortedSet(slices.Clone(spec.Tags)), constraint: CloneConstraint(spec.Constraint)}
	var detail []byte
	for _, tag := range s.tags {
		detail = wire.AppendBytes(detail, 1, tag)
	}
	if !s.constraint.IsZero() {
		detail = wire.AppendMessage(detail, 2, wire.AppendConstraint, s.constraint)
	}
	s.locality, s.detail = scheduling, string(detail)
	return s
}

func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

// CloneConstraint returns a copy that shares no memory with c.
func CloneConstraint(c records.Constraint) records.Constraint {
	c.Tags, c.Parts = slices.Clone(c.Tags), slices.Clone(c.Parts)
	for i, part := range c.Parts {
		c.Parts[i] = CloneConstraint(part)
	}
	return c
}

// keyFor returns the key for asks of shape s under the caller's id, or under one of our own if that is 0.
func (l *Ledger) keyFor(s *shape, id int64) (*key, error) {
	if id != 0 {
		return l.callersKey(s, id)
	}
	if k := l.lastKey; k != nil && k.shape == s && !k.sealed {
		return k, nil
	}
	k := l.shared.m[s.shapeID]
	if k == nil {
		k = newKey(s, l.nextID)
		l.nextID++
		l.insert(k)
		l.shared.set(s.shapeID, k)
	}
	l.lastKey, l.lastShape = k, k.shape
	return k, nil
}

func newKey(s *shape, id int64) *key {
	k := &key{id: id, shape: s}
	k.any.name, k.any.queue = wire.AnyLocation, k.first[:0]
	return k
}

func (l *Ledger) callersKey(s *shape, id int64) (*key, error) {
	current, passed := l.keys.get(slot{number: id}), 0
	for ; current != nil && current.shape.priority != s.priority; current = current.sibling {
		passed++
	}
	if current == nil {
		if passed >= maxPriorities {
			return nil, fmt.Errorf("ID %d is in use at %d priorities, which is the limit", id, maxPriorities)
		}
		k := newKey(s, id)
		l.insert(k)
		return k, nil
	}
	latest := current
	if current.successor != nil {
		latest = current.successor
	}
	switch {
	case latest.shape.shapeID == s.shapeID && !latest.refused:
		return latest, nil
	case latest.hasAsks():
		return nil, fmt.Errorf("ID %d is in use at priority %d by an ask with %s", id, s.priority, latest.shape.difference(s))
	}
	if current.successor == nil {
		l.blocked++
	}
	current.successor = newKey(s, id)
	current.successor.blocked = true
	return current.successor, nil
}

func (s *shape) difference(other *shape) string {
	switch {
	case s.resource != other.resource:
		return "another size, " + s.resource.String()
	case s.execution != other.execution:
		return "another execution type"
	case s.label != other.label || s.labelled != other.labelled:
		return "another node label"
	case s.locality == scheduling || other.locality == scheduling:
		return "other tags or another constraint"
	}
	return "a locality that cannot be mixed with this one's"
}

// find returns the key that the RM means, or nil.
func (l *Ledger) find(priority int32, id int64) *key {
	k := l.keys.get(slot{number: id})
	for k != nil && k.shape.priority != priority {
		k = k.sibling
	}
	return k
}

func (l *Ledger) insert(k *key) {
	k.sibling = l.keys.get(slot{number: k.id})
	l.keys.set(slot{number: k.id}, k)
	l.keyCount++
}

// allKeys yields every key but the successors.
func (l *Ledger) allKeys(yield func(*key) bool) {
	for k := range l.keys.all() {
		for ; k != nil; k = k.sibling {
			if !yield(k) {
				return
			}
		}
	}
}

// seal sends later asks of k's shape to a new key.
func (l *Ledger) seal(k *key) {
	if !k.sealed && k.id >= FirstOwnID {
		l.shared.delete(k.shape.shapeID)
	}
	k.sealed = true
}

// drop forgets k, which neither side has any use for.
func (l *Ledger) drop(k *key) {
	l.seal(k)
	k.dead, k.rows, k.changed, k.any.queue, k.first[0] = true, nil, nil, nil, nil
	next := k.sibling
	if k.successor != nil {
		next = k.successor
		next.sibling, next.blocked = k.sibling, false
		l.blocked--
		l.enqueue(next)
	} else {
		l.keyCount--
	}
	k.sibling, k.successor = nil, nil
	before := l.keys.get(slot{number: k.id})
	if before == k {
		l.keys.set(slot{number: k.id}, next)
		return
	}
	for before.sibling != k {
		before = before.sibling
	}
	before.sibling = next
}

// mark notes that r may differ from the RM's.
func (k *key) mark(r *row) {
	if !r.listed && r != &k.any {
		r.listed = true
		k.changed = append(k.changed, r)
	}
}

// keyQueue holds keys that may have changed.
type keyQueue struct {
	keys    []*key
	lowered bool // the caller has taken back demand that the RM has
}

func (l *Ledger) queueOf(k *key) *keyQueue {
	if k.shape.locality == scheduling {
		return &l.changedScheduling
	}
	return &l.changedKeys
}

// enqueue has the next heartbeat look at k.
func (l *Ledger) enqueue(k *key) {
	l.contended = l.contended || k.any.stated != 0
	if !k.queued {
		queue := l.queueOf(k)
		queue.keys, k.queued = append(queue.keys, k), true
	}
}

func (l *Ledger) additive(k *key) bool { return l.cfg.Additive && k.shape.locality == scheduling }

// differs reports whether there is something to say about k's total.
func (l *Ledger) differs(k *key) bool {
	return k.any.want > k.any.stated || k.any.want < k.any.stated && !l.additive(k)
}

// settle drops the rows of k that neither side has, and k if it is one of them.
// It reports whether anything is left to send. No heartbeat may be in flight.
func (l *Ledger) settle(k *key) bool {
	if k.dead || k.blocked {
		return false
	}
	if k.restate {
		k.restate = false
		for _, r := range k.rows {
			r.stated = unknown
			k.mark(r)
		}
	}
	k.changed = slices.DeleteFunc(k.changed, func(r *row) bool {
		if r.want != r.stated {
			return false
		}
		if r.listed = false; r.want == 0 && (r.rack != nil || !r.host) {
			r.dead, r.queue = true, nil
			delete(k.rows, r.name)
		}
		return true
	})
	if !k.hasAsks() && k.any.stated == 0 && len(k.rows) == 0 && k.parked == 0 && !k.suspect {
		l.drop(k)
		return false
	}
	return len(k.changed) > 0 || l.differs(k)
}

// rowFor returns k's row for a host or rack, making it if need be.
func (l *Ledger) rowFor(k *key, name string, host bool) *row {
	if r := k.rows[name]; r != nil {
		return r
	}
	r := k.newRow(strings.Clone(name), host)
	if host {
		l.hasPorts = l.hasPorts || strings.Contains(name, ":")
		if rack, ok := l.rackOf(hostOf(r.name)); ok {
			r.rack = l.rowFor(k, rack, false)
		} else {
			l.unracked = append(l.unracked, keyRow{k, r})
		}
	}
	return r
}

// sameRow returns k's row for the place of old, which has been dropped or is another key's.
func (l *Ledger) sameRow(k *key, old *row) *row {
	if old.rack == nil || k.rows[old.name] != nil {
		return l.rowFor(k, old.name, old.host)
	}
	// A lookup that failed is not cached, and must not be waited for again.
	r := k.newRow(old.name, true)
	r.rack = l.rowFor(k, old.rack.name, false)
	return r
}

func (k *key) newRow(name string, host bool) *row {
	if k.rows == nil {
		k.rows = map[string]*row{}
	}
	r := &row{name: name, host: host}
	k.rows[name] = r
	k.mark(r)
	return r
}
