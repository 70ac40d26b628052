package appclient

import (
	"context"
	"time"
)

// A pacer spaces the polls of a wait. Each pause is a small part of the time
// waited so far, so a wait ends at most that much late, and a long one costs
// the ResourceManager one call a second.
type pacer struct{ since time.Time }

const (
	minPause     = 5 * time.Millisecond
	maxPause     = time.Second
	pauseDivisor = 25
)

func newPacer() pacer { return pacer{time.Now()} }

func (p pacer) pause(ctx context.Context) error {
	timer := time.NewTimer(min(max(time.Since(p.since)/pauseDivisor, minPause), maxPause))
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// poll calls check until it is done or fails.
func poll(ctx context.Context, check func() (done bool, err error)) error {
	for p := newPacer(); ; {
		if done, err := check(); done || err != nil {
			return err
		}
		if err := p.pause(ctx); err != nil {
			return err
		}
	}
}
