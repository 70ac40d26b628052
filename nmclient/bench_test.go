package nmclient_test

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/memnet"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

// acceptAll answers a start without reading its launch contexts.
func acceptAll(_ context.Context, in *rpc.Incoming) ([]byte, error) {
	var err error
	var reply wire.NodeReply
	for entries := wire.NewReader(in.Body, &err); entries.Next(); {
		for r := entries.Message(); r.Next(); {
			if r.Field() == 2 {
				identifier, _ := r.Message().Pair()
				reply.Outcomes = append(reply.Outcomes, wire.NodeOutcome{ID: containerOf(identifier)})
			}
		}
	}
	return wire.AppendNodeReply(nil, wire.NodeStart, reply), err
}

// typicalLaunch encodes to about 900 bytes.
func typicalLaunch() records.Launch {
	l := records.Launch{
		Args: []string{"./worker", "--master", "am.example.com:7077", "--threads", "4"},
		Env:  map[string]string{},
		Files: map[string]records.LocalResource{
			"worker": {URL: "hdfs://cluster/user/alice/.staging/application_1700000000000_0001/worker", ModTime: time.UnixMilli(1), Size: 1 << 20},
		},
	}
	for i := range 10 {
		l.Env["SETTING_"+strconv.Itoa(i)] = strings.Repeat("v", 48)
	}
	return l
}

// BenchmarkStart times a new client through all its starts, with the nodes'
// side of each call and handshake included. Past 500 nodes, they take turns on the connections.
func BenchmarkStart(b *testing.B) {
	for _, size := range []struct{ starts, nodes int }{{10_000, 50}, {100_000, 50}, {1_000, 1_000}, {10_000, 1_000}, {10_000, 10_000}} {
		b.Run(fmt.Sprintf("starts=%d/nodes=%d", size.starts, size.nodes), func(b *testing.B) {
			var network memnet.Network
			listener, err := network.Listen("nodes:1")
			require.NoError(b, err)
			server := rpc.Serve(listener, nodeServer(func([]byte) ([]byte, error) { return []byte("password"), nil }, acceptAll))
			defer server.Close()
			cfg := nmclient.Config{
				NMTokens: new(security.NMTokenCache),
				Dial:     func(ctx context.Context, _, _ string) (net.Conn, error) { return network.Dial(ctx, "tcp", "nodes:1") },
			}
			containers, l := make([]records.Container, size.starts), typicalLaunch()
			for i := range containers {
				node := nodeID("n" + strconv.Itoa(i%size.nodes))
				cfg.NMTokens.Set(node, nmToken(node.Host))
				containers[i] = newContainer(node, int64(i+1))
			}
			b.ReportAllocs()
			var dials uint64
			for b.Loop() {
				nm := nmclient.New(cfg)
				for _, c := range containers {
					nm.StartAsync(c, l)
				}
				for range containers {
					if res := <-nm.Results(); res.Err != nil {
						b.Fatal(res.Err)
					}
				}
				dials += nm.Stats().Dials
				require.NoError(b, nm.Close())
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*size.starts), "ns/start")
			b.ReportMetric(float64(dials)/float64(b.N*size.starts), "dials/start")
		})
	}
}
