package ledger

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// Errors of container updates.
var (
	ErrNotHeld       = errors.New("the AM does not hold the container")
	ErrInvalidUpdate = errors.New("invalid update")
)

// maxEnded is how many ended containers are remembered, so that a restarted RM
// cannot deliver them again.
const maxEnded = 4096

// expiredUnused is SchedulerUtils.EXPIRED_CONTAINER.
const expiredUnused = "Container expired since it was unused"

type holdingState uint8

const (
	parked holdingState = iota // granted, but its rack must be known before it is matched
	held
	releasing // the RM has not accepted the release
	released  // it has, but has not confirmed it
	ended
)

// Holding is a container that the RM counts as this AM's.
type Holding struct {
	ID records.ContainerID
	// Ask is nil for a survivor of an earlier attempt.
	Ask *Ask
	// Since is when it was delivered.
	Since time.Duration

	record       any                      // a *records.Container, or the Observer's event
	update       *records.ContainerUpdate // asked for and not yet answered
	grantedAt    uint32                   // the beat
	state        holdingState
	updateUnsent bool
}

// gone stands in for any container that has ended. It is never changed.
var gone = &Holding{state: ended}

func slotOf(id records.ContainerID) slot { return slot{int64(id.Attempt.Number), id.Number} }

// Container returns the container of h, which must be held or parked.
func (l *Ledger) Container(h *Holding) records.Container {
	if c, own := h.record.(*records.Container); own {
		return *c
	}
	return l.cfg.Observer.ContainerIn(h.record)
}

// edit returns the container of h for changing. Its event stays as it was.
func (l *Ledger) edit(h *Holding) *records.Container {
	c := new(l.Container(h))
	h.record = c
	return c
}

// Holding returns the record of a container that the AM holds, or nil.
func (l *Ledger) Holding(id records.ContainerID) *Holding {
	if h := l.containers.get(slotOf(id)); h != nil && h.state == held && h.ID == id {
		return h
	}
	return nil
}

// Holdings lists the containers that the AM holds, by ID.
func (l *Ledger) Holdings() []*Holding {
	list := make([]*Holding, 0, l.counts.Held)
	for h := range l.containers.all() {
		if h.state == held {
			list = append(list, h)
		}
	}
	slices.SortFunc(list, func(a, b *Holding) int { return a.ID.Compare(b.ID) })
	return list
}

// Release gives back a container and reports it as completed with status. It
// does nothing unless the container is held.
func (l *Ledger) Release(status *records.ContainerStatus, asReleased bool) {
	if h := l.Holding(status.ID); h != nil {
		l.letGo(h, status, asReleased)
		l.release(h)
	}
}

// letGo is the one way out of the held state, and so the one source of Completed.
func (l *Ledger) letGo(h *Holding, status *records.ContainerStatus, asReleased bool) {
	l.counts.Held--
	l.endUpdate(h)
	l.cfg.Observer.Completed(h, status, asReleased)
}

func (l *Ledger) release(h *Holding) {
	h.record, h.Ask, h.state = nil, nil, releasing
	l.counts.Releasing++
	l.releases = append(l.releases, h)
}

func (l *Ledger) releaseSurplus(h *Holding) {
	l.counts.Surplus++
	l.release(h)
}

// applyCompleted takes in the RM's reports that containers have ended.
func (l *Ledger) applyCompleted(statuses []records.ContainerStatus) {
	var earlier []records.ContainerStatus
	var missed bool
	for i := range statuses {
		status := &statuses[i]
		switch h := l.containers.get(slotOf(status.ID)); {
		case h == gone:
		case h != nil:
			l.complete(h, status)
		case status.ID.Attempt.Number < l.cfg.Attempt.Number:
			earlier = append(earlier, *status)
			l.bury(slotOf(status.ID))
		case strings.Contains(status.Diagnostics, expiredUnused):
			missed = true
		}
	}
	// The RM counted off a grant that never arrived, and does not say under which key. It
	// does so when it auto-corrects, and when a heartbeat fails after the scheduler has run.
	if missed {
		l.doubtAll()
	}
	if len(earlier) > 0 {
		l.cfg.Observer.EndedEarlier(earlier)
	}
}

func (l *Ledger) complete(h *Holding, status *records.ContainerStatus) {
	switch h.state {
	case held:
		l.letGo(h, status, false)
	case parked:
		k := l.unpark(h)
		l.doubt(k)
		k.restate = true
	default:
		l.counts.Releasing--
	}
	h.state = ended
	l.bury(slotOf(status.ID))
}

// bury remembers that a container has ended, in place of the one that ended longest ago.
func (l *Ledger) bury(id slot) {
	l.containers.set(id, gone)
	if len(l.ended) < maxEnded {
		l.ended = append(l.ended, id)
		return
	}
	l.containers.set(l.ended[l.endedNext], nil)
	l.ended[l.endedNext], l.endedNext = id, (l.endedNext+1)%maxEnded
}

// expireReleases forgets those that the RM can no longer confirm: it says
// nothing of a container that it does not know.
func (l *Ledger) expireReleases(now time.Duration) {
	if l.counts.Releasing == 0 || now < l.nextExpiry {
		return
	}
	l.nextExpiry = now + l.cfg.ReleasePatience/2
	for h := range l.containers.all() {
		if h.state == released && now-h.Since >= l.cfg.ReleasePatience {
			h.state = ended
			l.counts.Releasing--
			l.bury(slotOf(h.ID))
		}
	}
}

// Adopt takes in the containers that the RM lists as an earlier attempt's. After
// a resync the list holds this attempt's too, and one of those that the AM does
// not know is released, unless this process has only now registered.
func (l *Ledger) Adopt(listed []records.Container, firstRegistration bool, now time.Duration) {
	var survivors []records.Container
	for _, c := range listed {
		if l.containers.get(slotOf(c.ID)) != nil {
			continue
		}
		h := &Holding{ID: c.ID, record: &c, Since: now, state: held}
		l.containers.set(slotOf(c.ID), h)
		if c.ID.Attempt.Number == l.cfg.Attempt.Number && !firstRegistration {
			l.releaseSurplus(h)
			continue
		}
		if c.ID.Attempt.Number < l.cfg.Attempt.Number && ranAnAM(&c) {
			l.release(h)
			continue
		}
		l.counts.Held++
		survivors = append(survivors, c)
	}
	if len(survivors) > 0 {
		l.cfg.Observer.Recovered(survivors)
	}
}

// ranAnAM reports whether a survivor is an earlier AM's own container, which the RM
// lists too if it outlived its attempt. The ledger's asks all have positive IDs, but
// Hadoop 2 recovers containers from their nodes with neither ID nor token.
func ranAnAM(c *records.Container) bool {
	return c.AllocationRequestID <= 0 && (c.ID.Sequence() == 1 || !c.Token.IsZero())
}

// Update asks for a change to a held container, in place of any that is unanswered.
func (l *Ledger) Update(update records.ContainerUpdate) error {
	h := l.Holding(update.ID)
	if h == nil {
		return ErrNotHeld
	}
	if problem := updateProblem(new(l.Container(h)), update); problem != "" {
		return fmt.Errorf("%w: %s", ErrInvalidUpdate, problem)
	}
	if h.update == nil {
		l.updating++
	}
	h.update = &update
	l.sendUpdate(h)
	return nil
}

func updateProblem(c *records.Container, update records.ContainerUpdate) string {
	target := update.Resource
	switch update.Type {
	case records.Promote, records.Demote:
		// The RM would not answer at all.
		if (update.Type == records.Promote) == (c.ExecutionType == records.Guaranteed) {
			return "the container is already " + c.ExecutionType.String()
		}
	case records.Increase, records.Decrease:
		switch {
		case target == records.Resource{}:
			return "the new size is nothing"
		case target == c.Resource:
			return "the container's size is already " + target.String()
		case update.Type == records.Increase && !c.Resource.Fits(target):
			return fmt.Sprintf("%v is in part less than the present %v", target, c.Resource)
		case update.Type == records.Decrease && !target.Fits(c.Resource):
			return fmt.Sprintf("%v is in part more than the present %v", target, c.Resource)
		}
	}
	return ""
}

func (l *Ledger) sendUpdate(h *Holding) {
	if !h.updateUnsent {
		h.updateUnsent = true
		l.updates = append(l.updates, h)
	}
}

func (l *Ledger) endUpdate(h *Holding) {
	if h.update != nil {
		h.update = nil
		l.updating--
	}
}

// answered ends h's update if the RM's answer can be to it, and not to one that it replaced.
func (l *Ledger) answered(h *Holding, how records.UpdateType) {
	if h.update != nil && !h.updateUnsent && h.update.Type == how {
		l.endUpdate(h)
	}
}

func (l *Ledger) applyUpdates(reply *wire.AllocateReply) {
	for _, u := range reply.Updated {
		if h := l.Holding(u.Container.ID); h != nil {
			c := l.edit(h)
			c.Resource, c.ExecutionType, c.Version, c.Token = u.Container.Resource, u.Container.ExecutionType, u.Container.Version, u.Container.Token
			l.answered(h, u.Type)
			l.cfg.Observer.Updated(*c, u.Type)
		}
	}
	for _, e := range reply.UpdateErrors {
		if h := l.Holding(e.Update.ID); h != nil {
			if e.Version >= 0 {
				l.edit(h).Version = e.Version
			}
			l.answered(h, e.Update.Type)
			l.cfg.Observer.UpdateFailed(e.Update, fmt.Errorf("%w: the RM says %s", ErrInvalidUpdate, e.Reason))
		}
	}
}
