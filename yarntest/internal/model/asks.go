package model

import (
	"cmp"
	"container/heap"
	"maps"
	"slices"
	"strings"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// keyID is what the RM files asks under, in the order in which it serves them.
type keyID struct {
	priority  int32
	id        int64
	execution records.ExecutionType // opportunistic asks go to another allocator
	serial    int                   // the placement processor keeps every request apart
}

func (a keyID) compare(b keyID) int {
	return cmp.Or(cmp.Compare(a.priority, b.priority), cmp.Compare(a.id, b.id), cmp.Compare(a.execution, b.execution), cmp.Compare(a.serial, b.serial))
}

type row struct {
	count  int32
	size   records.Resource
	strict bool
}

// key holds the rows under one keyID. The row for any node governs the total.
type key struct {
	keyID
	attempt *attempt
	master  bool
	any     row
	label   string
	local   map[string]*row // by host or rack
	names   []string        // local's, sorted, and maybe some that have gone; nil when stale
	// How far this pass has got through names, for hosts and for racks.
	pass, hostAt, rackAt int

	request    *wire.SchedulingRequest
	constraint records.Constraint
	malformed  bool // the constraint cannot be evaluated
	tries      int

	reservations []*node
	queue        *keyHeap // nil unless it waits in one
	index        int
}

// keyHeap is an attempt's keys that want containers in one partition.
type keyHeap []*key

func (h *keyHeap) Len() int           { return len(*h) }
func (h *keyHeap) Less(i, j int) bool { return (*h)[i].compare((*h)[j].keyID) < 0 }

func (h *keyHeap) Swap(i, j int) {
	keys := *h
	keys[i], keys[j] = keys[j], keys[i]
	keys[i].index, keys[j].index = i, j
}

func (h *keyHeap) Push(v any) {
	k, _ := v.(*key)
	k.queue, k.index = h, len(*h)
	*h = append(*h, k)
}

func (h *keyHeap) Pop() any {
	last := len(*h) - 1
	k := (*h)[last]
	(*h)[last], *h, k.queue = nil, (*h)[:last], nil
	return k
}

func (k *key) dequeue() {
	if k.queue != nil {
		heap.Remove(k.queue, k.index)
	}
}

// enqueue offers k to the scheduler if it wants containers.
func (k *key) enqueue() {
	if k.queue != nil || k.any.count <= 0 || k.execution != records.Guaranteed {
		return
	}
	s := k.attempt.session
	if s.waiting[k.label] == nil {
		s.waiting[k.label] = &keyHeap{}
	}
	heap.Push(s.waiting[k.label], k)
}

func (a *attempt) key(id keyID) *key {
	k := a.keys[id]
	if k == nil {
		k = &key{keyID: id, attempt: a}
		a.keys[id] = k
		if id.execution == records.Opportunistic {
			a.opportunistic[id] = k
		}
	}
	return k
}

func (a *attempt) drop(k *key) {
	delete(a.keys, k.keyID)
	delete(a.opportunistic, k.keyID)
	delete(a.placing, k.keyID)
}

func sortedKeys(keys map[keyID]*key) []*key {
	return slices.SortedFunc(maps.Values(keys), func(a, b *key) int { return a.compare(b.keyID) })
}

// setCount changes k's total, and with it whether its user counts as active.
func (m *Cluster) setCount(k *key, count int32) {
	a, count := k.attempt, max(count, 0)
	if was, is := k.any.count > 0, count > 0; was != is && k.execution == records.Guaranteed {
		step := 1
		if was {
			step = -1
		}
		if a.wanting += step; a.wanting == 0 || a.wanting == 1 && is {
			a.app.queue.Activate(a.app.User, step)
			m.dirty = true
		}
	}
	k.any.count = count
	for len(k.reservations) > int(count) {
		m.unreserve(k.reservations[len(k.reservations)-1])
	}
	if count == 0 {
		k.dequeue()
	}
	k.enqueue()
}

// setAny replaces the row for any node.
func (m *Cluster) setAny(k *key, r row, label string) {
	if r.size != k.any.size || label != k.label {
		m.setCount(k, 0) // reservations were for the old size
	}
	k.any.size, k.any.strict, k.label = r.size, r.strict, label
	k.attempt.partitions[label] = true
	m.setCount(k, r.count)
	m.dirty = true
}

func (k *key) setLocal(name string, r row) {
	if r.count <= 0 {
		delete(k.local, name)
		return
	}
	if k.local == nil {
		k.local = map[string]*row{}
	}
	if k.local[name] == nil {
		k.names = nil
	}
	k.local[name] = &r
}

// setRows applies a heartbeat's rows, which hold absolute counts. A total of
// zero takes the key's other rows with it.
func (m *Cluster) setRows(a *attempt, rows []wire.AskRow, execution records.ExecutionType) (changedTotal bool, err *records.RemoteError) {
	var emptied []*key
	largest := m.maximum(a.app)
	for _, r := range rows {
		k := a.key(keyID{priority: r.Priority, id: r.ID, execution: execution})
		if k.request != nil {
			return false, invalidScheduling.wrapped("%sSingleConstraintAppPlacementAllocator not be able to handle ResourceRequest, there exists a "+
				"SchedulingRequest with the same scheduler key=%s, please send ResourceRequest with a different allocationId and priority", placementPackage, k.describe())
		}
		value := row{r.Count, m.queues.Normalize(m.known(r.Resource), largest), r.Strict}
		if r.Name == wire.AnyLocation {
			changedTotal = true
			m.setAny(k, value, a.app.labelOf(r))
		} else {
			k.setLocal(r.Name, value)
		}
		if k.any.count == 0 && (r.Name == wire.AnyLocation || len(k.local) == 0) {
			emptied = append(emptied, k)
		}
		m.dirty = true
	}
	for _, k := range emptied {
		if k.any.count == 0 {
			a.drop(k)
		}
	}
	return changedTotal, nil
}

// labelOf is the partition that a row for any node asks in.
func (app *App) labelOf(r wire.AskRow) string {
	if r.Label != nil {
		return strings.TrimSpace(*r.Label)
	}
	return cmp.Or(app.NodeLabel, app.queue.DefaultLabel)
}

// origin is the rows that a grant was counted off, to put back if the container
// is lost before its AM hears of it.
type origin struct {
	key   *key
	any   row
	local map[string]row
}

// countOff is the RM's own decrement: the host's row if the grant is node-local,
// the rack's if it is that or rack-local, and the total.
func (m *Cluster) countOff(k *key, n *node) *origin {
	o := &origin{key: k, any: k.any}
	if rack := k.local[n.Rack]; rack != nil {
		o.local = map[string]row{}
		for _, name := range []string{n.ID.Host, n.Rack} {
			if r := k.local[name]; r != nil {
				o.local[name] = *r
				if r.count--; r.count == 0 {
					delete(k.local, name)
				}
			}
		}
	}
	m.setCount(k, k.any.count-1)
	if k.any.count == 0 && len(k.local) == 0 {
		k.attempt.drop(k)
	}
	return o
}

// restore asks again for a container that its AM never saw.
func (m *Cluster) restore(o *origin) {
	if o == nil || o.key.attempt.State.Ended() || o.key.request != nil || o.key.execution != records.Guaranteed {
		return
	}
	k := o.key.attempt.key(o.key.keyID)
	for name, r := range o.local {
		r.count = 1
		if have := k.local[name]; have != nil {
			r.count += have.count
		}
		k.setLocal(name, r)
	}
	o.any.count = k.any.count + 1
	m.setAny(k, o.any, o.key.label)
}
