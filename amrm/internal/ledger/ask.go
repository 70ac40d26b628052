package ledger

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

var (
	// ErrCancelled is returned for a change to an ask that was cancelled.
	ErrCancelled = errors.New("the ask was cancelled")

	errTooMany = errors.New("more than 2,147,483,647 containers would be outstanding")
)

// Spec says what is asked for. The ledger keeps none of its slices.
type Spec struct {
	ID            int64 // the caller's, or 0
	Priority      int32
	Resource      records.Resource
	ExecutionType records.ExecutionType
	Hosts, Racks  []string
	Strict        bool
	Labelled      bool
	Label         string
	Tags          []string
	Constraint    records.Constraint
}

type askState uint8

const (
	idle    askState = iota // nothing is outstanding
	waiting                 // for the racks of its hosts
	linked                  // counted in its rows
	cancelled
)

// Ask is the ledger's record of one ask. The caller supplies its memory.
type Ask struct {
	key     *key
	places  []*row // those it names; the racks of its hosts follow from them
	since   time.Duration
	left    int32
	granted int32
	order   uint32
	state   askState
	seen    bool
}

// Outstanding is how many containers a still wants.
func (a *Ask) Outstanding() int { return int(a.left) }

// Granted is how many it has had.
func (a *Ask) Granted() int { return int(a.granted) }

// Since is when it began to wait.
func (a *Ask) Since() time.Duration { return a.since }

// Spec returns a copy of what a asks for.
func (a *Ask) Spec() Spec {
	s := a.key.shape
	spec := Spec{
		ID: a.callersID(), Priority: s.priority, Resource: s.resource, ExecutionType: s.execution, Strict: s.locality.strict(),
		Labelled: s.labelled, Label: s.label, Tags: slices.Clone(s.tags), Constraint: CloneConstraint(s.constraint),
	}
	for _, r := range a.places {
		if r.host {
			spec.Hosts = append(spec.Hosts, r.name)
		} else {
			spec.Racks = append(spec.Racks, r.name)
		}
	}
	return spec
}

func (a *Ask) callersID() int64 {
	if a.key.id >= FirstOwnID {
		return 0
	}
	return a.key.id
}

// Add enters a, which must be new, for count containers.
func (l *Ledger) Add(a *Ask, spec *Spec, count int, now time.Duration) error {
	if count > math.MaxInt32-l.counts.Outstanding {
		return errTooMany
	}
	k, err := l.keyFor(l.shapeOf(spec), spec.ID)
	if err != nil {
		return err
	}
	a.key = k
	if n := len(spec.Hosts) + len(spec.Racks); n > 0 {
		a.places = make([]*row, 0, n)
		l.stamp++
		l.addPlaces(a, spec.Hosts, true)
		l.addPlaces(a, spec.Racks, false)
	}
	l.open(a, int32(count), now)
	return nil
}

func (l *Ledger) addPlaces(a *Ask, names []string, hosts bool) {
	for _, name := range names {
		if r := l.rowFor(a.key, name, hosts); r.stamp != l.stamp {
			r.stamp = l.stamp
			a.places = append(a.places, r)
		}
	}
}

// Change makes a want delta more containers, or as many fewer as it can.
func (l *Ledger) Change(a *Ask, delta int, now time.Duration) error {
	switch {
	case a.state == cancelled:
		return ErrCancelled
	case delta > math.MaxInt32-l.counts.Outstanding:
		return errTooMany
	case a.state != idle:
		l.recount(a, int32(max(delta, -int(a.left))))
	case delta > 0:
		k, err := l.keyFor(a.key.shape, a.callersID())
		if err != nil {
			return err
		}
		if k != a.key {
			a.key = k
			for i, r := range a.places {
				a.places[i] = l.sameRow(k, r)
			}
		}
		l.open(a, int32(delta), now)
	}
	return nil
}

// Cancel ends a for good.
func (l *Ledger) Cancel(a *Ask) {
	if a.left > 0 {
		l.recount(a, -a.left)
	}
	a.state = cancelled
}

// recount makes the caller's change to an outstanding ask.
func (l *Ledger) recount(a *Ask, delta int32) {
	l.count(a, delta)
	l.enqueue(a.key)
	if delta < 0 && a.key.any.stated != 0 {
		l.queueOf(a.key).lowered = true
	}
}

// open makes an idle ask outstanding.
func (l *Ledger) open(a *Ask, count int32, now time.Duration) {
	a.left, a.since, a.order = count, now, l.nextAsk
	l.nextAsk++
	l.counts.Outstanding += int(count)
	if !l.link(a) {
		a.state = waiting
		a.key.waiting++
		l.waiting = append(l.waiting, a)
	}
}

// link counts a in its rows, unless the rack of one is still unknown.
func (l *Ledger) link(a *Ask) bool {
	k, racked := a.key, true
	for i, r := range a.places {
		if r.dead {
			r = l.sameRow(k, r)
			a.places[i] = r
		}
		if r.rack != nil && r.rack.dead {
			r.rack = l.rowFor(k, r.rack.name, false)
		}
		r.named = true
		racked = racked && (r.rack != nil || !r.host)
	}
	l.enqueue(k)
	if !racked {
		return false
	}
	a.state = linked
	l.eachRow(a, func(r *row) {
		r.want += a.left
		r.asks++
		r.queue = append(r.queue, a)
		k.mark(r)
	})
	return true
}

// eachRow visits once each row in which a counts.
func (l *Ledger) eachRow(a *Ask, visit func(*row)) {
	visit(&a.key.any)
	l.stamp++
	for _, place := range a.places {
		for r := place; r != nil && r.stamp != l.stamp; r = r.rack {
			r.stamp = l.stamp
			visit(r)
		}
	}
}

// count changes what an outstanding ask wants. The caller sees to its key.
func (l *Ledger) count(a *Ask, delta int32) {
	k, was := a.key, a.state
	a.left += delta
	l.counts.Outstanding += int(delta)
	if a.left == 0 {
		a.state = idle
	}
	if was == waiting {
		if a.left == 0 {
			k.waiting--
		}
		return
	}
	l.eachRow(a, func(r *row) {
		r.want += delta
		k.mark(r)
		if a.left == 0 {
			if r.asks--; len(r.queue) > 4*int(r.asks)+8 {
				r.queue = k.outstandingIn(r)
			}
		}
	})
}

func (k *key) serves(a *Ask) bool { return a.state == linked && a.key == k }

// outstandingIn returns a new list of the asks that r serves, oldest first.
func (k *key) outstandingIn(r *row) []*Ask {
	asks := make([]*Ask, 0, r.asks)
	for _, a := range r.queue {
		if k.serves(a) && !a.seen {
			a.seen = true
			asks = append(asks, a)
		}
	}
	for _, a := range asks {
		a.seen = false
	}
	return asks
}

// oldestIn returns the first ask that r serves, or nil. So may r be.
func (k *key) oldestIn(r *row) *Ask {
	if r == nil || r.asks == 0 {
		return nil
	}
	for !k.serves(r.queue[0]) {
		r.queue[0] = nil
		r.queue = r.queue[1:]
	}
	return r.queue[0]
}

// newestIn returns the last ask that r serves. There must be one.
func (k *key) newestIn(r *row) *Ask {
	for last := len(r.queue) - 1; !k.serves(r.queue[last]); last-- {
		r.queue = slices.Delete(r.queue, last, last+1)
	}
	return r.queue[len(r.queue)-1]
}

// Asks lists those outstanding, oldest first.
func (l *Ledger) Asks() []*Ask {
	var asks []*Ask
	for first := range l.keys.all() {
		asks = appendLinked(asks, first)
	}
	return byAge(append(asks, l.waiting...))
}

// AsksWithID lists those outstanding under one allocation request ID, oldest first.
func (l *Ledger) AsksWithID(id int64) []*Ask {
	asks := appendLinked(nil, l.keys.get(slot{number: id}))
	for _, a := range l.waiting {
		if a.key.id == id {
			asks = append(asks, a)
		}
	}
	return byAge(asks)
}

func appendLinked(asks []*Ask, first *key) []*Ask {
	for sibling := first; sibling != nil; sibling = sibling.sibling {
		for k := sibling; k != nil; k = k.successor {
			asks = append(asks, k.outstandingIn(&k.any)...)
		}
	}
	return asks
}

func byAge(asks []*Ask) []*Ask {
	asks = slices.DeleteFunc(asks, func(a *Ask) bool { return a.left == 0 })
	slices.SortFunc(asks, compareAges)
	return slices.Compact(asks)
}

func compareAges(a, b *Ask) int {
	return cmp.Or(cmp.Compare(a.since, b.since), cmp.Compare(a.order, b.order))
}
