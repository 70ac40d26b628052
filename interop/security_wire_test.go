//go:build hadoop

package interop_test

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1" //nolint:gosec // Hadoop signs tokens with it
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/interop/relay"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

// A secureTap watches a client's connections. Hadoop's servers take unwrapped
// requests at every level, so only the wire shows whether a client wraps.
type secureTap struct {
	*relay.Relay

	level     string
	unwrapped atomic.Int32 // calls and replies
}

func (c secureCluster) tap(t *testing.T) *secureTap {
	t.Helper()
	tap := &secureTap{Relay: relay.New(t), level: c.level}
	tap.Intercept(func(f *relay.Frame) relay.Action {
		if f.CallID >= 0 {
			tap.unwrapped.Add(1)
		}
		return relay.Pass
	})
	return tap
}

// requireProtected checks a marker that went to server and came back: it must
// be hidden both ways under privacy and, as the control, show otherwise.
func (tap *secureTap) requireProtected(t *testing.T, server, marker string) {
	t.Helper()
	var connected, sent, received bool
	for _, r := range tap.Recordings() {
		if r.Server == server {
			connected = true
			sent = sent || bytes.Contains(r.Requests, []byte(marker))
			received = received || bytes.Contains(r.Replies, []byte(marker))
		}
	}
	require.True(t, connected, "nothing went to %s", server)
	require.Equal(t, tap.level != "privacy", sent, "the marker shows in a request")
	require.Equal(t, tap.level != "privacy", received, "the marker shows in a reply")
	require.Equal(t, tap.level == "authentication", tap.unwrapped.Load() > 0, "a frame is unwrapped")
}

// bothWays returns alice by Kerberos and by an RM token.
func (c secureCluster) bothWays(t *testing.T) map[string]*security.Identity {
	t.Helper()
	alice := c.keytabOf(t, "alice")
	bearer, _ := tokenFrom(t, c.client(t, appclient.Config{Identity: alice}), "")
	return map[string]*security.Identity{"Kerberos": alice, "token": bearer}
}

func (c secureCluster) checkWire(t *testing.T) {
	t.Run("the client port", c.checkClientPort)
	t.Run("an unmanaged AM", c.checkUnmanaged)
}

// checkClientPort has the RM echo 1 MiB, in its complaint about a queue.
func (c secureCluster) checkClientPort(t *testing.T) {
	app, _, err := c.client(t, appclient.Config{Identity: c.keytabOf(t, "alice")}).SubmitUnmanaged(secureContext(t), appclient.Submission{})
	require.NoError(t, err)
	defer func() { require.NoError(t, app.Abort()) }()
	for name, id := range c.bothWays(t) {
		t.Run(name, func(t *testing.T) {
			marker, tap := rand.Text(), c.tap(t)
			queue := strings.Repeat(marker, 1<<20/len(marker)+1)
			err := c.client(t, appclient.Config{Identity: id, Dial: tap.Dial}).Application(app.ID()).Move(secureContext(t), queue)
			var remote *records.RemoteError
			require.ErrorAs(t, err, &remote)
			require.True(t, strings.Contains(remote.Message+remote.Trace, queue), "%.300s", remote.Message) //nolint:testifylint // too long to print
			tap.requireProtected(t, c.RM().Addr, marker)
		})
	}
}

// checkUnmanaged covers the scheduler's port and an NM's, and the ClientToAM key.
func (c secureCluster) checkUnmanaged(t *testing.T) {
	client, tap, marker := c.client(t, appclient.Config{Identity: c.keytabOf(t, "alice")}), c.tap(t), rand.Text()
	require.NoError(t, client.RunUnmanaged(secureContext(t), appclient.Submission{}, func(ctx context.Context, cfg amrm.Config) error {
		_, ok := cfg.Credentials.Token(records.HDFSTokenKind, "")
		require.True(t, ok)
		cfg.Dial = tap.Dial
		rm, err := amrm.Register(ctx, cfg)
		require.NoError(t, err)
		defer rm.Close()

		report, err := client.Application(cfg.Attempt.Application).Report(ctx)
		require.NoError(t, err)
		require.Equal(t, records.ClientToAMTokenKind, report.ClientToken.Kind)
		mac := hmac.New(sha1.New, []byte(rm.Registration().ClientToAMKey.Reveal()))
		mac.Write(report.ClientToken.Identifier)
		require.True(t, report.ClientToken.Password.Equal(records.NewSecret(mac.Sum(nil))))

		// The RM echoes a grant's tags, and an NM a failed command's output.
		_, err = rm.Ask(amrm.Request{Resource: records.Resource{MemoryMB: 128, VCores: 1}, Tags: []string{marker}})
		require.NoError(t, err)
		nm := nmclient.New(nmclient.ConfigFor(rm))
		defer nm.Close()
		for event := range rm.Events() {
			if e, ok := event.(amrm.Allocated); ok {
				_, err := nm.Start(ctx, e.Container, records.Launch{Shell: "echo " + marker + " >&2; exit 1"})
				require.NoError(t, err)
				waitForCluster(t, func() bool {
					status, err := nm.Status(ctx, e.Container)
					return err == nil && strings.Contains(status.Diagnostics, marker)
				})
				tap.requireProtected(t, c.RM().SchedulerAddr, marker)
				tap.requireProtected(t, c.NMs[0].Addr, marker)
				break
			}
		}
		return rm.Finish(ctx, records.Succeeded, "")
	}))
}

func (c secureCluster) checkTampering(t *testing.T) {
	for name, id := range c.bothWays(t) {
		t.Run(name, func(t *testing.T) {
			r := relay.New(t)
			r.Tamper(func(f *relay.Frame) bool { return f.Wrapped && f.Reply })
			err := c.ping(t, appclient.Config{Identity: id, Dial: r.Dial})
			require.ErrorIs(t, err, records.ErrAuthentication)
			require.Regexp(t, "altered|integrity", err)
		})
	}
}

// checkKeyTypes runs each cipher against MIT's KDC and Java's GSS.
func (c secureCluster) checkKeyTypes(t *testing.T) {
	keyTypes := map[int]string{17: "aes128-cts-hmac-sha1-96", 18: "aes256-cts-hmac-sha1-96", 19: "aes128-cts-hmac-sha256-128", 20: "aes256-cts-hmac-sha384-192"}
	kadmin := func(query string) { cluster.Output(t, c.KDC.Command("kadmin.local", "-p", "root/admin", "-q", query)) }
	kadmin("setstr rm/localhost session_enctypes aes")
	for number, name := range keyTypes {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			keytab, krb5conf := filepath.Join(dir, "keytab"), filepath.Join(dir, "krb5.conf")
			kadmin("addprinc -randkey +requires_preauth " + name)
			kadmin(fmt.Sprintf("ktadd -k %s -e %s:normal %[2]s", keytab, name))
			require.NoError(t, os.WriteFile(krb5conf, fmt.Appendf(nil, "include %s\n[libdefaults]\npermitted_enctypes = %s\n", c.KDC.Krb5Conf, name), 0o600))
			require.NoError(t, c.ping(t, appclient.Config{Identity: c.login(t, security.KerberosConfig{Keytab: keytab, Krb5Conf: krb5conf})}))
			require.Regexp(t, fmt.Sprintf(`ses=\S*\b%d\)?}, %s@\S+ for rm/`, number, name), c.KDC.Log())
		})
	}
}
