//go:build hadoop

package main

import (
	"context"
	"errors"
	"math"
	"net"
	"os"
	"sync"
	"time"

	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// enterRMCost runs an unmanaged AM whose tasks arrive over time, and counts what passes between it and a real RM.
func enterRMCost(ctx context.Context, b *bench, s side, tasks int) (runner, error) {
	return runner{round: func() (sample, error) {
		app, cfg, err := b.hadoop.client.SubmitUnmanaged(ctx, appclient.Submission{Name: "arrivals"})
		if err != nil {
			return sample{}, err
		}
		defer app.Abort()
		token, _ := cfg.Credentials.Token(records.AMRMTokenKind, "")
		t, err := startTap(b.hadoop.RM().SchedulerAddr, token)
		if err != nil {
			return sample{}, err
		}
		defer t.close()
		dir, err := os.MkdirTemp(b.dir, "site-")
		if err != nil {
			return sample{}, err
		}
		yarn := [][2]string{{"yarn.resourcemanager.scheduler.address", t.address}}
		env, err := writeSite(dir, nil, yarn, records.ContainerID{Attempt: cfg.Attempt, Number: 1}, token)
		if err != nil {
			return sample{}, err
		}
		p, err := b.startWorkload(ctx, s, pair{"interop/bench/spindle/batch", jvm{main: "bench.Master", conf: dir, options: briefJVM}, env}, "arrivals", tasks)
		if err != nil {
			return sample{}, err
		}
		_, err = p.alone()
		if err := errors.Join(err, p.close()); err != nil {
			return sample{}, err
		}
		return t.counts(tasks), b.hadoop.checkLatest(ctx, tasks)
	}}, nil
}

// A tap passes an AM's calls on to the RM unchanged, and counts.
type tap struct {
	address string
	server  *rpc.Server
	rm      *rpc.Client

	mu                   sync.Mutex
	beats, rows, granted int
	// quiet has the times of the heartbeats since the last that asked for or reported anything.
	quiet []time.Time
}

func startTap(rm string, token records.Token) (*tap, error) {
	l, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	t := &tap{address: l.Addr().String(), rm: rpc.NewClient(rpc.Config{
		Protocol: rpc.ProtocolScheduler, Addresses: []string{rm}, Auth: rpc.TokenAuth(func() (records.Token, error) { return token, nil }),
	})}
	t.server = rpc.Serve(l, rpc.ServerConfig{
		Protocol: rpc.ProtocolScheduler,
		Password: func([]byte) ([]byte, error) { return []byte(token.Password.Reveal()), nil },
		Methods:  map[string]rpc.Handler{wire.MethodRegister: t.pass, wire.MethodAllocate: t.allocate, wire.MethodFinishMaster: t.pass},
	})
	return t, nil
}

func (t *tap) close() { _, _ = t.server.Close(), t.rm.Close() } // the counts have been taken

func (t *tap) pass(ctx context.Context, call *rpc.Incoming) ([]byte, error) {
	return t.rm.Call(ctx, call.Method, call.Body)
}

func (t *tap) allocate(ctx context.Context, call *rpc.Incoming) ([]byte, error) {
	body, err := t.pass(ctx, call)
	if err != nil {
		return nil, err
	}
	req, reqErr := wire.Decode(call.Body, wire.Reader.AllocateRequest)
	reply, replyErr := wire.Decode(body, wire.Reader.AllocateReply)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.beats, t.rows, t.granted = t.beats+1, t.rows+len(req.Rows), t.granted+len(reply.Allocated)
	if t.quiet = append(t.quiet, time.Now()); len(req.Rows)+len(req.Release)+len(reply.Allocated)+len(reply.Completed) > 0 {
		t.quiet = nil
	}
	return body, errors.Join(reqErr, replyErr)
}

// counts gives the job's heartbeats, rows and surplus, and the heartbeats a second once it was over.
func (t *tap) counts(tasks int) sample {
	t.mu.Lock()
	defer t.mu.Unlock()
	idleRate := math.NaN()
	if last := len(t.quiet) - 1; last > 0 {
		idleRate = float64(last) / t.quiet[last].Sub(t.quiet[0]).Seconds()
	}
	return sample{values: []float64{float64(t.beats - len(t.quiet)), float64(t.rows), float64(t.granted - tasks), idleRate}}
}
