package amrm

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm/internal/ledger"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

// bench is a client with the heartbeat's steps taken by hand, so that no RM is measured.
type bench struct {
	*Client
	testing.TB

	hosts   []string
	granted int64
	atRM    time.Duration // spent on reading heartbeats
}

func newBench(tb testing.TB) *bench {
	credentials := &security.Credentials{}
	credentials.AddToken(records.Token{Kind: records.AMRMTokenKind})
	c, err := newClient(Config{Credentials: credentials, Attempt: records.AttemptID{Number: 1}, Racks: func(_ context.Context, hosts []string) ([]string, error) {
		racks := make([]string, len(hosts))
		for i, host := range hosts {
			racks[i] = "/" + host[:6]
		}
		return racks, nil
	}})
	require.NoError(tb, err)
	b := &bench{Client: c, TB: tb}
	for i := range 5000 {
		b.hosts = append(b.hosts, fmt.Sprintf("rck%03d-host%04d.example.com", i/40, i))
	}
	_, err = c.racks.Resolve(tb.Context(), b.hosts)
	require.NoError(tb, err)
	c.registration.MaxResource = records.Resource{MemoryMB: 1 << 40, VCores: 64}
	c.goroutines.Go(c.deliver)
	return b
}

func (b *bench) stop() {
	close(b.done)
	_ = b.Close() // always nil
}

func (b *bench) ask(req Request) *Ask {
	a, err := b.Ask(req)
	if err != nil {
		b.Fatal(err)
	}
	return a
}

func (b *bench) send() *wire.AllocateRequest {
	b.mu.Lock()
	beat := b.ledger.Build(true, 0)
	b.unlock()
	began := time.Now()
	request, err := wire.Decode(beat.Body, wire.Reader.AllocateRequest)
	require.NoError(b, err)
	b.atRM += time.Since(began)
	return &request
}

func (b *bench) answer(reply *wire.AllocateReply, events int) {
	b.apply(reply, 0, 0, true)
	for range events {
		<-b.Events()
	}
}

// grantAll answers request, and later heartbeats, with 1,000 containers at a time.
func (b *bench) grantAll(request *wire.AllocateRequest, hostOf func(i int) string) {
	reply := wire.AllocateReply{Allocated: make([]records.Container, 0, 1000)}
	first, rows := b.granted, slices.Clone(request.Rows)
	for b.ledger.Work().Urgent { // more rows than one heartbeat takes
		b.answer(&reply, 0)
		rows = append(rows, b.send().Rows...)
	}
	for _, row := range rows {
		for n := row.Count; n > 0 && row.Name == wire.AnyLocation; n-- {
			reply.Allocated = append(reply.Allocated, records.Container{
				ID: records.ContainerID{Attempt: b.cfg.Attempt, Number: b.granted}, Node: records.NodeID{Host: hostOf(int(b.granted - first))},
				Priority: row.Priority, AllocationRequestID: row.ID,
			})
			if b.granted++; len(reply.Allocated) == cap(reply.Allocated) {
				b.answer(&reply, len(reply.Allocated))
				reply.Allocated = reply.Allocated[:0]
				b.send()
			}
		}
	}
	b.answer(&reply, len(reply.Allocated))
}

var benchSize = records.Resource{MemoryMB: 1024, VCores: 1}

// usualAsks is the number of asks of a very large job.
const usualAsks = 100_000

// atSizes runs job at the usual size and at ten times that. Its cost for each item should be much the same.
func atSizes(b *testing.B, usual int, job func(c *bench, n int)) {
	for _, n := range []int{usual, 10 * usual} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			var atRM time.Duration
			for b.Loop() {
				b.StopTimer()
				c := newBench(b)
				b.StartTimer()
				job(c, n)
				c.stop()
				atRM += c.atRM
			}
			b.ReportMetric(float64(b.Elapsed()-atRM)/float64(b.N*n), "ns/item")
		})
	}
}

func (b *bench) threeHosts(hosts []string, i int) []string {
	return append(hosts[:0], b.hosts[i*7919%5000], b.hosts[(i*104729+1)%5000], b.hosts[(i*1299709+2)%5000])
}

func BenchmarkAsks(b *testing.B) {
	hosts := make([]string, 3)
	for name, request := range map[string]func(c *bench, i int) Request{
		"any":   func(*bench, int) Request { return Request{Resource: benchSize} },
		"ids":   func(_ *bench, i int) Request { return Request{Resource: benchSize, ID: int64(i + 1)} },
		"hosts": func(c *bench, i int) Request { return Request{Resource: benchSize, Hosts: c.threeHosts(hosts, i)} },
		"shapes": func(_ *bench, i int) Request {
			return Request{Resource: records.Resource{MemoryMB: int64(i / 100)}, Priority: int32(i % 100)}
		},
		"priorities": func(_ *bench, i int) Request { return Request{Resource: benchSize, Priority: int32(i)} },
	} {
		b.Run(name, func(b *testing.B) {
			atSizes(b, usualAsks, func(c *bench, n int) {
				for i := range n {
					c.ask(request(c, i))
				}
				c.grantAll(c.send(), func(i int) string { return c.hosts[i*7919%5000] })
				require.Equal(b, n, c.Stats().Held)
			})
		})
	}
}

func BenchmarkSchedulingRequests(b *testing.B) {
	atSizes(b, usualAsks, func(c *bench, n int) {
		for i := range n {
			tag := "role" + strconv.Itoa(i/10)
			c.ask(Request{Resource: benchSize, Tags: []string{tag}, Constraint: records.AntiAffinity(records.NodeScope, tag)})
		}
		require.Len(b, c.send().Scheduling, n/10)
	})
}

func BenchmarkCancelChurn(b *testing.B) {
	hosts := make([]string, 3)
	atSizes(b, usualAsks, func(c *bench, n int) {
		asks := make([]*Ask, n)
		for i := range asks {
			asks[i] = c.ask(Request{Resource: benchSize, Hosts: c.threeHosts(hosts, i)})
		}
		for i, at := range rand.New(rand.NewPCG(1, 2)).Perm(n) {
			if asks[at].Cancel(); i%1000 == 0 {
				c.send()
				c.answer(&wire.AllocateReply{}, 0)
			}
		}
		require.Zero(b, c.Stats().Outstanding)
	})
}

func BenchmarkReleaseChurn(b *testing.B) {
	atSizes(b, usualAsks, func(c *bench, n int) {
		c.ask(Request{Resource: benchSize, Count: n})
		c.grantAll(c.send(), func(int) string { return "elsewhere" })
		var reply wire.AllocateReply
		for i, number := range rand.New(rand.NewPCG(1, 2)).Perm(n) {
			if c.Release(records.ContainerID{Attempt: c.cfg.Attempt, Number: int64(number)}); i%1000 == 999 {
				reply.Completed = reply.Completed[:0]
				for _, id := range c.send().Release {
					reply.Completed = append(reply.Completed, records.ContainerStatus{ID: id})
				}
				c.answer(&reply, 1000)
			}
		}
		require.Equal(b, []int{0, 0}, []int{c.Stats().Held, c.ledger.Counts().Releasing})
	})
}

// BenchmarkBlacklist lists n nodes, obtains as many containers past them, and takes them off again.
func BenchmarkBlacklist(b *testing.B) {
	atSizes(b, 5000, func(c *bench, n int) {
		names, sent := make([]string, n), 0
		for i := range names {
			names[i] = "bad" + strconv.Itoa(i)
			if err := c.Blacklist(names[i]); err != nil {
				b.Fatal(err)
			}
			if i%100 == 99 {
				sent += len(c.send().Blacklist)
				c.answer(&wire.AllocateReply{}, 0)
			}
		}
		c.ask(Request{Resource: benchSize, Count: n})
		c.grantAll(c.send(), func(i int) string { return c.hosts[i%5000] })
		c.Unblacklist(names...)
		require.Equal(b, []int{n, n, n}, []int{sent, c.Stats().Held, len(c.send().Unblacklist)})
	})
}

// BenchmarkOneBadAskAmongMany has the RM reject every heartbeat that holds one of n shapes.
func BenchmarkOneBadAskAmongMany(b *testing.B) {
	atSizes(b, 10_000, func(c *bench, n int) {
		for i := range n {
			c.ask(Request{Resource: records.Resource{MemoryMB: int64(i + 1)}})
		}
		for c.ledger.Work().Asks || c.ledger.Work().Urgent {
			if slices.ContainsFunc(c.send().Rows, func(row wire.AskRow) bool { return row.Resource.MemoryMB == 77 }) {
				c.mu.Lock()
				c.ledger.Reject(records.ErrInvalidRequest, ledger.Shape)
				c.unlock()
			} else {
				c.answer(&wire.AllocateReply{}, 0)
			}
		}
		require.Equal(b, n-1, c.Stats().Outstanding)
	})
}

func BenchmarkAsksFrom64Goroutines(b *testing.B) {
	atSizes(b, usualAsks, func(c *bench, n int) {
		var group sync.WaitGroup
		for range 64 {
			group.Go(func() {
				for range n / 64 {
					c.ask(Request{Resource: benchSize}).Cancel()
				}
			})
		}
		group.Wait()
	})
}

func BenchmarkResync(b *testing.B) {
	c := newBench(b)
	defer c.stop()
	for i := range 100_000 {
		c.ask(Request{Resource: benchSize, ID: int64(i + 1)})
	}
	for b.Loop() {
		c.ledger.Resync()
		require.Len(b, c.send().Rows, 100_000)
		c.answer(&wire.AllocateReply{}, 0)
	}
}

func BenchmarkReplyOf1000(b *testing.B) {
	c := newBench(b)
	defer c.stop()
	token := records.Token{Kind: records.ContainerTokenKind, Service: "10.1.2.3:8041", Identifier: make([]byte, 130), Password: records.NewSecret(make([]byte, 20))}
	var decoded wire.AllocateReply
	for b.Loop() {
		b.StopTimer()
		var reply wire.AllocateReply
		for _, held := range c.Containers() {
			reply.Completed = append(reply.Completed, records.ContainerStatus{ID: held.ID})
		}
		c.send()
		c.answer(&reply, len(reply.Completed))
		c.ask(Request{Resource: benchSize, Count: 1000})
		id := c.send().Rows[0].ID
		reply.Completed = nil
		for _, host := range c.hosts[:1000] {
			c.granted++
			reply.Allocated = append(reply.Allocated, records.Container{
				ID: records.ContainerID{Attempt: c.cfg.Attempt, Number: c.granted}, Node: records.NodeID{Host: host, Port: 8041},
				NodeHTTPAddress: host + ":8042", Resource: benchSize, AllocationRequestID: id, Token: token,
			})
		}
		encoded := wire.AppendAllocateReply(nil, reply)
		b.StartTimer()

		var err error
		wire.NewReader(encoded, &err).AllocateReplyInto(&decoded)
		require.NoError(b, err)
		c.answer(&decoded, 1000)
		decoded.Reset()
	}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestHeapOfAnOutstandingAsk(t *testing.T) {
	const n = 100_000
	c := newBench(t)
	defer c.stop()
	hosts, before := make([]string, 3), liveHeap()
	for i := range n {
		c.ask(Request{Resource: benchSize, Hosts: c.threeHosts(hosts, i)})
	}
	c.send()
	c.answer(&wire.AllocateReply{}, 0)
	each := (liveHeap() - before) / n
	t.Logf("%d bytes for each ask of three hosts", each)
	require.Less(t, each, 185)
}

func TestNothingIsRetainedOfIDsThatCameAndWent(t *testing.T) {
	c := newBench(t)
	defer c.stop()
	before := liveHeap()
	for round := range 2 {
		for i := range 250_000 {
			c.ask(Request{Resource: benchSize, ID: int64(round<<20 + i + 1)})
		}
		c.grantAll(c.send(), func(int) string { return "host" })
		var reply wire.AllocateReply
		for _, held := range c.Containers() {
			reply.Completed = append(reply.Completed, records.ContainerStatus{ID: held.ID})
		}
		c.send()
		c.answer(&reply, 250_000)
	}
	require.Less(t, liveHeap()-before, 1<<20, "all but the record of the last few to end")
}
