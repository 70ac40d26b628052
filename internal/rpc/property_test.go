package rpc

import (
	"bytes"
	"context"
	"encoding/binary"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// Whatever goes wrong, a call's outcome tells the truth about how often it ran.
func TestOutcomesAgreeWithWhatRan(t *testing.T) {
	const callers, each = 8, 25
	for seed := range uint64(20) {
		inWorld(t, func(w *world) {
			var runs [callers * each]atomic.Int32
			handler := func(_ context.Context, call *Incoming) ([]byte, error) {
				id := binary.BigEndian.Uint16(call.Body)
				random := rand.New(rand.NewPCG(seed, uint64(id)<<32|uint64(call.Retry)))
				fault := random.IntN(30)
				if fault < 2 {
					return nil, throw([]string{"StandbyException", "RetriableException"}[fault])
				}
				runs[id].Add(1)
				time.Sleep(time.Duration(random.IntN(3)) * time.Second)
				if fault < 4 {
					return nil, []error{ErrDrop, ErrDisconnect}[fault-2]
				}
				return call.Body, nil
			}
			servers := []*Server{w.serve("rm1", handler), w.serve("rm2", handler)}
			cfg := pair(-1)
			cfg.Protection, cfg.CallTimeout = allLevels[seed%2:], 20*time.Second
			c := w.client(cfg)

			var checks [callers * each]func()
			var wg sync.WaitGroup
			for caller := range callers {
				wg.Go(func() {
					random := rand.New(rand.NewPCG(seed, uint64(caller)))
					for id := caller * each; id < (caller+1)*each; id++ {
						switch random.IntN(40) {
						case 0:
							retire(c)
						case 1:
							servers[random.IntN(2)].Disconnect()
						}
						req := Request{"m", append(binary.BigEndian.AppendUint16(nil, uint16(id)), pattern(random.IntN(5000))...), random.IntN(2) == 0}
						patient := random.IntN(4) > 0
						limit := time.Duration(random.IntN(3)) * time.Second
						if patient {
							limit = 24 * time.Hour
						}
						ctx, cancel := context.WithTimeout(w.Context(), limit)
						reply, err := c.Do(ctx, req)
						cancel()
						assert.True(w, err != nil || bytes.Equal(req.Body, reply.Body), "seed %d, call %d got another's reply", seed, id)
						reply.Free()
						checks[id] = func() {
							switch n := runs[id].Load(); {
							case req.NotIdempotent && n > 1, err == nil && (n == 0 || n > 1 && !reply.Resent),
								err != nil && (n > 0 && !MayHaveRun(err) || patient && !req.NotIdempotent):
								w.Errorf("seed %d, call %d ran %d times: resent %v, error %v", seed, id, n, reply.Resent, err)
							}
						}
					}
				})
			}
			wg.Wait()
			time.Sleep(time.Minute)
			for _, check := range checks {
				check()
			}
		})
	}
}
