package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/sasl"
	"github.com/spindle-yarn/spindle/records"
)

// threeSteps is a login whose mechanism has the shape of GSSAPI's.
type threeSteps struct {
	server sasl.Server
	heard  []string
}

func (*threeSteps) Principal() string { return "alice/host@REALM" }
func (*threeSteps) Layer() sasl.Layer { return nil }

func (k *threeSteps) Start(_ context.Context, server sasl.Server) (sasl.Mechanism, error) {
	k.server = server
	return k, nil
}

func (k *threeSteps) Step(challenge []byte) ([]byte, bool, error) {
	k.heard = append(k.heard, string(challenge))
	return [][]byte{[]byte("ticket"), nil, []byte("choice")}[len(k.heard)-1], len(k.heard) == 3, nil
}

func whoami(_ context.Context, call *Incoming) ([]byte, error) {
	return fmt.Appendf(nil, "%s|%s|%s", call.Token, call.User, call.RealUser), nil
}

func TestChoiceOfMethod(t *testing.T) {
	token := tokenNamed("id1")
	const tokens, simple = 1, 2
	for name, test := range map[string]struct {
		offered   int
		creds     Credentials
		cfg       Config
		want, err string
	}{
		"token first":          {offered: tokens | simple, creds: Credentials{Token: token, User: "u"}, want: "id1||"},
		"simple on offer":      {offered: tokens | simple, creds: Credentials{User: "u"}, want: "|u|"},
		"simple alone":         {offered: simple, creds: Credentials{Token: token, User: "u"}, want: "|u|"},
		"proxy user":           {offered: tokens | simple, creds: Credentials{Token: token, User: "u", ProxyUser: "p"}, want: "|p|u"},
		"proxy with token":     {offered: tokens, creds: Credentials{Token: token, ProxyUser: "p"}, err: "cannot act for a proxy user"},
		"no token":             {offered: tokens, creds: Credentials{User: "u"}, err: "the server accepts TOKEN (DIGEST-MD5), and this client has only a user name"},
		"token is not simple":  {offered: simple, creds: Credentials{Token: token}, err: "the server accepts SIMPLE"},
		"secure":               {offered: simple, creds: Credentials{Token: token, User: "u"}, cfg: Config{Secure: true}, err: "fallback-to-simple-auth-allowed"},
		"secure, simple offer": {offered: tokens | simple, creds: Credentials{User: "u"}, cfg: Config{Secure: true}, err: "fallback-to-simple-auth-allowed"},
		"kerberos":             {offered: simple, creds: Credentials{Kerberos: &threeSteps{}, User: "u"}, err: "fallback-to-simple-auth-allowed"},
		"fallback":             {offered: simple, creds: Credentials{Kerberos: &threeSteps{}}, cfg: Config{Secure: true, FallbackToSimple: true}, want: "|alice/host@REALM|"},
		"wrong password":       {offered: tokens | simple, creds: Credentials{Token: &Token{token.Identifier, nil}, User: "u"}, err: "SaslException"},
		"no common protection": {offered: tokens | simple, creds: Credentials{Token: token, User: "u"}, cfg: Config{Protection: allLevels[2:]}, err: "is privacy here and authentication,integrity at the server"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.serve("a", whoami, func(cfg *ServerConfig) {
					cfg.Simple, cfg.Protection = test.offered&simple != 0, allLevels[:2]
					if test.offered&tokens == 0 {
						cfg.Password = nil
					}
				})
				test.cfg.Auth, test.cfg.Retry.MaxWait = as(test.creds), -1
				reply, err := w.client(test.cfg).Call(w.Context(), "m", nil)
				if test.err == "" {
					require.NoError(w, err)
					require.Equal(w, test.want, string(reply))
					return
				}
				require.ErrorContains(w, err, test.err)
				require.ErrorIs(w, err, records.ErrAuthentication)
				require.False(w, MayHaveRun(err))
			})
		})
	}
}

func TestAnUnknownTokenIsFinal(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve("rm2", echo)
		cfg := pair(-1)
		cfg.Auth = as(Credentials{Token: tokenNamed("stranger")})
		err := w.once(w.client(cfg))
		require.ErrorIs(w, err, records.ErrInvalidToken)
		e, _ := errors.AsType[*Error](err)
		require.True(w, e.Handshake)
		require.NotContains(w, fmt.Sprintf("%v %+v %#v", *tokenNamed("x"), tokenNamed("x"), *tokenNamed("x")), "112", "a byte of the password")
	})
}

// offering is a peer that makes one offer, and answers the client's messages with those given.
func offering(o offer, answers []saslMessage, then func(c *serverConn, heard []saslMessage)) func(*serverConn) {
	return func(c *serverConn) {
		_, _ = io.ReadFull(c.socket, make([]byte, 7))
		var heard []saslMessage
		for _, answer := range append([]saslMessage{{state: saslNegotiate, offers: []offer{o}}}, answers...) {
			rest, err := c.next()
			if err != nil {
				return
			}
			m, _ := parseSASL(rest)
			heard = append(heard, m)
			c.reply(saslReplyHeader(), answer.append(nil))
		}
		then(c, heard[1:])
	}
}

var kerberosOffer = offer{methodKerberos, "GSSAPI", []byte("rm"), []byte("host@REALM"), nil}

func TestKerberosExchangeAndContextUser(t *testing.T) {
	for proxy, want := range map[string]string{"": "alice/host@REALM", "bob": "bob"} {
		inWorld(t, func(w *world) {
			answers := []saslMessage{{state: saslChallenge, token: []byte("one")}, {state: saslChallenge, token: []byte("two")}, {state: saslSuccess}}
			w.script("a", offering(kerberosOffer, answers, func(c *serverConn, heard []saslMessage) {
				assert.Equal(w, []saslMessage{
					{saslInitiate, []byte("ticket"), []offer{kerberosOffer}}, {saslResponse, []byte{}, nil}, {saslResponse, []byte("choice"), nil},
				}, heard)
				rest, _ := c.next()
				context, _ := parseConnectionContext(rest)
				assert.Equal(w, connectionContext{user: want, protocol: ProtocolScheduler}, context)
				_, _ = c.next()
				c.reply(replyHeader{requestHeader: c.last}, nil)
			}))
			login := &threeSteps{}
			require.NoError(w, w.once(w.client(Config{Auth: as(Credentials{Kerberos: login, User: "alice", ProxyUser: proxy})})))
			require.Equal(w, []string{"", "one", "two"}, login.heard)
			require.Equal(w, "rm/host@REALM", login.server.Protocol+"/"+login.server.ServerID)
		})
	}
}

func TestAServerThatDoesNotProveItselfIsSentNothing(t *testing.T) {
	digest := offer{methodToken, sasl.Digest, []byte{}, []byte("default"), sasl.NewDigestServer(nil).Challenge()}
	for name, test := range map[string]struct {
		offer  offer
		answer saslMessage
		want   string
	}{
		"no rspauth":        {digest, saslMessage{state: saslSuccess}, "without proving"},
		"wrong rspauth":     {digest, saslMessage{state: saslSuccess, token: []byte("rspauth=00")}, "wrong rspauth"},
		"offers again":      {digest, saslMessage{state: saslNegotiate, offers: []offer{{method: methodSimple}}}, "without proving"},
		"early success":     {kerberosOffer, saslMessage{state: saslSuccess, token: []byte("one")}, "without proving"},
		"unknown mechanism": {offer{method: methodToken, mechanism: "SCRAM-SHA-256"}, saslMessage{}, "TOKEN (SCRAM-SHA-256)"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.script("a", offering(test.offer, []saslMessage{test.answer}, func(c *serverConn, _ []saslMessage) {
					_, err := c.next()
					assert.Error(w, err)
				}))
				err := w.once(w.client(Config{Auth: as(Credentials{Token: tokenNamed("id1"), Kerberos: &threeSteps{}})}))
				require.ErrorIs(w, err, ErrAuthentication)
				require.ErrorContains(w, err, test.want)
			})
		})
	}
}

func TestUnprotectedRepliesAreRefused(t *testing.T) {
	inWorld(t, func(w *world) {
		w.script("a", afterCall(func(c *serverConn) {
			c.wrapper = nil
			c.reply(replyHeader{requestHeader: c.last}, nil)
		}))
		err := w.once(w.client(Config{Protection: allLevels[1:]}))
		require.ErrorIs(w, err, errUnwrapped)
		require.True(w, MayHaveRun(err))
	})
}
