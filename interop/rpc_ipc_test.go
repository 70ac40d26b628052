//go:build hadoop

package interop_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/sasl"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/interop/relay"
	"github.com/spindle-yarn/spindle/records"
)

// These agree with RpcPeer.java.
const (
	rpcPassword = "the password"
	rpcMarker   = "a secret marker"
	rpcRegister = "registerApplicationMaster"
)

var rpcLevels = []sasl.Protection{sasl.Authentication, sasl.Integrity, sasl.Privacy}

// rpcPeer is what RpcPeer printed: its servers' addresses and its tokens' identifiers, by name.
type rpcPeer map[string]string

func startRPCPeer(t *testing.T) rpcPeer {
	cmd := cluster.Java(t, "RpcPeer", "serve")
	var log bytes.Buffer
	cmd.Stderr = &log
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		input.Close()
		if _ = cmd.Wait(); t.Failed() {
			t.Log(log.String())
		}
	})
	peer := rpcPeer{}
	for lines := bufio.NewScanner(output); lines.Scan() && lines.Text() != ""; {
		name, value, _ := strings.Cut(lines.Text(), " ")
		peer[name] = value
	}
	require.Contains(t, peer, "standby")
	return peer
}

func (p rpcPeer) token(t *testing.T, name, password string) rpc.Credentials {
	identifier, err := base64.StdEncoding.DecodeString(p[name])
	require.NoError(t, err)
	return rpc.Credentials{Token: &rpc.Token{Identifier: identifier, Password: []byte(password)}}
}

func rpcClient(t *testing.T, cfg rpc.Config, creds rpc.Credentials) *rpc.Client {
	cfg.Auth = func(context.Context, string) (rpc.Credentials, error) { return creds, nil }
	c := rpc.NewClient(cfg)
	t.Cleanup(func() { c.Close() })
	return c
}

func (p rpcPeer) config(server string, levels ...sasl.Protection) rpc.Config {
	return rpc.Config{Protocol: rpc.ProtocolScheduler, Addresses: []string{p[server]}, Protection: levels}
}

// rpcSay sends text as the host and returns the queue.
func rpcSay(ctx context.Context, c *rpc.Client, text string) (string, error) {
	body := wire.AppendRegisterRequest(nil, wire.RegisterRequest{Host: text})
	reply, err := c.Do(ctx, rpc.Request{Method: rpcRegister, Body: body, NotIdempotent: true})
	if err != nil {
		return "", err
	}
	registered, err := wire.Decode(reply.Body, wire.Reader.RegisterReply)
	return registered.Queue, err
}

func rpcAssertEcho(t *testing.T, c *rpc.Client, text string) {
	t.Helper()
	got, err := rpcSay(t.Context(), c, text)
	if assert.NoError(t, err) && got != text {
		t.Errorf("sent %d bytes and got back %d different ones", len(text), len(got))
	}
}

func TestRPCAgainstHadoopsServer(t *testing.T) {
	peer := startRPCPeer(t)
	token := peer.token(t, "known", rpcPassword)

	for _, level := range rpcLevels {
		t.Run(level.String(), func(t *testing.T) {
			r, cfg := relay.New(t), peer.config(level.String(), level)
			cfg.Dial, cfg.PingInterval = r.Dial, 50*time.Millisecond
			c := rpcClient(t, cfg, token)
			for n := range 9 { // every length of padding
				rpcAssertEcho(t, c, rpcMarker+strings.Repeat("x", n))
			}
			rpcAssertEcho(t, c, "slow") // with pings
			var wg sync.WaitGroup
			wg.Go(func() { rpcAssertEcho(t, c, "slow") })
			wg.Go(func() { rpcAssertEcho(t, c, strings.Repeat(rpcMarker, 1<<20/len(rpcMarker)+1)) })
			for i := range 40 {
				wg.Go(func() { rpcAssertEcho(t, c, strconv.Itoa(i)) })
			}
			wg.Wait()
			require.Len(t, r.Recordings(), 1)
			for _, text := range []string{rpcMarker, rpcRegister, rpc.ProtocolScheduler} {
				require.Equal(t, level != sasl.Privacy, r.Saw(text), "whether %q crossed in the clear", text)
			}
			require.False(t, r.Saw(rpcPassword))
		})
	}

	t.Run("the configured level among several", func(t *testing.T) {
		for _, level := range []sasl.Protection{sasl.Authentication, sasl.Privacy} {
			r, cfg := relay.New(t), peer.config("authentication,privacy", sasl.Integrity, level)
			cfg.Dial = r.Dial
			rpcAssertEcho(t, rpcClient(t, cfg, token), rpcMarker)
			require.Equal(t, level != sasl.Privacy, r.Saw(rpcMarker))
		}
	})

	t.Run("a tampered frame", func(t *testing.T) {
		for _, level := range rpcLevels[1:] {
			r, cfg := relay.New(t), peer.config(level.String(), level)
			cfg.Dial = r.Dial
			c := rpcClient(t, cfg, token)
			r.Tamper(func(f *relay.Frame) bool { return f.Wrapped && f.Reply })
			_, err := rpcSay(t.Context(), c, rpcMarker)
			require.ErrorIs(t, err, sasl.ErrTampered)
			require.True(t, rpc.MayHaveRun(err))
			rpcAssertEcho(t, c, rpcMarker)

			// Hadoop discards an altered request in silence, and hangs up at the gap that the next frame shows.
			cfg.PingInterval = 100 * time.Millisecond
			c = rpcClient(t, cfg, token)
			r.Tamper(func(f *relay.Frame) bool { return f.Wrapped && !f.Reply })
			_, err = rpcSay(t.Context(), c, rpcMarker)
			require.ErrorIs(t, err, rpc.ErrConnectionLost)
		}
	})

	t.Run("refusals", func(t *testing.T) {
		secure := peer.config("simple")
		secure.Secure = true
		for want, test := range map[string]struct {
			cfg   rpc.Config
			creds rpc.Credentials
			is    error
		}{
			"is integrity here and authentication,privacy at the server": {peer.config("authentication,privacy", sasl.Integrity), token, records.ErrAuthentication},
			"is privacy here and authentication at the server":           {peer.config("authentication", sasl.Privacy), token, records.ErrAuthentication},
			"InvalidToken: no such key":                                  {peer.config("authentication"), peer.token(t, "unknown", rpcPassword), records.ErrInvalidToken},
			"SaslException":                                              {peer.config("authentication"), peer.token(t, "known", "wrong"), records.ErrAuthentication},
			"the server accepts TOKEN":                                   {peer.config("authentication"), rpc.Credentials{User: "alice"}, records.ErrAuthentication},
			"fallback-to-simple-auth-allowed":                            {secure, rpc.Credentials{User: "alice"}, records.ErrAuthentication},
			"not allowed to impersonate bob":                             {peer.config("either"), rpc.Credentials{User: "gateway", ProxyUser: "bob"}, records.ErrAccessDenied},
		} {
			_, err := rpcSay(t.Context(), rpcClient(t, test.cfg, test.creds), "hello")
			assert.ErrorContains(t, err, want)
			assert.ErrorIs(t, err, test.is)
			e, ok := errors.AsType[*rpc.Error](err)
			assert.True(t, ok && e.Handshake && !e.MayHaveRun, want)
		}
	})

	t.Run("users", func(t *testing.T) {
		for _, server := range []string{"simple", "either"} {
			who, err := rpcSay(t.Context(), rpcClient(t, peer.config(server), rpc.Credentials{User: "zoë"}), "whoami")
			require.NoError(t, err)
			require.Equal(t, "zoë (auth:SIMPLE)", who)
			who, err = rpcSay(t.Context(), rpcClient(t, peer.config(server), rpc.Credentials{User: "gateway", ProxyUser: "alice"}), "whoami")
			require.NoError(t, err)
			require.Equal(t, "alice (auth:PROXY) via gateway (auth:SIMPLE)", who)
		}
		who, err := rpcSay(t.Context(), rpcClient(t, peer.config("either"), rpc.Credentials{Token: token.Token, User: "alice"}), "whoami")
		require.NoError(t, err)
		require.Equal(t, "appattempt_1_0001_000001 (auth:TOKEN)", who)
	})

	t.Run("exceptions", func(t *testing.T) {
		c := rpcClient(t, peer.config("privacy", sasl.Privacy), token)
		_, err := rpcSay(t.Context(), c, "throw")
		require.ErrorIs(t, err, records.ErrAccessDenied)
		remote, _ := errors.AsType[*records.RemoteError](err)
		require.Equal(t, "org.apache.hadoop.yarn.exceptions.YarnException", remote.Class)
		require.Equal(t, "YarnException: first line\nsecond line: AccessControlException: the cause", remote.Error())
		require.Contains(t, remote.Trace, "RpcPeer")
		_, err = rpcSay(t.Context(), c, "throw nothing")
		require.EqualError(t, errors.Unwrap(err), "YarnException")
		_, err = c.Call(t.Context(), "Allocate", nil)
		require.ErrorIs(t, err, records.ErrUnsupported)
		rpcAssertEcho(t, c, "still open")
	})

	t.Run("standby", func(t *testing.T) {
		cfg := peer.config("standby")
		cfg.Addresses = append(cfg.Addresses, peer["authentication"])
		c := rpcClient(t, cfg, token)
		rpcAssertEcho(t, c, "hello")
		require.Equal(t, peer["authentication"], c.Address())
	})
}

func TestRPCServesHadoopsClient(t *testing.T) {
	echo := func(_ context.Context, call *rpc.Incoming) ([]byte, error) {
		request, err := wire.Decode(call.Body, wire.Reader.RegisterRequest)
		switch request.Host {
		case "slow": // Java pings meanwhile.
			time.Sleep(300 * time.Millisecond)
		case "exception":
			err = &records.RemoteError{Class: "org.apache.hadoop.yarn.exceptions.ApplicationMasterNotRegisteredException", Message: "no"}
		case "simple":
			assert.Equal(t, "alice", call.User)
		}
		return wire.AppendRegisterReply(nil, wire.RegisterReply{Queue: request.Host}), err
	}
	password := func(identifier []byte) ([]byte, error) {
		if key := identifier[len(identifier)-1]; key != 1 {
			return nil, errors.New("no such key")
		}
		return []byte(rpcPassword), nil
	}
	tokens := func(level sasl.Protection) rpc.ServerConfig {
		return rpc.ServerConfig{Password: password, Protection: []sasl.Protection{level}}
	}
	plain := tokens(sasl.Authentication)
	scenarios := []struct {
		name   string
		server rpc.ServerConfig
		want   string
		hidden bool
	}{
		{name: "authentication", server: plain, want: "ok"},
		{name: "integrity", server: tokens(sasl.Integrity), want: "ok"},
		{name: "privacy", server: tokens(sasl.Privacy), want: "ok", hidden: true},
		{name: "simple", server: rpc.ServerConfig{Simple: true, Password: password}, want: "ok"},
		{name: "token-unwanted", server: rpc.ServerConfig{Simple: true}, want: "ok"},
		{name: "simple-refused", server: plain, want: "AccessControlException"},
		{name: "unknown-token", server: plain, want: "InvalidToken"},
		{name: "wrong-password", server: plain, want: "SaslException"},
		{name: "no-common-protection", server: tokens(sasl.Privacy), want: "SaslException"},
		{name: "exception", server: plain, want: "ApplicationMasterNotRegisteredException"},
		{name: "unknown-method", server: plain, want: "RpcNoSuchMethodException"},
	}
	args, want, relays := []string{"call"}, "", map[string]*relay.Relay{}
	for _, s := range scenarios {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		s.server.Protocol, s.server.Methods = rpc.ProtocolScheduler, map[string]rpc.Handler{rpcRegister: echo}
		defer rpc.Serve(l, s.server).Close()
		relays[s.name] = relay.New(t)
		args, want = append(args, s.name, relays[s.name].Listen(l.Addr().String())), want+s.name+" "+s.want+"\n"
	}
	require.Equal(t, want, cluster.Output(t, cluster.Java(t, "RpcPeer", args...)))
	for _, s := range scenarios {
		require.Equal(t, s.want == "ok" && !s.hidden, relays[s.name].Saw(rpcMarker), s.name)
	}
}
