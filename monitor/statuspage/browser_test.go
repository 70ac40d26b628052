//go:build browser

package statuspage_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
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

// behindProxy serves h under a prefix as the RM does, and returns that address with no final slash.
func behindProxy(t *testing.T, h http.Handler) string {
	proxy := httptest.NewServer(http.StripPrefix("/proxy/app", h))
	t.Cleanup(proxy.Close)
	return proxy.URL + "/proxy/app"
}

func (b *browser) visit(page *statuspage.Page) (address string) {
	target, err := url.Parse(page.URL())
	require.NoError(b.t, err)
	address = behindProxy(b.t, httputil.NewSingleHostReverseProxy(target))
	b.call("Page.navigate", object{"url": address}, nil)
	return address
}

func TestBrowserFollowsAFleetOf100000Tasks(t *testing.T) {
	const markup = `<img src=x onerror="window.ran=1"><script>window.ran=1</script>`
	cluster, am := onTCP(t, yarntest.Config{})
	rm := monitortest.Register(t, am)
	shard, odd := monitortest.Role("shard", 100_000), monitortest.Role(markup, 1)
	shard.MaxRunning, odd.Kind, odd.Retry.Max = 5, fleet.Sidecar, fleet.NoRetries
	odd.Launch = func(fleet.Task) (records.Launch, error) { return records.Launch{}, errors.New("first line\n" + markup) }
	f := monitortest.Fleet(t, rm, shard, odd)
	page := start(t, rm, statuspage.Config{Title: markup, Fleet: f})
	monitortest.Run(t, f)
	require.NoError(t, rm.Blacklist("<i>host</i>"))

	b := openBrowser(t)
	address := b.visit(page)
	b.await("title", markup)
	b.await("roles", "5 running")
	b.await("range", "1–50 of 100,001")
	b.await("blacklist", "<i>host</i>")
	assert.Less(t, b.evaluate(`document.querySelectorAll("*").length`), 1000.0)
	first, _ := f.Select(fleet.Selection{Limit: 1})
	assert.Equal(t, first[0].LogURL(), b.evaluate(`document.querySelector("#tasks a").href`))

	cluster.EndContainer(first[0].Container.ID, 0)
	b.await("roles", "1 succeeded") // with no reload
	b.evaluate(`document.getElementById("next").click()`)
	b.await("tasks", "shard[50]")
	b.evaluate(`location.hash = "offset=999999"`)
	b.await("range", "100,001–100,001 of 100,001")
	b.evaluate(`{ const e = document.getElementById("state"); e.value = "running"; e.dispatchEvent(new Event("change")) }`)
	b.await("range", "1–5 of 5")
	b.await("roles", "1 failed")
	b.evaluate(`document.querySelector("#roles a.failed").click()`)
	b.await("range", "1–1 of 1")
	b.evaluate(`document.querySelector("summary").click()`)
	b.await("tasks", "first line\n"+markup)

	f.Stop(records.Failed, markup)
	b.await("outcome", "failed")
	b.await("diagnostics", markup)
	assert.Equal(t, true, b.evaluate(`window.ran === undefined && !document.querySelector("body :is(img, script, i)")`))
	b.emulate(360, 800, "light")
	assert.Equal(t, true, b.evaluate(`document.documentElement.scrollWidth <= 360`))
	assert.Empty(t, b.complaints)
	assert.NotEmpty(t, b.requested)
	for _, requested := range b.requested {
		assert.True(t, strings.HasPrefix(requested, address), requested)
	}

	require.NoError(t, page.Close())
	b.await("notice", "does not answer")
	b.await("outcome", "failed")
}

func TestBrowserShowsAnAMWithoutAFleet(t *testing.T) {
	_, am := onTCP(t, yarntest.Config{})
	rm := monitortest.Register(t, am)
	b := openBrowser(t)
	b.visit(start(t, rm, statuspage.Config{}))
	b.await("tasks", "None")
	_, err := rm.Ask(amrm.Request{Count: 30, Resource: monitortest.Size})
	require.NoError(t, err)
	b.await("range", "1–24 of 24")
	b.await("tasks", rm.Containers()[0].ID.String())
	b.await("asks", "6\t1 GB · 1\u00a0vcore")
	assert.Empty(t, b.complaints)
}

// sampleJob returns the page and the data of a job that has run for a while on fake time.
func sampleJob(t *testing.T) (document, data reply) {
	synctest.Test(t, func(t *testing.T) {
		a := newAM(t, yarntest.Config{
			Seed: 1, GrantDelay: 5 * time.Second, Nodes: []yarntest.Node{{Count: 10, Resource: records.Resource{MemoryMB: 16384, VCores: 16}}},
			Run: func(ctx context.Context, task *yarntest.Task) int {
				if task.Launch.Env["TASK"] == "coordinator[0]" {
					return yarntest.RunFor(time.Hour, 0)(ctx, task)
				}
				return yarntest.RunFor(time.Duration(90+task.ID.Number*37%200)*time.Second, 0)(ctx, task)
			},
		})
		coordinator, convert, index := monitortest.Role("coordinator", 1), monitortest.Role("convert", 1200), monitortest.Role("index", 8)
		coordinator.Kind, convert.MaxRunning, convert.Request.Resource.MemoryMB, index.AfterFinished = fleet.Service, 130, 2048, []string{"convert"}
		convert.Retry = fleet.Retry{Backoff: time.Hour, MaxBackoff: time.Hour}
		f := monitortest.Fleet(t, a.rm, coordinator, convert, index)
		a.page = start(t, a.rm, statuspage.Config{Title: "Nightly conversion", Fleet: f})
		monitortest.Run(t, f)
		time.Sleep(time.Minute)
		victim, _ := f.Select(fleet.Selection{Role: "convert", Offset: 1, Limit: 1})
		a.cluster.EndContainer(victim[0].Container.ID, records.StatusPhysicalMemory)
		time.Sleep(5 * time.Minute)
		a.cluster.AddNode(yarntest.Node{Count: 5, Resource: records.Resource{MemoryMB: 16384, VCores: 16}})
		time.Sleep(7 * time.Minute)
		require.NoError(t, a.rm.Blacklist("node12", "node13"))
		time.Sleep(7*time.Minute + 11*time.Second)
		document, data = a.get(""), a.get("status.json")
	})
	return document, data
}

// With SCREENSHOTS set to a directory, this leaves its pictures there. docs/statuspage.png is the light one.
func TestBrowserLooks(t *testing.T) {
	document, data := sampleJob(t)
	b := openBrowser(t)
	b.call("Page.navigate", object{"url": behindProxy(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := document
		if r.URL.Path == "/status.json" {
			answer = data
		}
		_, _ = fmt.Fprint(w, answer.body)
	}))}, nil)
	b.await("tasks", "convert[0]")
	for _, look := range []struct {
		name, scheme, background string
		width, height            int
	}{
		{"light", "light", "rgb(245, 246, 248)", 1100, 1036},
		{"dark", "dark", "rgb(16, 19, 25)", 1100, 1036},
		{"narrow", "light", "rgb(245, 246, 248)", 380, 1500},
	} {
		b.emulate(look.width, look.height, look.scheme)
		picture := b.screenshot()
		assert.Equal(t, look.background, b.evaluate(`getComputedStyle(document.body).backgroundColor`))
		assert.Equal(t, true, b.evaluate(`document.documentElement.scrollWidth <= innerWidth`), look.name)
		assert.Greater(t, b.evaluate(`document.querySelector("#chart polyline.held").getBBox().width / innerWidth`), 0.6, look.name)
		if dir := os.Getenv("SCREENSHOTS"); dir != "" {
			require.NoError(t, os.WriteFile(filepath.Join(dir, look.name+".png"), picture, 0o600))
		}
	}
	assert.Empty(t, b.complaints)
}
