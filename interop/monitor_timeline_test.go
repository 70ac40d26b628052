//go:build hadoop

package interop_test

import (
	"cmp"
	"context"
	"encoding/json"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/monitor/timeline"
)

// storedEntity reads either of the server's dialects, since encoding/json ignores case.
type storedEntity struct {
	Entity, EntityID string
	Domain, DomainID string
	StartTime        int64
	PrimaryFilters   map[string][]string
	RelatedEntities  map[string][]string
	OtherInfo        map[string]any
	Events           []struct {
		EventType string
		Timestamp int64
		EventInfo map[string]any
	}
}

// readTimeline returns the status of user's request, and fills reply if that is 200.
func readTimeline(t *testing.T, c *cluster.Cluster, user, path string, reply any) int {
	status, _, body := visit(t, webVisitor(t, c, user), c.Timeline.WebURL+"/ws/v1/timeline/"+path)
	if status == http.StatusOK {
		require.NoError(t, json.Unmarshal([]byte(body), reply), body)
	}
	return status
}

type storedDomain struct {
	Owner, Description, Readers string
	Domain                      *storedDomain // after some starts, a 3.5 server wraps its reply
}

func readDomain(t *testing.T, c *cluster.Cluster, id string) *storedDomain {
	domain := new(storedDomain)
	require.Equal(t, http.StatusOK, readTimeline(t, c, "alice", "domain/"+id, domain))
	return cmp.Or(domain.Domain, domain)
}

// publishAs publishes by name or, on a secure cluster, by SPNEGO.
func publishAs(t *testing.T, c *cluster.Cluster, user, domain string, publish func(*timeline.Publisher)) error {
	cfg := submitterConfig(t, c, user)
	pub := timeline.New(timeline.Config{Conf: cfg.Conf, Identity: cfg.Identity, Domain: domain})
	defer pub.Close()
	publish(pub)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	return pub.Flush(ctx)
}

func checkTimelineRoundTrip(t *testing.T, c *cluster.Cluster) {
	const text = "quote \" <b> \\ ünïcode 世界\n"
	began := time.Now().Truncate(time.Millisecond)
	report := func(event string, at time.Time) timeline.Entity {
		return timeline.Entity{
			Type: "REPORT", ID: "one", Filters: map[string]string{"user": "alice"}, Info: map[string]any{event: 1.5},
			Related: map[string][]string{"SERIES": {"monthly"}},
			Events:  []timeline.Event{{Type: event, Time: at, Info: map[string]any{"text": text, "list": []int{1}}}},
		}
	}
	require.NoError(t, publishAs(t, c, "alice", "private", func(pub *timeline.Publisher) {
		pub.PublishDomain(timeline.Domain{ID: "private", Description: text})
		pub.Publish(report("BEGUN", began))
		pub.Publish(report("ENDED", began.Add(time.Second)))
		pub.Publish(report("ENDED", began.Add(time.Second))) // as after a lost reply
	}))

	var e, series storedEntity
	require.Equal(t, http.StatusOK, readTimeline(t, c, "alice", "REPORT/one", &e))
	assert.Equal(t, "private", e.Domain+e.DomainID)
	assert.Equal(t, began.UnixMilli(), e.StartTime)
	assert.Equal(t, map[string][]string{"user": {"alice"}}, e.PrimaryFilters)
	assert.Equal(t, map[string]any{"BEGUN": 1.5, "ENDED": 1.5}, e.OtherInfo)
	if assert.Len(t, e.Events, 2) { // the newest first
		assert.Equal(t, "ENDED", e.Events[0].EventType)
		assert.Equal(t, began.UnixMilli()+1000, e.Events[0].Timestamp)
		assert.Equal(t, map[string]any{"text": text, "list": []any{1.0}}, e.Events[1].EventInfo)
	}
	readTimeline(t, c, "alice", "SERIES/monthly", &series)
	assert.Equal(t, map[string][]string{"REPORT": {"one"}}, series.RelatedEntities)
	domain := readDomain(t, c, "private")
	assert.Equal(t, "alice "+text, domain.Owner+" "+domain.Description)

	err := publishAs(t, c, "alice", "", func(pub *timeline.Publisher) {
		pub.Publish(report("MOVED", began))
		pub.Publish(timeline.Entity{Type: "REPORT", ID: "public"})
	})
	assert.ErrorIs(t, err, fs.ErrPermission)
	assert.ErrorContains(t, err, `1 not stored, the first: entity "one" of type "REPORT"`)
	assert.Equal(t, http.StatusOK, readTimeline(t, c, "bob", "REPORT/public", &e))

	if c.KDC != nil { // which turns ACLs on
		assert.Contains(t, []int{http.StatusForbidden, http.StatusNotFound}, readTimeline(t, c, "bob", "REPORT/one", &e))
		assert.ErrorIs(t, publishAs(t, c, "bob", "private", func(pub *timeline.Publisher) { pub.Publish(report("ADDED", began)) }), fs.ErrPermission)
		assert.ErrorIs(t, publishAs(t, c, "bob", "", func(pub *timeline.Publisher) { pub.PublishDomain(timeline.Domain{ID: "private"}) }), fs.ErrPermission)
	}
}

// checkTimeline reads, as bob, what the finished job's AM published.
func (j monitoredJob) checkTimeline(t *testing.T) {
	id := j.ID().String()
	domain := readDomain(t, j.c, id)
	assert.Equal(t, "alice bob", domain.Owner+" "+domain.Readers)

	var found struct{ Entities []storedEntity }
	require.Equal(t, http.StatusOK, readTimeline(t, j.c, "bob", "SPINDLE_TASK?primaryFilter=application:"+id, &found))
	histories := map[string][]string{}
	for _, e := range found.Entities {
		name := e.Entity + e.EntityID
		for _, event := range slices.Backward(e.Events) {
			histories[name] = append(histories[name], event.EventType)
			if event.EventType == "BACKING_OFF" {
				assert.InDelta(t, 7, event.EventInfo["exitStatus"], 0)
				assert.Contains(t, event.EventInfo["reason"], "<b>boom</b>")
			}
		}
		assert.Equal(t, []string{"alice"}, e.PrimaryFilters["user"])
	}
	assert.Equal(t, map[string][]string{
		id + "_worker_0": {"RUNNING", "SUCCEEDED"},
		id + "_worker_1": {"RUNNING", "SUCCEEDED"},
		id + "_flaky_0":  {"RUNNING", "BACKING_OFF", "WAITING", "RUNNING", "SUCCEEDED"},
	}, histories)
}

// checkMonitors watches one job across a failover. On a secure cluster its AM has only tokens.
func checkMonitors(t *testing.T, c *cluster.Cluster) {
	job := startMonitoredJob(t, c)
	t.Run("timeline round trip", func(t *testing.T) { checkTimelineRoundTrip(t, c) })
	t.Run("page", job.checkPage)
	c.Handover(t)
	t.Run("page after a failover", job.checkPage)
	job.finish(t)
	t.Run("the AM's timeline", job.checkTimeline)
}

func TestMonitorUnderHA(t *testing.T) {
	c := cluster.Get(t, cluster.Config{HA: true, Timeline: true, Nodes: []cluster.Node{{}}})
	checkMonitors(t, c)

	t.Run("a timeline server that is frozen or dead", func(t *testing.T) {
		run := func() {
			job := startMonitoredJob(t, c)
			job.finish(t)
			master := strings.Replace(job.ID().String(), "application", "container*", 1) + "_01_000001" // of any epoch
			assert.EventuallyWithT(t, func(t *assert.CollectT) {
				assert.Contains(t, c.ContainerLog(master, "stderr"), "timeline records were dropped count=10")
			}, 15*time.Second, 100*time.Millisecond)
		}
		thaw := c.Timeline.Freeze(t)
		run()
		thaw()
		c.Timeline.Kill()
		run()
	})
}

func TestMonitorUnderKerberos(t *testing.T) {
	checkMonitors(t, cluster.Get(t, cluster.Config{Kerberos: true, HTTPS: true, HA: true, Timeline: true, Nodes: []cluster.Node{{}}}))
}
