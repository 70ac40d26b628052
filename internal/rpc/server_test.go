package rpc

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/records"
)

func preamble(auth byte) []byte { return []byte{'h', 'r', 'p', 'c', version, 0, auth} }

func request(b []byte, id int32, messages ...[]byte) []byte {
	return appendFrame(b, append([][]byte{requestHeader{id: id}.append(nil)}, messages...)...)
}

func simpleOpening() []byte {
	return request(preamble(authNone), idContext, connectionContext{user: "u"}.append(nil))
}

func echoHeader() []byte { return methodHeader{"echo", ProtocolScheduler, 1}.append(nil) }

func TestServerRefusesBrokenOpenings(t *testing.T) {
	negotiated := func() []byte {
		return request(preamble(authSASL), idSASL, saslMessage{state: saslNegotiate}.append(nil))
	}
	initiate := func(offers ...offer) []byte {
		return request(negotiated(), idSASL, saslMessage{saslInitiate, []byte{}, offers}.append(nil))
	}
	for name, test := range map[string]struct {
		simple bool
		sent   []byte
		class  string
	}{
		"old version":          {true, []byte("hrpc\x08\x00\x00"), classVersion},
		"unknown auth":         {true, preamble(7), classIPC},
		"simple not enabled":   {false, simpleOpening(), classAccess},
		"simple not offered":   {false, initiate(offer{method: methodSimple}), classAccess},
		"no context":           {true, request(preamble(authNone), 0, echoHeader(), nil), classFatal},
		"no user":              {true, request(preamble(authNone), idContext, nil), classAccess},
		"second context":       {true, request(simpleOpening(), idContext, nil), classFatal},
		"context during SASL":  {true, request(negotiated(), idContext, nil), classFatal},
		"no choice":            {true, initiate(), classSASL},
		"empty protocol lost":  {true, initiate(offer{methodToken, "DIGEST-MD5", nil, []byte("default"), nil}), classAccess},
		"challenge kept":       {true, initiate(offer{methodToken, "DIGEST-MD5", []byte{}, []byte("default"), []byte("x")}), classAccess},
		"empty response":       {true, initiate(offer{methodToken, "DIGEST-MD5", []byte{}, []byte("default"), nil}), classSASL},
		"no request":           {true, request(simpleOpening(), 0, echoHeader()), classFatal},
		"no rpcOp in a header": {true, appendFrame(simpleOpening(), []byte{0x08, 2, 0x18, 0, 0x22, 0}, echoHeader(), nil), classFatal},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.serve("a", echo, func(cfg *ServerConfig) { cfg.Simple = test.simple })
				socket, err := w.dial(w.Context(), "tcp", "a")
				require.NoError(w, err)
				_, err = socket.Write(test.sent)
				require.NoError(w, err)
				var last replyHeader
				in := frameReader{src: socket, limit: maxHandshakeFrame}
				for f, err := in.next(); err == nil; f, err = in.next() {
					last, _, _ = cutReplyHeader(f.data)
				}
				require.EqualValues(w, statusFatal, last.status)
				require.Equal(w, test.class, last.class)
			})
		})
	}
}

func TestServerRefusesUnprotectedRequests(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve("a", func(context.Context, *Incoming) ([]byte, error) {
			assert.Fail(w, "the handler ran")
			return nil, nil
		})
		c := w.client(Config{Protection: allLevels[1:]})
		w.requireEcho(c)
		_, err := c.current.socket.Write(request(nil, 7, methodHeader{"m", ProtocolScheduler, 1}.append(nil), nil))
		require.NoError(w, err)
		_, ok := c.current.readReply()
		require.False(w, ok)
		require.EqualError(w, c.current.err, "SaslException: "+errUnwrapped.Error())
	})
}

func TestServerExceptions(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve("a", func(_ context.Context, call *Incoming) ([]byte, error) {
			if len(call.Body) > 0 {
				panic("oops")
			}
			return nil, errors.New("plain")
		})
		c := w.client(Config{})
		require.EqualError(w, w.once(c), "m at a: IOException: plain")
		_, err := c.Call(w.Context(), "m", []byte("x"))
		require.ErrorContains(w, err, "RpcServerException: the handler panicked: oops")
		_, err = c.Call(w.Context(), "Echo", nil)
		require.ErrorIs(w, err, records.ErrUnsupported)
		require.ErrorContains(w, w.once(w.client(Config{Protocol: ProtocolNode})), "RpcNoSuchProtocolException")
	})
}

func TestClosingTheServerEndsHandlersAndFreesItsAddress(t *testing.T) {
	inWorld(t, func(w *world) {
		ended := false
		s := w.serve("a", func(ctx context.Context, _ *Incoming) ([]byte, error) {
			<-ctx.Done()
			ended = true
			return nil, nil
		})
		c, result := w.client(Config{}), make(chan error)
		go func() { result <- w.once(c) }()
		synctest.Wait()
		require.NoError(w, s.Close())
		require.True(w, ended)
		require.ErrorIs(w, <-result, ErrConnectionLost)
		w.serve("a", echo)
		w.requireEcho(c)
	})
}

func TestExceptionText(t *testing.T) {
	const trace = "\tat a.B.c(B.java:1)\nCaused by: a.Mid\n\t... 3 more\nCaused by: a.B$InvalidToken: gone: long ago\n\tat a.B.d(B.java:2)"
	require.Equal(t, &records.RemoteError{
		Class: "a.Top", Message: "first\nsecond", Trace: trace,
		Cause: &records.RemoteError{Class: "a.Mid", Cause: &records.RemoteError{Class: "a.B$InvalidToken", Message: "gone: long ago"}},
	}, remoteError("a.Top", "first\nsecond\n"+trace+"\n"))
	require.Empty(t, remoteError("a.Top", "a.Top\n\tat a.B.c(B.java:1)").Message)
}
