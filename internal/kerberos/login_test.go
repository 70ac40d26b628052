package kerberos

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-yarn/spindle/internal/kerberos/kdctest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var rm = Principal{"rm/host", kdctest.Realm}

func newLogin(t testing.TB, kdc *kdctest.KDC, o Options) *Login {
	t.Helper()
	o.Krb5Conf = kdc.Krb5Conf
	if o.Dial == nil {
		o.Dial = kdc.Dial
	}
	l, err := NewLogin(o)
	require.NoError(t, err)
	return l
}

// visit authenticates to server and returns what the server saw.
func visit(t *testing.T, kdc *kdctest.KDC, l *Login, server Principal) *kdctest.Acceptor {
	t.Helper()
	token, verify, err := l.SPNEGO(t.Context(), server)
	require.NoError(t, err)
	a, proof, err := kdc.AcceptSPNEGO(token)
	require.NoError(t, err)
	require.NoError(t, verify(proof))
	return a
}

func writeFile(t testing.TB, path, text string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestKeytabLogsInAgainAfterAShortTicket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kdc := kdctest.New(t, "alice", rm.Name)
		kdc.Lifetime = 10 * time.Second
		l := newLogin(t, kdc, Options{Keytab: kdc.Keytab("alice")})
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() { visit(t, kdc, l, rm) })
		}
		all.Wait()
		require.Equal(t, 1, kdc.Granted("krbtgt/TEST@TEST"))
		require.Equal(t, 1, kdc.Granted(rm.String()))

		time.Sleep(30 * time.Second)
		require.Equal(t, "alice@TEST", visit(t, kdc, l, rm).Client)
		require.Equal(t, 2, kdc.Granted("krbtgt/TEST@TEST"))
	})
}

func TestTicketCacheIsReadAgainAfterAShortTicket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kdc := kdctest.New(t, "alice", "bob", rm.Name)
		kdc.Lifetime = 10 * time.Second
		cache := filepath.Join(t.TempDir(), "cache")
		kdc.Kinit(cache, "alice")
		l := newLogin(t, kdc, Options{TicketCache: "FILE:" + cache})
		visit(t, kdc, l, rm)

		time.Sleep(30 * time.Second)
		_, err := l.initiate(t.Context(), rm)
		require.ErrorIs(t, err, ErrNoTicket)
		require.Regexp(t, "alice@TEST that expired at .*: run kinit", err.Error())

		kdc.Kinit(cache, "bob")
		_, err = l.initiate(t.Context(), rm)
		require.ErrorContains(t, err, "belongs to bob@TEST: run kinit alice@TEST")

		kdc.Kinit(cache, "alice")
		require.Equal(t, "alice@TEST", visit(t, kdc, l, rm).Client)
	})
}

func TestUnreadableCachesSayWhatToDo(t *testing.T) {
	kdc, dir := kdctest.New(t, "alice"), t.TempDir()
	good := filepath.Join(dir, "tktA")
	kdc.Kinit(good, "alice")
	whole := readFile(t, good)
	for cache, want := range map[string]string{
		"KEYRING:persistent:1000":                   "of type KEYRING.*export KRB5CCNAME=FILE:.*kinit",
		"KCM:":                                      "of type KCM.*export KRB5CCNAME=FILE:.*kinit",
		dir + "/none":                               "does not exist: run kinit",
		writeFile(t, dir+"/empty", ""):              "is empty: run kinit",
		writeFile(t, dir+"/cut", whole[:100]):       "is damaged.*run kinit",
		writeFile(t, dir+"/no-tickets", whole[:29]): "holds no ticket-granting ticket for alice@TEST: run kinit",
		writeFile(t, dir+"/huge", whole[:8]+"\xff\xff\xff\xff"): "is damaged",
	} {
		_, err := NewLogin(Options{TicketCache: cache, Krb5Conf: kdc.Krb5Conf})
		require.ErrorIs(t, err, ErrNoTicket, cache)
		require.Regexp(t, want, err.Error())
	}

	writeFile(t, dir+"/primary", "tktA\n")
	for _, cache := range []string{"DIR:" + dir, "DIR::" + good} {
		require.Equal(t, "alice@TEST", newLogin(t, kdc, Options{TicketCache: cache, Principal: "alice"}).Principal().String())
	}
}

func TestKeytabChoosesItsPrincipal(t *testing.T) {
	kdc := kdctest.New(t)
	host, err := os.Hostname()
	require.NoError(t, err)
	own := "svc/" + strings.ToLower(host) + ".example.com"
	keytab := kdc.Keytab("alice@FAR", "alice", "bob@FAR", own, "svc/elsewhere")
	for wanted, want := range map[string]string{"alice": "alice@TEST", "alice@FAR": "alice@FAR", "bob": "bob@FAR", "svc/_HOST@TEST": own + "@TEST"} {
		require.Equal(t, want, newLogin(t, kdc, Options{Keytab: keytab, Principal: wanted}).Principal().String())
	}
	for wanted, want := range map[string]string{"": "name the principal", "carol": "no key for carol: it holds alice@FAR, alice@TEST", "a//b": "not a Kerberos principal"} {
		_, err := NewLogin(Options{Keytab: keytab, Principal: wanted, Krb5Conf: kdc.Krb5Conf})
		require.ErrorContains(t, err, want)
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	kdc := kdctest.New(t, "alice", rm.Name)
	_, err := newLogin(t, kdc, Options{Keytab: kdc.WrongKeytab("alice")}).initiate(t.Context(), rm)
	require.Regexp(t, "log in as alice@TEST with keytab .*: the keytab's key is not the KDC's", err)
	_, err = newLogin(t, kdc, Options{Keytab: kdc.Keytab("nobody")}).initiate(t.Context(), rm)
	require.ErrorContains(t, err, "does not know this principal")
	l := newLogin(t, kdc, Options{Keytab: kdc.Keytab("alice")})
	_, err = l.initiate(t.Context(), Principal{Name: "rm/other"})
	require.True(t, IsUnknownService(err), err)
	require.ErrorContains(t, err, "rm/other")
}

func TestReplacedKeytabIsSeen(t *testing.T) {
	kdc := kdctest.New(t, "alice", rm.Name)
	path := kdc.WrongKeytab("alice")
	l := newLogin(t, kdc, Options{Keytab: path})
	writeFile(t, path, readFile(t, kdc.Keytab("alice")))
	require.Equal(t, "alice@TEST", visit(t, kdc, l, rm).Client)
}

func TestCrossesRealms(t *testing.T) {
	kdc := kdctest.New(t, "alice", "krbtgt/MIDDLE@TEST", "krbtgt/FAR@MIDDLE", "rm/far@FAR", "HTTP/web@MIDDLE")
	kdc.Routes["krbtgt/FAR@TEST"] = "krbtgt/MIDDLE"
	kdc.Routes["HTTP/web@TEST"] = "krbtgt/MIDDLE"
	l := newLogin(t, kdc, Options{Keytab: kdc.Keytab("alice")})
	require.Equal(t, "rm/far@FAR", visit(t, kdc, l, Principal{"rm/far", "FAR"}).Service)
	require.Equal(t, "HTTP/web@MIDDLE", visit(t, kdc, l, Principal{Name: "HTTP/web"}).Service)
}

func TestSilentKDC(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kdc := kdctest.New(t, "alice", rm.Name)
		silent := false
		l := newLogin(t, kdc, Options{Keytab: kdc.Keytab("alice"), Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			if !silent {
				return kdc.Dial(ctx, network, address)
			}
			client, server := net.Pipe()
			go func() { _, _ = io.Copy(io.Discard, server) }()
			return client, nil
		}})
		visit(t, kdc, l, rm)
		silent = true
		time.Sleep(50 * time.Minute)
		visit(t, kdc, l, rm) // the ticket is stale but valid

		time.Sleep(time.Hour)
		_, err := l.initiate(t.Context(), rm)
		require.ErrorContains(t, err, "no KDC of realm TEST answered")

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		_, err = l.initiate(ctx, rm)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, time.Second, time.Since(start))
	})
}

func TestDeadKDCIsPassedOverAndThenAvoided(t *testing.T) {
	kdc := kdctest.New(t, "alice", rm.Name)
	writeFile(t, kdc.Krb5Conf, "[realms]\nTEST = {\nkdc = dead\nkdc = live:750\n}\n")
	var dialled []string
	l := newLogin(t, kdc, Options{Keytab: kdc.Keytab("alice"), Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		if dialled = append(dialled, address); address == "dead:88" {
			return nil, errors.New("refused")
		}
		return kdc.Dial(ctx, network, address)
	}})
	visit(t, kdc, l, rm)
	require.Equal(t, []string{"dead:88", "live:750", "live:750", "live:750"}, dialled)
}

func TestKeysNeverPrint(t *testing.T) {
	kdc := kdctest.New(t, "alice", rm.Name)
	path := kdc.Keytab("alice")
	exported, err := newLogin(t, kdc, Options{Keytab: path}).ExportKeytab()
	require.NoError(t, err)
	options := Options{Keytab: "shipped", KeytabContents: exported}
	l := newLogin(t, kdc, options)
	h, err := l.initiate(t.Context(), rm)
	require.NoError(t, err)
	s, err := newSession(h.subkey, false, 0, 0)
	require.NoError(t, err)
	whole := readFile(t, path)
	_, cut := NewLogin(Options{Keytab: writeFile(t, path, whole[:len(whole)-2]), Krb5Conf: kdc.Krb5Conf})
	require.ErrorContains(t, cut, "cut short")

	printed := bytes.NewBufferString(cut.Error())
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
		for _, value := range []any{options, l, l.keytab, l.tickets, h, s} {
			fmt.Fprintf(printed, verb, value)
		}
	}
	for _, secret := range [][]byte{kdc.Key("alice"), h.sessionKey.bytes(), h.subkey.bytes(), []byte(s.send.encryption.Reveal())} {
		for _, form := range []string{string(secret), hex.EncodeToString(secret), strings.Trim(fmt.Sprintf("%d", secret), "[]")} {
			require.NotContains(t, printed.String(), form)
		}
	}
}

func FuzzTicketCache(f *testing.F) {
	path := filepath.Join(f.TempDir(), "cache")
	kdctest.New(f).Kinit(path, "alice")
	f.Add([]byte(readFile(f, path)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if owner, _, ok := parseCache(data); ok {
			require.Less(t, len(owner.String()), len(data))
		}
	})
}
