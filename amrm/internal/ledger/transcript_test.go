package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// TestTranscripts plays the files in testdata. A line "== name [flat] [additive] [autocorrect]"
// starts a scenario on a new ledger, in attempt 2. Other lines are commands (see
// [player.do]), each followed by its whole output, indented.
//
// The ledger's own IDs show as k1, k2 and so on. Containers are c1, c2 in this
// attempt and old1, old2 in the first. Host a1 is in rack /a and b1 in /b, and the
// rack of a host whose name ends in "?" has to be looked up.
func TestTranscripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, scenario := range strings.Split("\n"+string(text), "\n== ")[1:] {
			title, script, _ := strings.Cut(scenario, "\n")
			t.Run(strings.Fields(title)[0], func(t *testing.T) {
				p := newPlayer(t, strings.Fields(title)[1:])
				for line := range strings.Lines(script) {
					if line[0] != ' ' {
						p.out.WriteString(line)
					}
					if words := strings.Fields(line); line[0] > '#' {
						p.do(words[0], words[1:])
					}
				}
				require.Equal(t, script, p.out.String())
			})
		}
	}
}

type player struct {
	*testing.T
	ledger     *Ledger
	flat       bool
	now        time.Duration
	asks       map[string]*Ask
	names      map[*Ask]string
	ids        []int64
	priorities map[string]int32
	sent       *wire.AllocateRequest
	out        strings.Builder
}

func newPlayer(t *testing.T, options []string) *player {
	p := &player{T: t, flat: slices.Contains(options, "flat"), asks: map[string]*Ask{}, names: map[*Ask]string{}, priorities: map[string]int32{}}
	p.ledger = New(Config{
		Attempt: records.AttemptID{Number: 2}, Observer: p, Racks: p, Additive: slices.Contains(options, "additive"),
		AutoCorrects: slices.Contains(options, "autocorrect"), ReleasePatience: 20 * time.Minute,
	})
	return p
}

func (p *player) say(format string, args ...any) { fmt.Fprintf(&p.out, "  "+format+"\n", args...) }

func (p *player) check(err error) {
	if err != nil {
		p.say("error: %v", err)
	}
}

func (p *player) number(text string) int {
	n, err := strconv.Atoi(text)
	require.NoError(p, err)
	return n
}

func (p *player) do(command string, args []string) {
	l := p.ledger
	switch command {
	case "ask":
		p.ask(args[0], args[1:])
	case "add":
		p.check(l.Change(p.asks[args[0]], p.number(args[1]), p.now))
	case "cancel":
		l.Cancel(p.asks[args[0]])
	case "list":
		for _, a := range l.Asks() {
			p.say("%v wants %d", p.names[a], a.Outstanding())
		}
	case "release":
		l.Release(&records.ContainerStatus{ID: p.containerID(args[0]), ExitStatus: records.StatusAborted}, true)
	case "blacklist", "unblacklist":
		l.SetBlacklisted(args[0], command == "blacklist")
	case "increase":
		p.check(l.Update(records.ContainerUpdate{ID: p.containerID(args[0]), Resource: records.Resource{MemoryMB: int64(p.number(args[1]))}}))
	case "url":
		l.SetTrackingURL(args[0])
	case "lookup": // answers, but caches nothing, as after a failure
		hosts := l.Lookups()
		racks := make([]string, len(hosts))
		for i, host := range hosts {
			racks[i] = "/" + host[:1]
		}
		l.SetRacks(hosts, racks, p.now)
	case "wait":
		p.now += time.Duration(p.number(args[0])) * time.Minute
	case "beat", "poll":
		p.beat(command == "beat")
	case "reply":
		l.Apply(p.reply(args), p.now)
	case "reject":
		blame := Blame(slices.Index([]string{"anything", "shape", "scheduling"}, args[0]))
		if !l.Reject(errors.New("no"), blame) {
			p.say("unexplained")
		}
	case "ignored":
		l.Ignored(errors.New("no"))
	case "resync":
		l.Resync()
	case "books":
		counts := l.Counts()
		p.say("keys %d, outstanding %d, held %d, releasing %d", l.keyCount, counts.Outstanding, counts.Held, counts.Releasing)
	default:
		p.Fatalf("unknown command %q", command)
	}
}

func (p *player) ask(name string, args []string) {
	spec, count := Spec{Resource: records.Resource{MemoryMB: 1}}, 1
	for _, arg := range args {
		switch option, value, _ := strings.Cut(arg, "="); option {
		case "count":
			count = p.number(value)
		case "size":
			spec.Resource.MemoryMB = int64(p.number(value))
		case "priority":
			spec.Priority = int32(p.number(value))
		case "id":
			spec.ID = int64(p.number(value))
		case "hosts":
			spec.Hosts = strings.Split(value, ",")
		case "racks":
			spec.Racks = strings.Split(value, ",")
		case "tags":
			spec.Tags = strings.Split(value, ",")
		case "label":
			spec.Labelled, spec.Label = true, value
		case "strict":
			spec.Strict = true
		case "opportunistic":
			spec.ExecutionType = records.Opportunistic
		default:
			p.Fatalf("unknown option %q", arg)
		}
	}
	p.asks[name] = &Ask{}
	p.names[p.asks[name]] = name
	p.check(p.ledger.Add(p.asks[name], &spec, count, p.now))
}

func (p *player) keyName(priority int32, id int64) string {
	name := strconv.FormatInt(id, 10)
	if id >= FirstOwnID {
		if !slices.Contains(p.ids, id) {
			p.ids = append(p.ids, id)
		}
		name = fmt.Sprint("k", slices.Index(p.ids, id)+1)
	}
	if priority != 0 {
		name += fmt.Sprint("p", priority)
	}
	p.priorities[name] = priority
	return name
}

func (p *player) key(name string) (priority int32, id int64) {
	number, _, _ := strings.Cut(name, "p")
	if own, ok := strings.CutPrefix(number, "k"); ok {
		return p.priorities[name], p.ids[p.number(own)-1]
	}
	return p.priorities[name], int64(p.number(number))
}

func (p *player) containerID(name string) records.ContainerID {
	if number, ok := strings.CutPrefix(name, "old"); ok {
		return records.ContainerID{Attempt: records.AttemptID{Number: 1}, Number: int64(p.number(number))}
	}
	return records.ContainerID{Attempt: records.AttemptID{Number: 2}, Number: int64(p.number(name[1:]))}
}

func containerName(id records.ContainerID) string {
	return fmt.Sprint([]string{1: "old", 2: "c"}[id.Attempt.Number], id.Number)
}

// beat prints a heartbeat, with a row as key, place, count x size, and "!" if it is strict.
func (p *player) beat(withAsks bool) {
	sent, err := wire.Decode(p.ledger.Build(withAsks, 0).Body, wire.Reader.AllocateRequest)
	require.NoError(p, err)
	p.sent = &sent
	items := []string{}
	for _, row := range slices.SortedFunc(slices.Values(p.sent.Rows), func(a, b wire.AskRow) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.Name, b.Name))
	}) {
		item := fmt.Sprintf("%s %s %dx%d", p.keyName(row.Priority, row.ID), row.Name, row.Count, row.Resource.MemoryMB)
		if row.Strict {
			item += "!"
		}
		if row.Label != nil {
			item += " label=" + *row.Label
		}
		items = append(items, item)
	}
	for _, s := range p.sent.Scheduling {
		items = append(items, fmt.Sprintf("%s %v %dx%d", p.keyName(s.Priority, s.ID), s.Tags, s.Count, s.Resource.MemoryMB))
	}
	for _, id := range slices.SortedFunc(slices.Values(p.sent.Release), records.ContainerID.Compare) {
		items = append(items, "release "+containerName(id))
	}
	for _, name := range slices.Sorted(slices.Values(p.sent.Blacklist)) {
		items = append(items, "blacklist "+name)
	}
	for _, name := range slices.Sorted(slices.Values(p.sent.Unblacklist)) {
		items = append(items, "unblacklist "+name)
	}
	for _, u := range p.sent.Updates {
		items = append(items, fmt.Sprintf("increase %s v%d to %d", containerName(u.ID), u.Version, u.Resource.MemoryMB))
	}
	if p.sent.TrackingURL != nil {
		items = append(items, "url "+*p.sent.TrackingURL)
	}
	p.say("#%d %s", p.sent.ResponseID, cmp.Or(strings.Join(items, ", "), "nothing"))
}

// reply reads items such as grant:c1:k1:a1, done:c1:0 and unplaced:k1:2.
func (p *player) reply(items []string) *wire.AllocateReply {
	reply := &wire.AllocateReply{ResponseID: p.sent.ResponseID + 1}
	for _, item := range items {
		switch part := strings.Split(item, ":"); part[0] {
		case "grant":
			c := records.Container{ID: p.containerID(part[1]), Node: records.NodeID{Host: part[3], Port: 1}, Resource: records.Resource{MemoryMB: 1}}
			c.Priority, c.AllocationRequestID = p.key(part[2])
			reply.Allocated = append(reply.Allocated, c)
		case "done":
			reply.Completed = append(reply.Completed, records.ContainerStatus{ID: p.containerID(part[1]), ExitStatus: records.ExitStatus(p.number(part[2]))})
		case "expired":
			reply.Completed = append(reply.Completed, records.ContainerStatus{ID: p.containerID(part[1]), ExitStatus: records.StatusAborted, Diagnostics: expiredUnused})
		case "survivor":
			reply.Survivors = append(reply.Survivors, records.Container{ID: p.containerID(part[1]), AllocationRequestID: 1})
		case "unasked":
			reply.Survivors = append(reply.Survivors, records.Container{ID: p.containerID(part[1]), AllocationRequestID: -1})
		case "unplaced":
			request := wire.SchedulingRequest{Count: int32(p.number(part[2]))}
			request.Priority, request.ID = p.key(part[1])
			reply.Rejected = append(reply.Rejected, wire.RejectedRequest{Request: request})
		case "increased":
			c := records.Container{ID: p.containerID(part[1]), Version: int32(p.number(part[2])), Resource: records.Resource{MemoryMB: int64(p.number(part[3]))}}
			reply.Updated = append(reply.Updated, wire.UpdatedContainer{Container: c})
		case "stale":
			update := records.ContainerUpdate{ID: p.containerID(part[1])}
			reply.UpdateErrors = append(reply.UpdateErrors, wire.UpdateError{Update: update, Version: int32(p.number(part[2]))})
		default:
			p.Fatalf("unknown item %q", item)
		}
	}
	return reply
}

func (p *player) Flat() bool { return p.flat }

func (p *player) Cached(host string) (string, bool) {
	if p.flat {
		return "/default-rack", true
	}
	return "/" + host[:1], !strings.HasSuffix(host, "?")
}

func (p *player) Allocated(h *Holding, c *records.Container) any {
	p.say("%s for %v", containerName(h.ID), p.names[h.Ask])
	return *c
}

func (p *player) ContainerIn(event any) records.Container { return event.(records.Container) }

func (p *player) Recovered(containers []records.Container) {
	for _, c := range containers {
		p.say("%s recovered", containerName(c.ID))
	}
}

func (p *player) Completed(h *Holding, status *records.ContainerStatus, _ bool) {
	p.say("%s completed %d", containerName(h.ID), status.ExitStatus)
}

func (p *player) EndedEarlier(statuses []records.ContainerStatus) {
	for _, s := range statuses {
		p.say("%s ended earlier", containerName(s.ID))
	}
}

func (p *player) Rejected(a *Ask, count int, _ error) { p.say("%d of %v rejected", count, p.names[a]) }

func (p *player) Updated(c records.Container, _ records.UpdateType) {
	p.say("%s v%d has %d", containerName(c.ID), c.Version, c.Resource.MemoryMB)
}

func (p *player) UpdateFailed(u records.ContainerUpdate, _ error) {
	p.say("update of %s failed", containerName(u.ID))
}
