package metrics_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/monitor/internal/monitortest"
	"github.com/spindle-yarn/spindle/monitor/metrics"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

var applicationLabel = regexp.MustCompile(`\{application="\w+"\}|application="\w+",`)

// scrape returns each series under its name and labels, less the application.
func scrape(t *testing.T, h http.Handler) map[string]float64 {
	reply := httptest.NewRecorder()
	h.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	require.Equal(t, http.StatusOK, reply.Code, reply.Body)
	series := map[string]float64{}
	for line := range strings.Lines(applicationLabel.ReplaceAllString(reply.Body.String(), "")) {
		if name, text, _ := strings.CutLast(strings.TrimSpace(line), " "); line[0] != '#' {
			value, err := strconv.ParseFloat(text, 64)
			require.NoError(t, err)
			series[strings.TrimPrefix(name, "spindle_")] = value
		}
	}
	return series
}

func TestAFleetThroughFaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := yarntest.New(t, yarntest.Config{Nodes: []yarntest.Node{{Count: 2, Resource: records.Resource{MemoryMB: 2048}}}, GrantDelay: 3 * time.Second})
		app := cluster.NewApplication(yarntest.AppConfig{})
		rm := monitortest.Register(t, app.AMConfig())
		f := monitortest.Fleet(t, rm, monitortest.Role(`say "hi"`, 10))
		handler := metrics.Handler(rm, metrics.Config{Fleet: f})
		before := scrape(t, handler)
		cluster.Inject(yarntest.Fault{Method: yarntest.StartContainers, Delay: 2 * time.Second, Times: -1})
		monitortest.Run(t, f)
		for _, step := range []func(){
			func() { cluster.EndContainer(app.Running()[0].ID, 0) },
			func() { cluster.EndContainer(app.Running()[0].ID, records.StatusPhysicalMemory) },
			func() { cluster.Preempt(app.Running()[0].ID, 0) },
			func() { cluster.Inject(yarntest.Fault{Method: yarntest.Allocate, DropReply: true}) },
			func() { cluster.RestartRM() },
		} {
			time.Sleep(time.Minute)
			step()
		}
		time.Sleep(time.Minute)

		got := scrape(t, handler)
		for name, want := range map[string]float64{
			`containers{state="held"}`:                               4,
			`containers{state="outstanding"}`:                        5,
			`containers_allocated_total`:                             7,
			`containers_completed_total{exit_class="succeeded"}`:     1,
			`containers_completed_total{exit_class="out_of_memory"}`: 1,
			`containers_completed_total{exit_class="preempted"}`:     1,
			`containers_completed_total{exit_class="failed"}`:        0,
			`resyncs_total`:                                    1,
			`allocation_duration_seconds_count`:                7,
			`launch_duration_seconds_count`:                    7,
			`launch_duration_seconds_bucket{le="1.073741824"}`: 0,
			`launch_duration_seconds_bucket{le="4.294967296"}`: 7,
			`tasks{role="say \"hi\"",state="running"}`:         4,
			`tasks{role="say \"hi\"",state="waiting"}`:         5,
			`tasks{role="say \"hi\"",state="backing_off"}`:     0,
			`progress_ratio`:                                   0.1,
			`cluster_nodes`:                                    2,
		} {
			assert.Contains(t, before, name, "a series is there before it first counts")
			assert.InDelta(t, want, got[name], 1e-9, name)
		}
		assert.GreaterOrEqual(t, got["allocation_duration_seconds_sum"], 7*3.0)
		assert.Greater(t, got["heartbeat_duration_seconds_count"], 300.0)
		assert.Positive(t, got["heartbeat_failures_total"])
		assert.Positive(t, got["ask_rows_sent_total"])
		assert.Positive(t, got["go_goroutines"])
	})
}

func TestAnAMWithoutAFleet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := yarntest.New(t, yarntest.Config{})
		rm := monitortest.Register(t, cluster.NewApplication(yarntest.AppConfig{}).AMConfig())
		nm := nmclient.New(nmclient.ConfigFor(rm))
		defer nm.Close()
		_, err := rm.Ask(amrm.Request{Resource: monitortest.Size})
		require.NoError(t, err)
		granted := (<-rm.Events()).(amrm.Allocated).Container
		cluster.FailStarts(1, nil)
		_, err = nm.Start(t.Context(), granted, records.Launch{Args: []string{"work"}})
		require.Error(t, err)
		rm.Release(granted.ID)
		require.NoError(t, rm.Blacklist("elsewhere"))
		time.Sleep(time.Minute)

		require.Subset(t, scrape(t, metrics.Handler(rm, metrics.Config{NodeClient: nm})), map[string]float64{
			"launch_failures_total": 1, "containers_released_total": 1, "blacklist_size": 1, "queued_events": 1,
			"headroom_memory_bytes": 24 << 30,
		})
		require.NotContains(t, scrape(t, metrics.Handler(rm, metrics.Config{})), "launch_failures_total")
	})
}

func TestCollectorsShareARegistryKeepTheConventionsAndAreInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/monitoring.md")
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		cluster, registry := yarntest.New(t, yarntest.Config{}), prometheus.NewPedanticRegistry()
		for range 2 {
			rm := monitortest.Register(t, cluster.NewApplication(yarntest.AppConfig{}).AMConfig())
			f := monitortest.Fleet(t, rm, monitortest.Role("task", 1))
			monitortest.Run(t, f)
			require.NoError(t, registry.Register(metrics.NewCollector(rm, metrics.Config{Fleet: f})))
		}
		problems, err := testutil.GatherAndLint(registry)
		require.NoError(t, err)
		require.Empty(t, problems)
		families, err := registry.Gather()
		require.NoError(t, err)
		require.NotEmpty(t, families)
		for _, family := range families {
			assert.Contains(t, string(manual), "`"+strings.TrimPrefix(family.GetName(), "spindle_")+"`")
		}
	})
}

func TestANilClientFailsTheScrape(t *testing.T) {
	reply := httptest.NewRecorder()
	metrics.Handler(nil, metrics.Config{}).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))
	require.Equal(t, http.StatusInternalServerError, reply.Code)
	require.Contains(t, reply.Body.String(), "the amrm client is nil")
}
