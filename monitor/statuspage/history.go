package statuspage

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/spindle-yarn/spindle/amrm"
)

const maxSamples = 240

// A sample has the highest counts from its time to the next sample's, so that a peak stays on the chart.
type sample struct {
	Time        time.Time `json:"time"`
	Held        int       `json:"held"`
	Outstanding int       `json:"outstanding"`
}

func (s *sample) merge(later sample) {
	s.Held, s.Outstanding = max(s.Held, later.Held), max(s.Outstanding, later.Outstanding)
}

// history covers the page's whole life in at most maxSamples, by halving its detail whenever it is full.
type history struct {
	mu       sync.Mutex
	samples  []sample
	readings int
	halvings int
}

func (h *history) record(ctx context.Context, rm *amrm.Client) {
	ticks := time.Tick(time.Second)
	for {
		stats := rm.Stats()
		h.add(sample{time.Now(), stats.Held, stats.Outstanding})
		select {
		case <-ticks:
		case <-rm.Done():
			return
		case <-ctx.Done():
			return
		}
	}
}

func (h *history) add(s sample) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.readings>>h.halvings == maxSamples {
		for i := range maxSamples / 2 {
			h.samples[i] = h.samples[2*i]
			h.samples[i].merge(h.samples[2*i+1])
		}
		h.samples = h.samples[:maxSamples/2]
		h.halvings++
	}
	if i := h.readings >> h.halvings; i < len(h.samples) {
		h.samples[i].merge(s)
	} else {
		h.samples = append(h.samples, s)
	}
	h.readings++
}

func (h *history) all() []sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.samples)
}
