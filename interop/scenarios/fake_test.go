package scenarios_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func TestScenariosOnTheFake(t *testing.T) {
	for _, s := range table {
		for _, scenario := range s.scenarios {
			t.Run(s.name+"/"+nameOf(scenario), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					cfg := s.config
					cfg.Run, cfg.AM = actOut, actOut
					c := yarntest.New(t, cfg)
					s.play(t, fake{c, c.Nodes()}, scenario)
				})
			})
		}
	}
}

// actOut does what a shell would with the scenarios' commands.
func actOut(ctx context.Context, task *yarntest.Task) int {
	if code, err := strconv.Atoi(strings.TrimPrefix(task.Launch.Shell, "exit ")); err == nil {
		return code
	}
	return yarntest.RunFor(10*time.Minute, 0)(ctx, task)
}

type fake struct {
	c   *yarntest.Cluster
	ids []records.NodeID
}

func (f fake) clientConfig(user string) appclient.Config { return f.c.ClientConfigFor(user) }
func (f fake) atLeast(int, int) bool                     { return true }
func (f fake) nodes() []records.NodeID                   { return f.ids }
func (f fake) idleMaster() records.Launch                { return idle }

func (f fake) asks(id records.ApplicationID) map[string]int {
	counts := map[string]int{}
	for _, ask := range f.c.Application(id).Asks() {
		counts[ask.Location] += ask.Count
	}
	return counts
}

func (f fake) masterToken(id records.AttemptID) (records.Token, bool) {
	cfg := f.c.Application(id.Application).AMConfig()
	token, ok := cfg.Credentials.Token(records.AMRMTokenKind, "")
	return token, ok && cfg.Attempt == id
}

func (f fake) dropRequest(method string) {
	f.c.Inject(yarntest.Fault{Method: yarntest.Method(method), DropRequest: true})
}

func (f fake) dropReply(method string) {
	f.c.Inject(yarntest.Fault{Method: yarntest.Method(method), DropReply: true})
}

func (f fake) killMaster(id records.ContainerID)                   { f.c.Application(id.Attempt.Application).KillAM() }
func (f fake) restartRM(late ...records.NodeID)                    { f.c.RestartRM(late...) }
func (f fake) reportNode(id records.NodeID)                        { f.c.ReportNode(id) }
func (f fake) failover()                                           { f.c.Failover() }
func (f fake) loseNode(id records.NodeID)                          { f.c.LoseNode(id) }
func (f fake) restartNode(id records.NodeID)                       { f.c.RestartNode(id, false) }
func (f fake) decommission(id records.NodeID, grace time.Duration) { f.c.DecommissionNode(id, grace) }
func (f fake) preempt(id records.ContainerID)                      { f.c.Preempt(id, notice) }
func (f fake) rollAMRMKey()                                        { f.c.RollAMRMKey() }
func (f fake) expireAMRMKey()                                      { f.c.ExpireAMRMKey() }
func (f fake) rollNMKey()                                          { f.c.RollNMKey() }
