package statuspage

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/records"
)

// These keep a reply small whatever the application does.
const (
	maxListed    = 100 // asks, and names on the blacklist
	maxPlaces    = 5   // hosts and racks of an ask
	maxTextBytes = 4096
)

// status is the reply at /status.json. Its fields are copied one by one from
// the clients' records, so that tokens and callers' values cannot come along.
type status struct {
	Title         string                `json:"title"`
	Application   records.ApplicationID `json:"application"`
	Attempt       int32                 `json:"attempt"`
	Queue         string                `json:"queue"`
	Started       time.Time             `json:"started"`
	Now           time.Time             `json:"now"`
	LastHeartbeat time.Time             `json:"lastHeartbeat,omitzero"`
	Progress      float64               `json:"progress"`
	Outcome       string                `json:"outcome,omitzero"`
	Diagnostics   string                `json:"diagnostics,omitzero"`
	Nodes         int                   `json:"nodes"`
	Headroom      size                  `json:"headroom"`

	Containers  containerCounts `json:"containers"`
	History     []sample        `json:"history"`
	Asks        []ask           `json:"asks"`
	Blacklist   []string        `json:"blacklist"`
	Blacklisted int             `json:"blacklisted"`
	Roles       []role          `json:"roles"`
	Tasks       []task          `json:"tasks"`
	Matching    int             `json:"matching"`
}

type size struct {
	MemoryMB int64             `json:"memoryMB"`
	VCores   int32             `json:"vcores"`
	Named    map[string]string `json:"named,omitempty"`
}

type containerCounts struct {
	Held        int               `json:"held"`
	Outstanding int               `json:"outstanding"`
	Released    uint64            `json:"released"`
	Completed   map[string]uint64 `json:"completed"`
}

type ask struct {
	Outstanding int       `json:"outstanding"`
	Size        size      `json:"size"`
	Priority    int32     `json:"priority"`
	Since       time.Time `json:"since"`
	Places      []string  `json:"places,omitempty"`
	MorePlaces  int       `json:"morePlaces,omitzero"`
	Strict      bool      `json:"strict,omitzero"`
	NodeLabel   string    `json:"nodeLabel,omitzero"`
	Constraint  string    `json:"constraint,omitzero"`
}

type role struct {
	Name   string         `json:"name"`
	Kind   string         `json:"kind"`
	Count  int            `json:"count"`
	Size   size           `json:"size"`
	States map[string]int `json:"states"`
}

// A task is a fleet's or, without one, a container that is held.
type task struct {
	Name      string              `json:"name,omitzero"`
	State     string              `json:"state"`
	Since     time.Time           `json:"since"`
	Attempt   int                 `json:"attempt,omitzero"`
	Container records.ContainerID `json:"container,omitzero"`
	Node      records.NodeID      `json:"node,omitzero"`
	Size      size                `json:"size,omitzero"`
	Logs      string              `json:"logs,omitzero"`
	Reason    string              `json:"reason,omitzero"`
}

func (p *Page) serveStatus(w http.ResponseWriter, r *http.Request) {
	selection, err := parseSelection(r.URL.Query())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	// Diagnostics hold whatever bytes a process wrote.
	body, err := json.Marshal(p.status(selection), jsontext.AllowInvalidUTF8(true), jsontext.EscapeForHTML(true))
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	reply(w, "application/json", body)
}

func (p *Page) status(selection fleet.Selection) status {
	containers := selection.Offset + selection.Limit
	if p.cfg.Fleet != nil {
		containers = 0
	}
	snapshot, stats := p.rm.Excerpt(maxListed, containers), p.rm.Stats()
	s := status{
		Title:       cmp.Or(p.cfg.Title, snapshot.Attempt.Application.String()),
		Application: snapshot.Attempt.Application, Attempt: snapshot.Attempt.Number, Queue: p.rm.Registration().Queue,
		Started: p.started, Now: time.Now(), LastHeartbeat: snapshot.LastHeartbeat,
		Progress: snapshot.Progress, Nodes: snapshot.Nodes, Headroom: sizeOf(snapshot.Headroom),
		Containers: containerCounts{stats.Held, stats.Outstanding, stats.Released, byName(stats.Completed)},
		History:    p.history.all(),
		Blacklist:  first(snapshot.Blacklist, maxListed), Blacklisted: len(snapshot.Blacklist),
	}
	for _, a := range snapshot.Asks {
		s.Asks = append(s.Asks, askOf(a))
	}
	if p.cfg.Fleet != nil {
		s.addFleet(p.cfg.Fleet, selection)
		return s
	}
	s.Matching = stats.Held
	for _, h := range snapshot.Containers[min(selection.Offset, len(snapshot.Containers)):] {
		c := h.Container
		s.Tasks = append(s.Tasks, task{State: "held", Since: h.Since, Container: c.ID, Node: c.Node, Size: sizeOf(c.Resource), Logs: p.nm.LogURL(c)})
	}
	return s
}

func (s *status) addFleet(f *fleet.Fleet, selection fleet.Selection) {
	summary := f.Summary()
	s.Progress = summary.Progress
	if summary.Status != records.Undefined {
		s.Outcome, s.Diagnostics = strings.ToLower(summary.Status.String()), clip(summary.Diagnostics)
	}
	for _, r := range summary.Roles {
		s.Roles = append(s.Roles, role{r.Name, r.Kind.String(), r.Count, sizeOf(r.Resource), byName(r.States)})
	}
	var tasks []fleet.Task
	tasks, s.Matching = f.Select(selection)
	for _, t := range tasks {
		s.Tasks = append(s.Tasks, task{
			Name: t.String(), State: t.State.String(), Since: t.Since, Attempt: t.Attempt,
			Container: t.Container.ID, Node: t.Container.Node, Logs: t.LogURL(), Reason: clip(t.Reason),
		})
	}
}

func askOf(state amrm.AskState) ask {
	r := state.Request
	places := slices.Concat(first(r.Hosts, maxPlaces), first(r.Racks, maxPlaces))
	a := ask{
		Outstanding: state.Outstanding, Size: sizeOf(r.Resource), Priority: r.Priority, Since: state.Since,
		Places: places, MorePlaces: len(r.Hosts) + len(r.Racks) - len(places), Strict: r.Strict, NodeLabel: r.NodeLabel,
	}
	if !r.Constraint.IsZero() {
		a.Constraint = clip(r.Constraint.String())
	}
	return a
}

func sizeOf(r records.Resource) size {
	s := size{r.MemoryMB, r.VCores, map[string]string{}}
	for name, quantity := range r.Named() {
		s.Named[name] = quantity.String()
	}
	return s
}

func byName[K interface {
	comparable
	String() string
}, V any](counts map[K]V) map[string]V {
	named := make(map[string]V, len(counts))
	for key, n := range counts {
		named[key.String()] = n
	}
	return named
}

func first[T any](list []T, n int) []T { return list[:min(n, len(list))] }

// clip keeps both ends of a long text: the first names the fault, and the last has the end of stderr.
func clip(text string) string {
	if len(text) <= maxTextBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxTextBytes/4]+"\n[…]\n"+text[len(text)-maxTextBytes*3/4:], "")
}
