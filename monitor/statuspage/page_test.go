package statuspage_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/monitor/internal/monitortest"
	"github.com/spindle-yarn/spindle/monitor/statuspage"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

// An am has its page on a network in memory.
type am struct {
	testing.TB

	cluster *yarntest.Cluster
	app     *yarntest.Application
	rm      *amrm.Client
	page    *statuspage.Page
	client  *http.Client
}

func newAM(t testing.TB, cfg yarntest.Config) *am {
	a := &am{TB: t, cluster: yarntest.New(t, cfg)}
	a.client = &http.Client{Transport: &http.Transport{DialContext: a.cluster.Dial}}
	a.app = a.cluster.NewApplication(yarntest.AppConfig{})
	a.rm = monitortest.Register(t, a.app.AMConfig())
	return a
}

func start(t testing.TB, rm *amrm.Client, cfg statuspage.Config) *statuspage.Page {
	page, err := statuspage.Start(rm, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, page.Close()) })
	return page
}

func (a *am) run(roles ...fleet.Role) *fleet.Fleet {
	f := monitortest.Fleet(a, a.rm, roles...)
	a.page = start(a, a.rm, statuspage.Config{Fleet: f})
	monitortest.Run(a, f)
	return f
}

type reply struct {
	code   int
	header http.Header
	body   string
}

func send(t testing.TB, client *http.Client, method, url string) reply {
	request, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	require.NoError(t, err)
	response, err := client.Transport.RoundTrip(request) // which follows no redirect
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return reply{response.StatusCode, response.Header, string(body)}
}

func (a *am) get(path string) reply { return send(a, a.client, http.MethodGet, a.page.URL()+path) }

type status struct {
	Title, Queue, Outcome, Diagnostics string
	Progress                           float64
	Nodes, Matching, Blacklisted       int
	Blacklist                          []string
	Headroom, Containers               json.RawMessage
	Asks, Roles                        []json.RawMessage
	Tasks                              []struct{ Name, State, Container, Logs, Reason string }
	History                            []struct {
		Time              time.Time
		Held, Outstanding int
	}
}

func (a *am) status(query string) (s status) {
	r := a.get("status.json?" + query)
	require.Equal(a, http.StatusOK, r.code, r.body)
	require.NoError(a, json.Unmarshal([]byte(r.body), &s))
	return s
}

func (s status) names() (names string) {
	for _, task := range s.Tasks {
		names += task.Name + " "
	}
	return fmt.Sprint(names, "of ", s.Matching)
}

func TestAFleetsPage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAM(t, yarntest.Config{Nodes: []yarntest.Node{{Resource: records.Resource{MemoryMB: 4096}}}})
		worker, big := monitortest.Role("worker", 4), monitortest.Role("big", 1)
		big.Request.Resource.MemoryMB, big.Request.Priority = 4096, 1
		f := a.run(worker, big)
		time.Sleep(time.Minute)
		require.Equal(t, a.page.URL(), a.app.Report().OriginalTrackingURL)
		a.cluster.EndContainer(a.app.Running()[1].ID, 0)
		time.Sleep(time.Minute)

		s := a.status("proxyapproved=true")
		assert.Equal(t, a.app.ID().String(), s.Title)
		assert.InDelta(t, 0.2, s.Progress, 0)
		assert.JSONEq(t, `{"held":3,"outstanding":1,"released":0,"completed":{"succeeded":1}}`, string(s.Containers))
		assert.Contains(t, string(s.Headroom), `"memoryMB":1024`)
		assert.JSONEq(t, `{"name":"worker","kind":"batch","count":4,"size":{"memoryMB":1024,"vcores":1},"states":{"running":3,"succeeded":1}}`, string(s.Roles[0]))
		assert.JSONEq(t, `{"outstanding":1,"size":{"memoryMB":4096,"vcores":1},"priority":1,"since":"2000-01-01T00:00:00Z"}`, string(s.Asks[0]))
		assert.Regexp(t, "^http://node1:8042/node/containerlogs/"+a.app.Running()[0].ID.String()+"/tester$", s.Tasks[0].Logs)
		assert.NotContains(t, a.get("status.json").body, "secret-")
		for query, want := range map[string]string{
			"":                              "worker[0] worker[1] worker[2] worker[3] big[0] of 5",
			"offset=3&limit=1":              "worker[3] of 5",
			"role=big":                      "big[0] of 1",
			"state=running&offset=1":        "worker[2] worker[3] of 3",
			"role=worker&state=backing+off": "of 0",
			"offset=1000000000":             "of 5",
		} {
			assert.Equal(t, want, a.status(query).names(), query)
		}

		f.Stop(records.Failed, "<script>\xff"+strings.Repeat("é", 100_000)+"the end")
		time.Sleep(time.Minute)
		s = a.status("")
		assert.Equal(t, "failed", s.Outcome)
		assert.Regexp(t, "^<script>é+\n\\[…]\né+the end$", s.Diagnostics)
		assert.Less(t, len(s.Diagnostics), 4200)
		assert.NotContains(t, a.get("status.json").body, "<")
	})
}

func TestThePageOfAnAMWithoutAFleet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAM(t, yarntest.Config{})
		a.page = start(t, a.rm, statuspage.Config{Title: "plain \xff"})
		var hosts []string
		for i := range 1000 {
			hosts = append(hosts, fmt.Sprint("absent", i))
		}
		_, err := a.rm.Ask(amrm.Request{Count: 3, Resource: monitortest.Size, Value: "secret-value"})
		require.NoError(t, err)
		for range 200 {
			_, err = a.rm.Ask(amrm.Request{Resource: monitortest.Size, Priority: 1, Hosts: hosts[:8], Strict: true, Value: "secret-value"})
			require.NoError(t, err)
		}
		require.NoError(t, a.rm.Blacklist(hosts[8:]...))
		a.rm.SetProgress(0.5)
		time.Sleep(time.Minute)

		s := a.status("offset=1&limit=1")
		assert.Equal(t, "plain \ufffd", s.Title)
		assert.Equal(t, []any{0.5, 3, 3, 992}, []any{s.Progress, s.Nodes, s.Matching, s.Blacklisted})
		assert.Len(t, s.Blacklist, 100)
		require.Len(t, s.Asks, 100)
		assert.Contains(t, string(s.Asks[0]), `"absent4"],"morePlaces":3,"strict":true`)
		require.Len(t, s.Tasks, 1)
		assert.Equal(t, a.rm.Containers()[1].ID.String(), s.Tasks[0].Container)
		assert.Contains(t, s.Tasks[0].Logs, s.Tasks[0].Container)
		assert.Empty(t, a.status("offset=10").Tasks)
		assert.NotContains(t, a.get("status.json").body, "secret-")
	})
}

func TestTheChartCoversTheWholeLifeAndKeepsItsPeaks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAM(t, yarntest.Config{Manual: true})
		a.page = start(t, a.rm, statuspage.Config{})
		began := time.Now()
		time.Sleep(100*time.Second + time.Millisecond)
		ask, err := a.rm.Ask(amrm.Request{Count: 7, Resource: monitortest.Size})
		require.NoError(t, err)
		time.Sleep(time.Second)
		require.NoError(t, ask.Resize(2))
		time.Sleep(time.Hour)

		history := a.status("").History
		require.Len(t, history, 3701/16+1)
		for i, sample := range history {
			require.Equal(t, time.Duration(i)*16*time.Second, sample.Time.Sub(began))
			require.Equal(t, []int{0, 0, 0, 0, 0, 0, 7, 2}[min(i, 7)], sample.Outstanding, i)
		}
	})
}

func TestRequestsThatAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAM(t, yarntest.Config{})
		a.page = start(t, a.rm, statuspage.Config{Handlers: map[string]http.Handler{"/tea": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusTeapot)
		})}})
		assert.Equal(t, http.StatusTeapot, a.get("tea").code)
		assert.Equal(t, http.StatusNotFound, a.get("coffee").code)
		for _, method := range []string{"PUT", "POST", "DELETE", "TRACE", "TRACK"} {
			assert.Equal(t, http.StatusMethodNotAllowed, send(t, a.client, method, a.page.URL()+"tea").code, method)
		}
		for query, want := range map[string]string{
			"limit=1001": "limit must be a number from 0 to 1000", "offset=-1": "offset must", "offset=99999999999999999999": "offset must", "state=asleep": `"asleep"`,
		} {
			r := a.get("status.json?" + query)
			assert.Equal(t, http.StatusBadRequest, r.code)
			assert.Contains(t, r.body, want)
		}
	})
}

func TestStartRefusesABadConfig(t *testing.T) {
	_, err := statuspage.Start(nil, statuspage.Config{})
	require.ErrorContains(t, err, "the amrm client is nil")
	a := newAM(t, yarntest.Config{})
	for pattern, handler := range map[string]http.Handler{"/status.json": http.NotFoundHandler(), "no slash": http.NotFoundHandler(), "/nil": nil} {
		_, err = statuspage.Start(a.rm, statuspage.Config{Handlers: map[string]http.Handler{pattern: handler}})
		require.ErrorContains(t, err, "statuspage: Config.Handlers", pattern)
	}
	start(t, a.rm, statuspage.Config{Address: "127.0.0.1:8000"})
	_, err = statuspage.Start(a.rm, statuspage.Config{Address: "127.0.0.1:8000"})
	require.ErrorContains(t, err, "address already in use")
}
