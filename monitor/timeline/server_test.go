package timeline_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/memnet"
	"github.com/spindle-yarn/spindle/monitor/timeline"
	"github.com/spindle-yarn/spindle/security"
)

const address = "timeline.test:8188"

func keys(address string) map[string]string {
	return map[string]string{"yarn.timeline-service.enabled": "true", "yarn.timeline-service.webapp.address": address}
}

func settings(address string) *conf.Config { return conf.New(keys(address)) }

// fakeServer takes one dialect, as a real one does. It refuses the entity "forbidden".
type fakeServer struct {
	beans     bool                                              // as Hadoop 3.5
	intercept func(w http.ResponseWriter, r *http.Request) bool // true if it has answered

	mu       sync.Mutex
	requests []*http.Request
	stored   []map[string]any
	ids      []string
}

func (s *fakeServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.intercept != nil && s.intercept(w, r) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r)
	idKey, codeKey := "entity", "errorcode"
	if s.beans {
		idKey, codeKey = "entityId", "errorCode"
	}
	var body struct{ Entities []map[string]any }
	var err error
	switch r.Method + " " + r.URL.Path {
	case "PUT /ws/v1/timeline/domain":
		idKey, body.Entities = "id", []map[string]any{nil}
		err = json.NewDecoder(r.Body).Decode(&body.Entities[0])
	case "POST /ws/v1/timeline/":
		err = json.NewDecoder(r.Body).Decode(&body)
	}
	if err != nil || len(body.Entities) == 0 || body.Entities[0][idKey] == nil {
		http.Error(w, "Incomplete entity without entity id/type", http.StatusBadRequest)
		return
	}
	refusals := []any{}
	for _, e := range body.Entities {
		if id := e[idKey].(string); id == "forbidden" {
			refusals = append(refusals, map[string]any{idKey: id, codeKey: 4})
		} else {
			s.stored, s.ids = append(s.stored, e), append(s.ids, id)
		}
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"errors": refusals})
}

func (s *fakeServer) order() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ids)
}

// serve runs s on network until the test's end.
func (s *fakeServer) serve(t *testing.T, network *memnet.Network) {
	listener, err := network.Listen(address)
	require.NoError(t, err)
	web := &http.Server{Handler: s}
	go func() { _ = web.Serve(listener) }()
	t.Cleanup(func() { _ = web.Close() })
}

func configOn(network *memnet.Network) timeline.Config {
	return timeline.Config{Conf: settings(address), Identity: security.SimpleIdentity("alice"), Dial: network.Dial}
}

func open(t *testing.T, cfg timeline.Config) *timeline.Publisher {
	pub := timeline.New(cfg)
	t.Cleanup(func() { require.NoError(t, pub.Close()) })
	return pub
}

// publisher returns one of alice's that reaches s.
func (s *fakeServer) publisher(t *testing.T) *timeline.Publisher {
	network := new(memnet.Network)
	s.serve(t, network)
	return open(t, configOn(network))
}

func entity(id string) timeline.Entity { return timeline.Entity{Type: "T", ID: id} }
