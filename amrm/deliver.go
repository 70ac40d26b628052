package amrm

import (
	"fmt"
	"slices"

	"github.com/spindle-yarn/spindle/amrm/internal/ledger"
	"github.com/spindle-yarn/spindle/records"
)

// eventBuffer lets the events of a large reply go straight to the reader.
const eventBuffer = 1024

// Events returns the client's one stream of events. They queue without limit, so
// a slow reader loses none and delays no heartbeat. The channel is closed once the
// client has ended and the last has been read, or on [Client.Close].
func (c *Client) Events() <-chan Event { return c.events }

// emit queues an event. The caller holds c.mu, and releases it with [Client.unlock].
func (c *Client) emit(e Event) { c.outbox = append(c.outbox, e) }

// flush moves events from the outbox to the channel, and leaves to [Client.deliver]
// those that would have to wait. The caller holds c.mu.
func (c *Client) flush() {
	room := cap(c.events) - len(c.events)
	if c.err != nil || c.delivering.Load() > 0 || len(c.outbox) > room {
		wake(c.wakeDelivery)
		return
	}
	for _, e := range c.outbox {
		c.events <- e // no one else is sending
	}
	clear(c.outbox)
	c.outbox = c.outbox[:0]
}

// deliver moves events from the outbox to the channel at the reader's pace.
func (c *Client) deliver() {
	defer close(c.events)
	for ended := false; !ended; {
		select {
		case <-c.wakeDelivery:
		case <-c.done:
			ended = true
		}
		c.mu.Lock()
		batch := c.outbox
		c.outbox = nil
		c.delivering.Store(int64(len(batch)))
		c.mu.Unlock()
		for i, e := range batch {
			select {
			case c.events <- e:
			default:
				select {
				case c.events <- e:
				case <-c.closing.Done():
					return // delivering stays positive, so nothing more is flushed
				}
			}
			batch[i] = nil
			c.delivering.Add(-1)
		}
	}
}

// observer turns what the ledger reports into events and statistics, under c.mu.
type observer struct{ *Client }

func (o observer) Allocated(h *ledger.Holding, c *records.Container) any {
	o.stats.Allocated++
	o.stats.AllocationLatency.Observe(h.Since - h.Ask.Since())
	event := Event(Allocated{*c, handleOf(h.Ask)})
	o.emit(event)
	return event
}

func (observer) ContainerIn(event any) records.Container {
	allocated, _ := event.(Allocated)
	return allocated.Container
}

func (o observer) Recovered(containers []records.Container) {
	o.stats.Recovered += uint64(len(containers))
	o.emit(Recovered{containers, !o.registered})
}

func (o observer) Completed(h *ledger.Holding, status *records.ContainerStatus, released bool) {
	if released {
		o.stats.Released++
	} else {
		o.stats.Completed[status.ExitStatus.Class()]++
	}
	o.emit(Completed{*status, o.ledger.Container(h), handleOf(h.Ask), released})
}

func (o observer) EndedEarlier(statuses []records.ContainerStatus) { o.emit(EndedEarlier{statuses}) }

func (o observer) Rejected(a *ledger.Ask, count int, err error) {
	o.stats.Rejected += uint64(count)
	o.emit(Rejected{handleOf(a), count, fmt.Errorf("amrm: ask rejected: %w", err)})
}

func (o observer) Updated(c records.Container, how records.UpdateType) { o.emit(Updated{c, how}) }

func (o observer) UpdateFailed(update records.ContainerUpdate, err error) {
	o.emit(UpdateFailed{update, updateError(update, err)})
}

// notePreemption emits a notice unless it is the last reply's again, as the
// FairScheduler's is until the containers have gone.
func (c *Client) notePreemption(p records.Preemption) {
	last := c.preemption
	if p.IsZero() && last.IsZero() {
		return
	}
	slices.SortFunc(p.Strict, records.ContainerID.Compare)
	slices.SortFunc(p.Negotiable, records.ContainerID.Compare)
	c.preemption = records.Preemption{Strict: slices.Clone(p.Strict), Negotiable: slices.Clone(p.Negotiable), Resources: slices.Clone(p.Resources)}
	if !p.IsZero() && (!slices.Equal(p.Strict, last.Strict) || !slices.Equal(p.Negotiable, last.Negotiable) || !slices.Equal(p.Resources, last.Resources)) {
		c.emit(Preemption{p})
	}
}
