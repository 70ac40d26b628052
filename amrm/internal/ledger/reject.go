package ledger

import (
	"slices"

	"github.com/spindle-yarn/spindle/records"
)

// Blame says how much an exception reveals about its cause. Hadoop fails a
// whole heartbeat for one bad item, and does not say which.
type Blame uint8

const (
	// Anything in the heartbeat may be at fault.
	Anything Blame = iota
	// Shape means a size or label, which is as wrong under one ID as under another.
	Shape
	// Scheduling means that the RM takes no scheduling requests at all.
	Scheduling
)

// Reject takes in an exception in answer to the heartbeat in flight. The next
// heartbeat carries only what cannot be at fault; those after it try halves of
// the rest, in turns with new work, until err can be reported for what caused it.
// Reject reports false if nothing in the heartbeat can explain err.
func (l *Ledger) Reject(err error, blame Blame) bool {
	f := l.flight
	l.flight = flight{}
	l.takeBack(&f)

	switch {
	case len(f.keys)+len(f.updates) == 0:
		l.alone = true
		return false
	case blame == Scheduling && len(f.request.Scheduling) > 0,
		f.trial && len(f.keys)+len(f.updates) == 1,
		f.trial && blame == Shape && len(f.updates) == 0 && len(groupByShape(f.keys)) == 1:
		l.refuse(f.batch, err)
	default:
		l.alone = l.alone || !f.trial
		l.trials = append(l.trials, f.split()...)
	}
	return true
}

// Ignored reports err for the scheduling requests in flight, which the RM
// skipped. The heartbeat is still to be applied.
func (l *Ledger) Ignored(err error) { l.refuse(batch{keys: l.flight.keys}, err) }

// takeBack makes everything in f unsent again.
func (l *Ledger) takeBack(f *flight) {
	l.releases = append(l.releases, f.releases...)
	for _, name := range slices.Concat(f.request.Blacklist, f.request.Unblacklist) {
		l.blacklistChanged(name)
	}
	l.urlChanged = l.urlChanged || f.request.TrackingURL != nil
	// Some schedulers and allocators act on part of a call before they fail it.
	for _, sent := range f.rows {
		sent.row.stated = unknown
		sent.key.mark(sent.row)
	}
	for i, k := range f.keys {
		if k.suspect = true; l.additive(k) {
			k.any.stated -= f.request.Scheduling[i].Count
		} else {
			k.any.stated = unknown
		}
	}
	// The opportunistic allocator runs first, and what it granted is lost with the call.
	if !f.trial {
		for k := range l.allKeys {
			if k.shape.execution == records.Opportunistic && k.any.stated > 0 && !l.additive(k) {
				k.any.stated = unknown
				l.enqueue(k)
			}
		}
	}
}

// split halves b, keeping keys of one shape together for as long as it can.
func (b batch) split() []batch {
	switch {
	case len(b.keys)+len(b.updates) == 1:
		return []batch{b}
	case len(b.keys) == 0:
		half := len(b.updates) / 2
		return []batch{{updates: b.updates[half:]}, {updates: b.updates[:half]}}
	case len(b.updates) > 0:
		return []batch{{keys: b.keys}, {updates: b.updates}}
	}
	if groups := groupByShape(b.keys); len(groups) > 1 {
		half := len(groups) / 2
		return []batch{{keys: slices.Concat(groups[half:]...)}, {keys: slices.Concat(groups[:half]...)}}
	}
	half := len(b.keys) / 2
	return []batch{{keys: b.keys[half:]}, {keys: b.keys[:half]}}
}

// groupByShape groups keys by what the RM validates.
func groupByShape(keys []*key) (groups [][]*key) {
	index := map[shapeID]int{}
	for _, k := range keys {
		id := shapeID{resource: k.shape.resource, labelled: k.shape.labelled, label: k.shape.label, execution: k.shape.execution}
		i, ok := index[id]
		if !ok {
			i, index[id], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], k)
	}
	return groups
}

func (l *Ledger) buildTrial() {
	last := len(l.trials) - 1
	b := l.trials[last]
	l.trials = slices.Delete(l.trials, last, last+1)
	l.flight.trial = true
	for _, k := range b.keys {
		sent := len(l.flight.keys)
		k.suspect = false
		l.buildKey(k)
		k.suspect = len(l.flight.keys) > sent
	}
	for _, u := range b.updates {
		if u.holding.update == u.update {
			l.buildUpdate(u.holding)
		}
	}
}

// refuse reports err for everything in b, and withdraws what the RM had accepted before.
func (l *Ledger) refuse(b batch, err error) {
	for _, u := range b.updates {
		if u.holding.update == u.update {
			l.endUpdate(u.holding)
			l.cfg.Observer.UpdateFailed(*u.update, err)
		}
	}
	for _, k := range b.keys {
		// If even the withdrawal is refused, there is no more to be done.
		if k.refused || !k.accepted && k.shape.execution == records.Guaranteed {
			k.forget()
		}
		k.refused, k.suspect = true, false
		l.seal(k)
		l.enqueue(k)
		for _, a := range k.outstandingIn(&k.any) {
			l.refuseAsk(a, err)
		}
	}
	for _, a := range l.waiting {
		if a.state == waiting && a.key.refused {
			l.refuseAsk(a, err)
		}
	}
}

func (l *Ledger) refuseAsk(a *Ask, err error) {
	count := a.left
	l.count(a, -count)
	l.cfg.Observer.Rejected(a, int(count), err)
}
