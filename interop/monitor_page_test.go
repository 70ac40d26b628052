//go:build hadoop

package interop_test

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/internal/httpauth"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/records"
)

// monitoredJob is a run of cmd/monitoram, which alice owns.
type monitoredJob struct {
	*appclient.Application

	c     *cluster.Cluster
	marks string
}

func startMonitoredJob(t *testing.T, c *cluster.Cluster) monitoredJob {
	marks := t.TempDir()
	app, err := submitter(t, c, "alice").Submit(t.Context(), appclient.Submission{
		Binary: cluster.Build(t, "./interop/cmd/monitoram"), Launch: records.Launch{Args: []string{marks}}, MaxAttempts: 1,
	})
	require.NoError(t, err)
	t.Cleanup(func() { _ = app.Abort() })
	return monitoredJob{app, c, marks}
}

func (j monitoredJob) finish(t *testing.T) {
	require.NoError(t, os.WriteFile(filepath.Join(j.marks, "go"), nil, 0o600))
	report, err := j.Wait(t.Context())
	require.NoError(t, err)
	require.Equal(t, records.Succeeded, report.FinalStatus)
}

// webVisitor is a user's client on a loopback address that is not the RMs'.
func webVisitor(t *testing.T, c *cluster.Cluster, user string) *http.Client {
	base := c.Transport.Clone()
	base.DialContext = (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 99)}}).DialContext
	return &http.Client{Transport: httpauth.Transport(submitterConfig(t, c, user).Identity, base, httpauth.Options{}), Timeout: time.Minute}
}

func visit(t require.TestingT, client *http.Client, url string) (status int, header http.Header, body string) {
	response, err := client.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, response.Header, string(text)
}

// checkPage reads the job's page through the active RM, and as one who comes straight to it.
func (j monitoredJob) checkPage(t *testing.T) {
	alice, proxied := webVisitor(t, j.c, "alice"), j.c.RM().WebURL+"/proxy/"+j.ID().String()
	var page struct {
		Application string
		Nodes       int
		Matching    int
		Tasks       []struct{ Name, State, Logs, Container string }
	}
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		_, _, body := visit(t, alice, proxied+"/status.json")
		require.NoError(t, json.Unmarshal([]byte(body), &page), body)
		require.Len(t, page.Tasks, 3)
		require.Equal(t, "running running succeeded", page.Tasks[0].State+" "+page.Tasks[1].State+" "+page.Tasks[2].State)
		require.Equal(t, len(j.c.NMs), page.Nodes)
		require.NotContains(t, body, "secret-value")
	}, 90*time.Second, 300*time.Millisecond)
	assert.Equal(t, j.ID().String(), page.Application)
	if j.c.KDC == nil { // the nodes have no SPNEGO principals of their own
		_, _, logs := visit(t, alice, page.Tasks[0].Logs)
		assert.Contains(t, logs, page.Tasks[0].Container+"/alice/stderr")
	}

	for _, path := range []string{"", "/"} {
		_, header, body := visit(t, alice, proxied+path)
		assert.Contains(t, body, "Containers over time")
		assert.Contains(t, header.Get("Content-Security-Policy"), "default-src 'none'")
	}
	_, _, body := visit(t, alice, proxied+"/status.json?role=worker&state=running&offset=1")
	assert.Contains(t, body, `"worker[1]"`)
	assert.NotContains(t, body, `"worker[0]"`)
	_, _, body = visit(t, alice, proxied+"/status.json?state=backing+off")
	assert.Contains(t, body, `"matching":0`)
	_, _, body = visit(t, alice, proxied+"/metrics")
	assert.Contains(t, body, `exit_class="failed"} 1`)

	report, err := j.Report(t.Context())
	require.NoError(t, err)
	direct := report.OriginalTrackingURL + "status.json?role=flaky"
	stranger := *alice
	stranger.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	assert.EventuallyWithT(t, func(t *assert.CollectT) {
		status, header, body := visit(t, &stranger, direct)
		assert.Equal(t, http.StatusFound, status)
		assert.Empty(t, body)
		root, path, _ := strings.Cut(header.Get("Location"), "/proxy/redirect/")
		assert.Contains(t, path, j.ID().String()+"/status.json?role=flaky")
		if j.c.KDC == nil { // or else neither RM tells a stranger whether it is active
			assert.Equal(t, j.c.RM().WebURL, root)
		}
		_, _, body = visit(t, alice, direct)
		assert.Contains(t, body, `"flaky[0]"`)
	}, 20*time.Second, 500*time.Millisecond)
}

func TestMonitorPageCore(t *testing.T) {
	job := startMonitoredJob(t, cluster.Shared(t))
	job.checkPage(t)
	job.finish(t)
}
