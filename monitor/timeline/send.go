package timeline

import (
	"fmt"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/spindle-yarn/spindle/internal/webclient"
)

const (
	maxBatchItems = 500
	// maxFaults is how often a batch is tried on a server that answers with a
	// fault of its own, which the batch may be the cause of.
	maxFaults = 5
)

// send runs until Close. The server stores an event under its entity, time and
// type, so a batch whose reply was lost can be sent again.
func (p *Publisher) send() {
	for p.ctx.Err() == nil {
		batch := p.next()
		if len(batch) == 0 {
			select {
			case <-p.wake:
			case <-p.ctx.Done():
			}
			continue
		}
		refusals, err := p.deliver(batch)
		switch {
		case err != nil && p.ctx.Err() != nil:
			return
		case err != nil && batch[0].domain != nil:
			p.lose(1, batch[0].domain.failed(err))
		case err != nil:
			p.lose(len(batch), err)
		}
		for _, r := range refusals {
			p.lose(1, r.err())
		}
		p.settle(len(batch))
	}
}

// next is the head of the queue: one domain, or as many entities as make a batch.
func (p *Publisher) next() []item {
	p.mu.Lock()
	defer p.mu.Unlock()
	size := 0
	for n, it := range p.queue {
		if size += it.size; n == maxBatchItems || size > maxBatchBytes || it.domain != nil {
			return p.queue[:max(n, 1)]
		}
	}
	return p.queue
}

// deliver tries for as long as the server is away.
func (p *Publisher) deliver(batch []item) ([]refusal, error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 100*time.Millisecond, 3*time.Second // so that Close sees another try
	faults := 0
	refusals, err := backoff.Retry(p.ctx, func() ([]refusal, error) {
		refusals, err := p.server.put(p.ctx, batch)
		if err == nil {
			return refusals, nil
		}
		err = fmt.Errorf("%s: %w", p.server.root.Host, err)
		switch status := statusOf(err); {
		case status == http.StatusInternalServerError:
			if faults++; faults < maxFaults {
				return nil, err
			}
		case status > http.StatusNotImplemented, status == http.StatusTooManyRequests, webclient.Transient(err):
			return nil, err
		}
		return nil, backoff.Permanent(err)
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0), backoff.WithNotify(p.noteOutage))
	return refusals, backoff.LastError(err)
}

func (p *Publisher) noteOutage(err error, _ time.Duration) {
	p.mu.Lock()
	began := p.outage == nil
	p.outage = err
	p.mu.Unlock()
	if began {
		p.log.Warn("the timeline server failed and will be tried again", "error", err)
	}
}
