package appclient

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

const (
	// stuckAfter keeps quiet about the reasons that every application passes through.
	stuckAfter    = 2 * time.Second
	progressEvery = time.Second
)

// A console tells a person how an application is getting on. A nil one says nothing.
type console struct {
	mu sync.Mutex
	w  io.Writer

	state    records.ApplicationState
	attempt  int32
	since    time.Time // of state
	reason   string
	progress time.Time // when staging was last shown
}

func newConsole(w io.Writer) *console {
	if w == nil {
		return nil
	}
	return &console{w: w}
}

func (c *console) printf(format string, args ...any) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.line(format, args...)
}

func (c *console) line(format string, args ...any) { _, _ = fmt.Fprintf(c.w, format+"\n", args...) }

func (c *console) staging(p Progress) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.progress.IsZero() {
		c.progress = time.Now()
	}
	if time.Since(c.progress) >= progressEvery || p.Files == p.TotalFiles {
		c.progress = time.Now()
		c.line("staged %d of %d files, %.1f of %.1f MB", p.Files, p.TotalFiles, float64(p.Bytes)/1e6, float64(p.TotalBytes)/1e6)
	}
}

func (c *console) report(r records.ApplicationReport) {
	if c == nil || r.State < records.ApplicationAccepted {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	attempt := max(r.Attempt.Number, 1)
	if c.state.Ended() || attempt < c.attempt {
		return // a slow call, overtaken by another
	}
	if r.State != c.state || attempt != c.attempt {
		c.state, c.attempt, c.since, c.reason = r.State, attempt, time.Now(), ""
		c.line("%s: %s", r.ID, describe(r))
	}
	if why := reason(r); r.State == records.ApplicationAccepted && why != "" && why != c.reason && time.Since(c.since) >= stuckAfter {
		c.reason = why
		c.line("%s: waiting: %s", r.ID, why)
	}
}

func describe(r records.ApplicationReport) string {
	text := r.State.String()
	switch r.State {
	case records.ApplicationFinished:
		return text + " / " + r.FinalStatus.String()
	case records.ApplicationAccepted:
		text += " in queue " + r.Queue
	case records.ApplicationRunning:
		if r.TrackingURL != "" {
			text += ", see " + r.TrackingURL
		}
	default:
		return text
	}
	if r.Attempt.Number > 1 {
		text += fmt.Sprintf(" (attempt %d)", r.Attempt.Number)
	}
	return text
}
