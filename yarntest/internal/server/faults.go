package server

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest/internal/model"
)

// Fault is yarntest.Fault, and how far it has got.
type Fault struct {
	Method      string
	Node        records.NodeID
	When        func(*rpc.Incoming, records.NodeID) bool
	Skip, Times int

	DropRequest, DropReply bool
	Delay, DelayReply      time.Duration
	Err                    error

	Hits atomic.Int64
}

// Faults is the faults that are waiting for a call, and a count of calls.
type Faults struct {
	mu      sync.Mutex
	waiting []*Fault // replaced, never changed
	calls   map[string]int
}

// Add arms f.
func (fs *Faults) Add(f *Fault) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.waiting = append(slices.Clip(fs.waiting), f)
}

// Remove disarms f.
func (fs *Faults) Remove(f *Fault) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.remove(f)
}

func (fs *Faults) remove(f *Fault) {
	fs.waiting = slices.DeleteFunc(slices.Clone(fs.waiting), func(other *Fault) bool { return other == f })
}

// Calls is how many requests for a method have arrived.
func (fs *Faults) Calls(method string) int {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.calls[method]
}

// strike counts a call and returns the oldest fault that takes it, or nil.
func (fs *Faults) strike(call *rpc.Incoming, node records.NodeID) *Fault {
	fs.mu.Lock()
	if fs.calls == nil {
		fs.calls = map[string]int{}
	}
	fs.calls[call.Method]++
	waiting := fs.waiting
	fs.mu.Unlock()
	for _, f := range waiting {
		matches := (f.Method == "" || f.Method == call.Method) && (f.Node == records.NodeID{} || f.Node == node)
		if matches && (f.When == nil || f.When(call, node)) && fs.take(f) {
			return f
		}
	}
	return nil
}

func (fs *Faults) take(f *Fault) bool {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if !slices.Contains(fs.waiting, f) {
		return false
	}
	if f.Skip > 0 {
		f.Skip--
		return false
	}
	if hits := f.Hits.Add(1); f.Times >= 0 && hits >= int64(f.Times) {
		fs.remove(f)
	}
	return true
}

func (f *Fault) describe() string {
	switch {
	case f.DropRequest:
		return "request dropped"
	case f.Err != nil:
		return "call failed: " + f.Err.Error()
	case f.DropReply:
		return "reply dropped"
	}
	return "call delayed by " + (f.Delay + f.DelayReply).String()
}

// pause reports whether the connection lasted for d.
func pause(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return true
	}
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// handler serves a method at the RM, or at a node, with the faults in between.
func (s *Server) handler(node records.NodeID, serve func(*rpc.Incoming) ([]byte, error)) rpc.Handler {
	return func(ctx context.Context, call *rpc.Incoming) ([]byte, error) {
		f := s.strike(call, node)
		if f == nil {
			f = &Fault{}
		} else {
			s.model.RecordFault(node, call.Method+": "+f.describe())
			defer s.model.Disturb()
		}
		if !pause(ctx, f.Delay) || f.DropRequest {
			return nil, rpc.ErrDisconnect
		}
		if f.Err != nil {
			return nil, f.Err
		}
		reply, err := serve(call)
		if errors.Is(err, model.ErrDown) || !pause(ctx, f.DelayReply) || f.DropReply || ctx.Err() != nil {
			s.model.Disturb()
			return nil, rpc.ErrDisconnect
		}
		return reply, err
	}
}
