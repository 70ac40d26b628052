package statuspage_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/internal/memnet"
	"github.com/spindle-yarn/spindle/monitor/internal/monitortest"
	"github.com/spindle-yarn/spindle/monitor/statuspage"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

// direct comes from 127.0.0.1.
var direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// onTCP returns an AM whose page is on a real socket.
func onTCP(t testing.TB, cfg yarntest.Config) (*yarntest.Cluster, amrm.Config) {
	cluster := yarntest.New(t, cfg)
	am := cluster.NewApplication(yarntest.AppConfig{}).AMConfig()
	am.Listen = nil
	return cluster, am
}

func TestWhereThePageListens(t *testing.T) {
	for _, c := range []struct {
		host, address string
		inContainer   bool
		want          string
	}{
		{"", "", false, "127.0.0.1:0"},
		{"node1", "", false, "127.0.0.1:0"},
		{"127.0.0.2", "", true, "127.0.0.2:0"},
		{"localhost", "", true, "localhost:0"},
		{"node1", "", true, ":0"},
		{"node1", ":8000", true, ":8000"},
	} {
		_, am := onTCP(t, yarntest.Config{})
		am.Host = c.host
		am.Listen = func(_ context.Context, _, address string) (net.Listener, error) { return nil, errors.New(address) }
		container := records.ContainerID{Attempt: am.Attempt, Number: 1}
		if !c.inContainer { // as when tests run in a container of some other application
			container.Attempt.Number++
		}
		t.Setenv("CONTAINER_ID", container.String())
		_, err := statuspage.Start(monitortest.Register(t, am), statuspage.Config{Address: c.address})
		assert.EqualError(t, err, "statuspage: "+c.want, c)
	}
}

func TestOnlyTheProxyIsAnswered(t *testing.T) {
	const rm, proxy = "yarn.resourcemanager.webapp.address", "yarn.web-proxy.address"
	for _, c := range []struct {
		settings map[string]string
		sentTo   string
	}{
		{map[string]string{rm: "127.0.0.1:8088"}, ""},
		{map[string]string{rm: "localhost:8088"}, ""},
		{map[string]string{rm: "0.0.0.0:8088"}, ""},
		{map[string]string{rm: "127.0.0.5:8088", proxy: "127.0.0.1:9099"}, ""},
		{map[string]string{rm: "127.0.0.5:8088"}, "http://127.0.0.5:8088"},
		{map[string]string{rm: "127.0.0.1:8088", proxy: "127.0.0.6:9099"}, "http://127.0.0.6:9099"},
		{map[string]string{"yarn.http.policy": "HTTPS_ONLY", "yarn.resourcemanager.hostname": "127.0.0.5"}, "https://127.0.0.5:8090"},
	} {
		_, am := onTCP(t, yarntest.Config{Conf: c.settings})
		am.Host = "127.0.0.1"
		t.Setenv("CONTAINER_ID", records.ContainerID{Attempt: am.Attempt, Number: 1}.String())
		page := start(t, monitortest.Register(t, am), statuspage.Config{Handlers: map[string]http.Handler{"/own/": http.NotFoundHandler()}})
		for path, code := range map[string]int{"": 200, "status.json?role=a%26b": 200, "own/a%2Fb%20c": 404} {
			r := send(t, direct, http.MethodGet, page.URL()+path)
			if c.sentTo == "" {
				assert.Equal(t, code, r.code, c)
				continue
			}
			assert.Equal(t, http.StatusFound, r.code, c)
			assert.Equal(t, c.sentTo+"/proxy/redirect/"+am.Attempt.Application.String()+"/"+path, r.header.Get("Location"))
			assert.Empty(t, r.body)
		}
	}
}

func TestVisitorsAreSentToTheActiveRM(t *testing.T) {
	addresses := [2]string{"127.0.0.5:8088", "127.0.0.6:8088"}
	const down = 0
	for answers, want := range map[[2]int]int{{200, 405}: 0, {405, 200}: 1, {down, 200}: 1, {down, 401}: 1, {down, down}: 0} {
		network := new(memnet.Network)
		for i, code := range answers {
			if code != down {
				listener, err := network.Listen(addresses[i])
				require.NoError(t, err)
				rm := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					assert.Equal(t, "/isActive", r.URL.Path)
					w.WriteHeader(code)
				})}}
				rm.Start()
				t.Cleanup(rm.Close)
			}
		}
		cluster, am := onTCP(t, yarntest.Config{HA: true, Conf: map[string]string{
			"yarn.resourcemanager.webapp.address.rm1": addresses[0], "yarn.resourcemanager.webapp.address.rm2": addresses[1],
		}})
		am.Dial = func(ctx context.Context, kind, address string) (net.Conn, error) {
			if address == addresses[0] || address == addresses[1] {
				return network.Dial(ctx, kind, address)
			}
			return cluster.Dial(ctx, kind, address)
		}
		page := start(t, monitortest.Register(t, am), statuspage.Config{Address: "127.0.0.1:0"})
		assert.Contains(t, send(t, direct, http.MethodGet, page.URL()).header.Get("Location"), "http://"+addresses[want]+"/proxy/", answers)
	}
}

func TestWithNoProxyToBeFoundNoOneIsAnswered(t *testing.T) {
	_, am := onTCP(t, yarntest.Config{Conf: map[string]string{"yarn.web-proxy.address": ":9099"}}) // which takes no lookup
	page := start(t, monitortest.Register(t, am), statuspage.Config{Address: "127.0.0.1:0"})
	require.Equal(t, http.StatusServiceUnavailable, send(t, direct, http.MethodGet, page.URL()).code)
}
