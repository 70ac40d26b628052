//go:build hadoop

package scenarios_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/interop/relay"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

func TestMain(m *testing.M) { os.Exit(cluster.RunTests(m)) }

func TestScenariosOnHadoop(t *testing.T) {
	for _, s := range table {
		t.Run(s.name, func(t *testing.T) {
			var running sync.WaitGroup
			for _, scenario := range s.scenarios {
				running.Go(func() {
					t.Run(nameOf(scenario), func(t *testing.T) { s.play(t, newHadoop(t, s), scenario) })
				})
				if !s.together {
					running.Wait()
				}
			}
			running.Wait()
		})
	}
}

type hadoop struct {
	t      *testing.T
	c      *cluster.Cluster
	conf   *conf.Config
	relay  *relay.Relay
	tokens string // the directory where idle AMs leave theirs
	thaw   map[records.NodeID]func()
}

func newHadoop(t *testing.T, s setup) *hadoop {
	h := &hadoop{t: t, c: cluster.Get(t, translate(s.config)), relay: relay.New(t), tokens: t.TempDir(), thaw: map[records.NodeID]func(){}}
	var err error
	h.conf, err = conf.Load(h.c.ConfDir)
	require.NoError(t, err)
	(&world{t, h, time.Minute}).until("the last scenario's containers have gone", func() bool {
		var reply struct {
			ClusterMetrics struct{ AllocatedMB, ReservedMB int }
		}
		h.c.REST(t, http.MethodGet, "/ws/v1/cluster/metrics", nil, &reply)
		return s.together || reply.ClusterMetrics.AllocatedMB+reply.ClusterMetrics.ReservedMB <= 0
	})
	return h
}

func (h *hadoop) clientConfig(user string) appclient.Config {
	return appclient.Config{Conf: h.conf, Identity: security.SimpleIdentity(user), Dial: h.relay.Dial}
}

func (h *hadoop) atLeast(major, minor int) bool { return cluster.AtLeast(major, minor) }

func (h *hadoop) nodes() (ids []records.NodeID) {
	for _, nm := range h.c.NMs {
		id, err := records.ParseNodeID(nm.Addr)
		require.NoError(h.t, err)
		ids = append(ids, id)
	}
	return ids
}

func (h *hadoop) daemon(id records.NodeID) *cluster.Daemon {
	return h.c.NMs[slices.Index(h.nodes(), id)]
}

func (h *hadoop) asks(id records.ApplicationID) map[string]int {
	var reply struct {
		App struct {
			ResourceRequests []struct {
				ResourceName  string
				NumContainers int
			}
		}
	}
	h.c.REST(h.t, http.MethodGet, "/ws/v1/cluster/apps/"+id.String(), nil, &reply)
	counts := map[string]int{}
	for _, r := range reply.App.ResourceRequests {
		if r.NumContainers > 0 {
			counts[r.ResourceName] += r.NumContainers
		}
	}
	return counts
}

func (h *hadoop) idleMaster() records.Launch {
	return records.Launch{Shell: `cp "$HADOOP_TOKEN_FILE_LOCATION" token && mv token "$1/$CONTAINER_ID"; exec sleep 600`, Args: []string{h.tokens}}
}

func (h *hadoop) masterToken(attempt records.AttemptID) (records.Token, bool) {
	files, err := os.ReadDir(h.tokens)
	require.NoError(h.t, err)
	for _, file := range files {
		if id, _ := records.ParseContainerID(file.Name()); id.Attempt == attempt {
			var credentials security.Credentials
			data, err := os.ReadFile(filepath.Join(h.tokens, file.Name()))
			if err == nil && credentials.UnmarshalBinary(data) == nil { // or it is still being written
				return credentials.Token(records.AMRMTokenKind, "")
			}
		}
	}
	return records.Token{}, false
}

func (h *hadoop) killMaster(id records.ContainerID) {
	client, err := appclient.New(h.clientConfig("alice"))
	require.NoError(h.t, err)
	defer client.Close()
	require.NoError(h.t, client.Signal(h.t.Context(), id, records.SignalKill))
}

func (h *hadoop) restartRM(late ...records.NodeID) {
	for _, id := range late {
		h.thaw[id] = h.daemon(id).Freeze(h.t)
	}
	h.c.RM().Restart(h.t)
	if len(late) == 0 {
		h.c.WaitForNodes(h.t)
	}
}

func (h *hadoop) reportNode(id records.NodeID) {
	h.thaw[id]()
	h.c.WaitForNodes(h.t)
}

func (h *hadoop) failover() {
	h.c.Failover(h.t)
	h.c.WaitForNodes(h.t)
}

func (h *hadoop) restartNode(id records.NodeID) {
	h.daemon(id).Crash()
	h.daemon(id).Restart(h.t)
}

func (h *hadoop) decommission(id records.NodeID, grace time.Duration) {
	excluded := filepath.Join(h.c.Dir, "nodes.exclude")
	require.NoError(h.t, os.WriteFile(excluded, []byte(id.Host+"\n"), 0o644))
	h.c.RM().Configure(h.t, cluster.Settings{rm + "nodes.exclude-path": excluded})
	h.c.Admin(h.t, "-refreshNodes", "-g", fmt.Sprint(grace.Seconds()), "-server")
}

func (h *hadoop) dropRequest(method string)  { h.relay.DropRequest(method) }
func (h *hadoop) dropReply(method string)    { h.relay.DropReply(method) }
func (h *hadoop) loseNode(id records.NodeID) { h.daemon(id).Crash() }

// The RM's preemption monitor and its timers bring these about.
func (h *hadoop) preempt(records.ContainerID) {}
func (h *hadoop) rollAMRMKey()                {}
func (h *hadoop) expireAMRMKey()              {}
func (h *hadoop) rollNMKey()                  {}
