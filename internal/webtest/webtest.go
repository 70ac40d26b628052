// Package webtest serves scripted web daemons in memory, also inside testing/synctest.
package webtest

import (
	"context"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/memnet"
)

// Hosts maps each host:port to its handler.
type Hosts map[string]http.HandlerFunc

// Serve serves until the test ends, and returns a dialer. Other addresses refuse connections.
func (hosts Hosts) Serve(t testing.TB) func(ctx context.Context, network, address string) (net.Conn, error) {
	t.Helper()
	var network memnet.Network
	for address, handler := range hosts {
		listener, err := network.Listen(address)
		require.NoError(t, err)
		server := &http.Server{Handler: handler}
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(func() { _ = server.Close() })
	}
	return network.Dial
}
