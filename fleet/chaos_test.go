package fleet_test

import (
	"flag"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

var seeds = flag.Int("seeds", 25, "how many seeds TestChaos runs")

// The world checks that no index runs twice at once, and ends that no container leaks.
func TestChaos(t *testing.T) {
	for seed := 1; seed <= *seeds; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			cluster := nodes(6, 3)
			cluster.Seed = uint64(seed)
			inWorld(t, cluster, func(w *world) {
				farm, ring, merge := role("farm", 24), role("ring", 3), role("merge", 1)
				farm.MaxRunning, farm.AfterStarted = 6, []string{"db"}
				merge.AfterFinished = []string{"farm", "ring"}
				cfg := w.journalled(only(service("db", 1), farm, ring, merge))
				cfg.Gangs = []fleet.Gang{{Roles: []string{"ring"}, RestartTogether: true, Timeout: time.Minute}}
				for i := range cfg.Roles {
					cfg.Roles[i].Retry.Max = fleet.Unlimited
				}
				w.start(cfg, func(p *process) int {
					switch {
					case p.name == "db[0]":
						return forever(p)
					case strings.HasSuffix(p.name, "1]") && p.attempt == 1:
						return p.work(5*time.Second, 1)
					}
					return p.work(20*time.Second, 0)
				})
				stop := w.cluster.Chaos(yarntest.Chaos{Every: time.Duration(1+seed%10) * time.Second})
				w.pass(2 * time.Minute)
				stop()
				w.ends(records.Succeeded)

				done := map[string]bool{}
				for _, p := range w.runs("") {
					if p.exit == 0 {
						done[p.name] = true
					}
				}
				require.Len(w, done, farm.Count+ring.Count+merge.Count)
			})
		})
	}
}
