package timeline_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/internal/memnet"
	"github.com/spindle-yarn/spindle/internal/writable"
	"github.com/spindle-yarn/spindle/monitor/internal/monitortest"
	"github.com/spindle-yarn/spindle/monitor/timeline"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func TestEachServerGetsItsOwnNames(t *testing.T) {
	for beans, want := range map[bool]string{
		false: `{"entitytype":"T","entity":"a\"b","starttime":5,"domain":"d","primaryfilters":{"user":["alice"]},"otherinfo":{"n":1},
			"relatedentities":{"U":["x","y"]},"events":[{"eventtype":"NOW","timestamp":946684800000,"eventinfo":{}},
			{"eventtype":"THEN","timestamp":5,"eventinfo":{"text":"\ufffd"}}]}`,
		true: `{"entityType":"T","entityId":"a\"b","startTime":5,"domainId":"d","primaryFilters":{"user":["alice"]},"otherInfo":{"n":1},
			"relatedEntities":{"U":["x","y"]},"events":[{"eventType":"NOW","timestamp":946684800000,"eventInfo":{}},
			{"eventType":"THEN","timestamp":5,"eventInfo":{"text":"\ufffd"}}]}`,
	} {
		synctest.Test(t, func(t *testing.T) {
			server, network := &fakeServer{beans: beans}, new(memnet.Network)
			server.serve(t, network)
			cfg := configOn(network)
			cfg.Domain = "d"
			pub := open(t, cfg)
			e := timeline.Entity{
				Type: "T", ID: `a"b`, Filters: map[string]string{"user": pub.User()}, Info: map[string]any{"n": 1}, Related: map[string][]string{"U": {"x", "y"}},
				Events: []timeline.Event{{Type: "NOW"}, {Type: "THEN", Time: time.UnixMilli(5), Info: map[string]any{"text": "\xff"}}},
			}
			pub.Publish(e)
			e.Info["n"], e.Related["U"][0], e.Events[0].Type = 2, "changed", "CHANGED"
			require.NoError(t, pub.Flush(t.Context()))
			got, err := json.Marshal(server.stored[0])
			require.NoError(t, err)
			require.JSONEq(t, want, string(got))
			require.Equal(t, "user.name=alice", server.requests[0].URL.RawQuery)

			before := len(server.requests)
			pub.Publish(entity("forbidden"))
			err = pub.Flush(t.Context())
			require.ErrorIs(t, err, fs.ErrPermission)
			require.ErrorContains(t, err, `entity "forbidden"`)
			require.Len(t, server.requests, before+1, "the dialect is remembered")
			require.NoError(t, pub.Flush(t.Context()), "a loss is reported once")
		})
	}
}

func TestEveryFormOfReplyIsRead(t *testing.T) {
	for reply, want := range map[string]string{
		`{"errors":[]}`:     "",
		`{"response":""}`:   "",
		`{"response":null}`: "",
		`{"response":{}}`:   "",
		`{"errors":[{"entity":"a","entitytype":"T","errorcode":7}]}`:                                            `1 not stored, the first: entity "a" of type "T": it is older`,
		`{"response":{"errors":{"entity":17,"entitytype":"T","errorcode":"4"}}}`:                                `1 not stored, the first: entity "17" of type "T": permission`,
		`{"response":{"errors":[{"entity":"a","entitytype":"T","errorcode":99},{"entity":"b","errorcode":4}]}}`: `2 not stored, the first: entity "a" of type "T": error code 99`,
		`<html>`: "not a timeline server's",
	} {
		synctest.Test(t, func(t *testing.T) {
			pub := (&fakeServer{intercept: func(w http.ResponseWriter, _ *http.Request) bool {
				_, _ = fmt.Fprint(w, reply)
				return true
			}}).publisher(t)
			pub.Publish(entity("a"))
			if err := pub.Flush(t.Context()); want == "" {
				require.NoError(t, err, reply)
			} else {
				require.ErrorContains(t, err, want, reply)
			}
		})
	}
}

func TestAnOutageLosesNothingAndKeepsTheOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, network := &fakeServer{}, new(memnet.Network)
		pub := open(t, configOn(network))
		var want []string
		for i := range 2000 {
			id := strconv.Itoa(i)
			if want = append(want, id); i%900 == 0 {
				pub.PublishDomain(timeline.Domain{ID: id})
			} else {
				pub.Publish(entity(id))
			}
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		err := pub.Flush(ctx)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorIs(t, err, syscall.ECONNREFUSED)

		server.serve(t, network)
		require.NoError(t, pub.Flush(t.Context()))
		require.Equal(t, want, server.order())
		require.Len(t, server.requests, 3+5, "domains go alone, entities by 500")
	})
}

func TestWhichAnswersAreTriedAgain(t *testing.T) {
	for status, wantTries := range map[int]int64{503: 21, 429: 21, 500: 5, 400: 2, 403: 1, 404: 1, 302: 1, 200: 1} {
		synctest.Test(t, func(t *testing.T) {
			var tries atomic.Int64
			server := &fakeServer{intercept: func(w http.ResponseWriter, _ *http.Request) bool {
				if tries.Add(1) > 20 {
					return false
				}
				http.Error(w, "not today", status)
				return true
			}}
			pub := server.publisher(t)
			pub.Publish(entity("first"))
			err := pub.Flush(t.Context())
			require.Equal(t, wantTries, tries.Load(), status)
			require.Equal(t, wantTries > 20, err == nil, "%d: %v", status, err)

			tries.Store(20)
			pub.Publish(entity("second"))
			require.NoError(t, pub.Flush(t.Context()))
			require.Contains(t, server.order(), "second")
		})
	}
}

func TestBadInputIsDroppedAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &fakeServer{}
		pub := server.publisher(t)
		for want, e := range map[string]timeline.Entity{
			"its Type is empty":          {ID: "x"},
			"its ID is empty or holds a": entity("a\x00b"),
			"an event's Type is empty":   {Type: "T", ID: "x", Events: []timeline.Event{{}}},
			"unsupported value: NaN":     {Type: "T", ID: "x", Info: map[string]any{"loss": math.NaN()}},
			"larger than 1 MiB":          {Type: "T", ID: "x", Info: map[string]any{"text": strings.Repeat("x", 1<<20)}},
		} {
			pub.Publish(e)
			pub.Publish(entity("good"))
			err := pub.Flush(t.Context())
			require.ErrorContains(t, err, "1 not stored")
			require.ErrorContains(t, err, want)
		}
		pub.PublishDomain(timeline.Domain{})
		require.ErrorContains(t, pub.Flush(t.Context()), `domain "": its ID is empty`)
		require.Equal(t, strings.Fields("good good good good good"), server.order())

		require.NoError(t, pub.Close())
		pub.Publish(entity("late"))
		require.ErrorContains(t, pub.Flush(t.Context()), "closed")
	})
}

func TestTheQueueIsBoundedAndLossesAreLoggedSparingly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		cfg := configOn(new(memnet.Network))
		cfg.Logger = slog.New(slog.NewTextHandler(&log, nil))
		pub := open(t, cfg)
		for range 100 {
			pub.Publish(entity(strings.Repeat("x", 1<<20-1000)))
		}
		require.NoError(t, pub.Close())
		require.ErrorContains(t, pub.Flush(t.Context()), "100 not stored")
		require.Equal(t, 3, strings.Count(log.String(), "\n"), "the outage, the first loss and the last")
		require.Contains(t, log.String(), "32 MiB are waiting")
		require.Less(t, log.Len(), 2000)
	})
}

func TestPublishersSideBySide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &fakeServer{}
		pub := server.publisher(t)
		var all sync.WaitGroup
		for i := range 8 {
			all.Go(func() {
				for j := range 20 {
					id := fmt.Sprint(i, "-", j)
					pub.Publish(entity(id))
					assert.NoError(t, pub.Flush(t.Context()))
					assert.Contains(t, server.order(), id)
				}
			})
		}
		all.Wait()
		require.Len(t, server.order(), 160)
	})
}

func TestAClusterWithoutTheServiceIsLeftAlone(t *testing.T) {
	for _, change := range []map[string]string{{"yarn.timeline-service.enabled": "false"}, {"yarn.timeline-service.version": "2.0f"}} {
		synctest.Test(t, func(t *testing.T) {
			server, network := &fakeServer{}, new(memnet.Network)
			server.serve(t, network)
			cfg := configOn(network)
			cfg.Conf = cfg.Conf.With(change)
			pub := open(t, cfg)
			pub.PublishDomain(timeline.Domain{ID: "d"})
			pub.Publish(entity("x"))
			require.False(t, pub.Enabled())
			require.NoError(t, pub.Flush(t.Context()))
			require.Empty(t, server.requests)
		})
	}
}

// amOn returns an application of a cluster whose timeline server is on network.
func amOn(t *testing.T, network *memnet.Network, run yarntest.Body) (*yarntest.Application, amrm.Config) {
	cluster := yarntest.New(t, yarntest.Config{Conf: keys(address), Run: run})
	app := cluster.NewApplication(yarntest.AppConfig{})
	am := app.AMConfig()
	am.Dial = func(ctx context.Context, kind, to string) (net.Conn, error) {
		if to == address {
			return network.Dial(ctx, kind, to)
		}
		return cluster.Dial(ctx, kind, to)
	}
	return app, am
}

func TestAnAMUsesItsNewestToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, network := &fakeServer{}, new(memnet.Network)
		server.serve(t, network)
		_, am := amOn(t, network, nil)
		am.Conf = am.Conf.With(map[string]string{"yarn.timeline-service.http-authentication.type": "kerberos"})
		token := records.Token{Kind: records.TimelineTokenKind, Service: address, Password: records.NewSecret([]byte("old"))}
		am.Credentials.AddToken(token)
		pub := open(t, timeline.ConfigFor(monitortest.Register(t, am)))
		token.Password = records.NewSecret([]byte("new"))
		am.Credentials.AddToken(token)

		pub.Publish(entity("x"))
		require.NoError(t, pub.Flush(t.Context()))
		require.Equal(t, writable.EncodeToken(token), server.requests[0].Header.Get("X-Hadoop-Delegation-Token"))
		require.Empty(t, server.requests[0].URL.RawQuery)
	})
}

func TestFollowPublishesEachRun(t *testing.T) {
	t.Setenv("HADOOP_USER_NAME", "alice")
	synctest.Test(t, func(t *testing.T) {
		server, network := &fakeServer{}, new(memnet.Network)
		server.serve(t, network)
		var runs atomic.Int64
		app, am := amOn(t, network, func(ctx context.Context, task *yarntest.Task) int {
			return yarntest.RunFor(time.Minute, int(runs.Add(1)%2*7))(ctx, task)
		})
		rm := monitortest.Register(t, am)
		f := monitortest.Fleet(t, rm, monitortest.Role("worker", 1))
		pub := timeline.New(timeline.ConfigFor(rm))
		pub.Follow(f)
		require.NoError(t, f.Run(t.Context()))
		began := time.Now()
		require.NoError(t, pub.Close())
		require.Zero(t, time.Since(began))

		var history []string
		for _, e := range server.stored {
			require.Equal(t, app.ID().String()+"_worker_0", e["entity"])
			require.Equal(t, map[string]any{"application": []any{app.ID().String()}, "role": []any{"worker"}, "user": []any{"alice"}}, e["primaryfilters"])
			event := e["events"].([]any)[0].(map[string]any)
			info := event["eventinfo"].(map[string]any)
			require.Contains(t, info["logs"], info["container"])
			history = append(history, fmt.Sprint(event["eventtype"], " ", info["attempt"], " ", info["exitStatus"]))
		}
		require.Equal(t, []string{"RUNNING 1 <nil>", "BACKING_OFF 1 7", "WAITING 1 7", "RUNNING 2 <nil>", "SUCCEEDED 2 0"}, history)
	})
}

func TestADeadServerCostsTheJobFiveSeconds(t *testing.T) {
	for _, frozen := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			network := new(memnet.Network)
			if frozen { // it takes connections and reads nothing
				listener, err := network.Listen(address)
				require.NoError(t, err)
				defer listener.Close()
			}
			app, am := amOn(t, network, yarntest.RunFor(10*time.Minute, 0))
			rm := monitortest.Register(t, am)
			f := monitortest.Fleet(t, rm, monitortest.Role("worker", 20))
			began := time.Now()
			pub := timeline.New(timeline.ConfigFor(rm))
			pub.Follow(f)
			require.NoError(t, f.Run(t.Context()))
			require.Less(t, time.Since(began), 10*time.Minute+3*time.Second)
			require.Equal(t, records.Succeeded, app.Report().FinalStatus)

			began = time.Now()
			require.NoError(t, pub.Close())
			require.Equal(t, 5*time.Second, time.Since(began))
			require.ErrorContains(t, pub.Flush(t.Context()), "40 not stored")
		})
	}
}
