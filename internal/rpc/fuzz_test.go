package rpc

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/sasl"
)

// In a bubble a hang is a deadlock, which fails the test at once.

func FuzzClient(f *testing.F) {
	saslReply := func(m saslMessage) []byte { return appendFrame(nil, saslReplyHeader().append(nil), m.append(nil)) }
	answer := appendFrame(nil, replyHeader{id: 1}.append(nil), []byte("body"))
	fatal := appendFrame(nil, replyHeader{requestHeader{id: idNone}, statusFatal, codeUnauthorized, "a.B", "x\n\tat y\nCaused by: c.D: z"}.append(nil))
	digest := offer{methodToken, sasl.Digest, []byte{}, []byte("default"), sasl.NewDigestServer(allLevels).Challenge()}
	f.Add(slices.Concat(saslReply(saslMessage{state: saslSuccess}), answer), false)
	f.Add(slices.Concat(saslReply(saslMessage{state: saslNegotiate, offers: []offer{digest}}), saslReply(saslMessage{token: []byte("rspauth=0")})), false)
	f.Add(answer, true)
	f.Add(fatal, true)
	f.Fuzz(func(t *testing.T, sent []byte, protected bool) {
		inWorld(t, func(w *world) {
			w.script("a", func(c *serverConn) {
				if !protected {
					_, _ = c.socket.Write(sent)
				} else if b := (&buffer{slices.Clone(sent)}); c.handshake() == nil && c.wrapper.wrap(b) == nil {
					_, _ = c.socket.Write(b.data)
				}
				silent(c)
			})
			start := time.Now()
			err := w.once(w.client(Config{
				Auth: as(Credentials{Token: tokenNamed("id1"), User: "u"}), Protection: allLevels[1:], CallTimeout: time.Second,
			}))
			_, typed := errors.AsType[*Error](err)
			require.True(w, err == nil || typed)
			require.Less(w, time.Since(start), time.Minute)
		})
	})
}

func FuzzServer(f *testing.F) {
	negotiate := request(preamble(authSASL), idSASL, saslMessage{state: saslNegotiate}.append(nil))
	token := offer{methodToken, sasl.Digest, []byte{}, []byte("default"), nil}
	f.Add(request(request(simpleOpening(), idPing), 0, echoHeader(), []byte("body")))
	f.Add(request(negotiate, idSASL, saslMessage{saslInitiate, []byte(`username="aWQ=",realm="default"`), []offer{token}}.append(nil)))
	f.Fuzz(func(t *testing.T, sent []byte) {
		inWorld(t, func(w *world) {
			w.serve("a", echo, func(cfg *ServerConfig) { cfg.Simple = true })
			socket, err := w.dial(w.Context(), "tcp", "a")
			require.NoError(w, err)
			_, _ = socket.Write(sent)
			require.NoError(w, socket.SetReadDeadline(time.Now().Add(time.Second)))
			in := frameReader{src: socket, limit: defaultMaxMessage}
			for f, err := in.next(); err == nil; f, err = in.next() {
				_, _, err := cutReplyHeader(f.data)
				require.NoError(w, err)
			}
			w.requireEcho(w.client(Config{}))
		})
	})
}

// FuzzFrames checks that the frames read do not depend on how the stream was cut up.
func FuzzFrames(f *testing.F) {
	f.Add(append(appendFrame(nil, []byte("small")), 0, 0, smallFrame>>8, 0), appendFrame(nil, nil), uint16(smallFrame), uint8(6))
	f.Fuzz(func(t *testing.T, head, tail []byte, filler uint16, piece uint8) {
		stream := slices.Concat(head, pattern(int(filler)%(3*smallFrame)), tail)
		all := func(src io.Reader, unwrap func([]byte) ([]byte, error)) (frames []string) {
			in := frameReader{src: src, limit: 1 << 16, unwrap: unwrap}
			for f, err := in.next(); err == nil; f, err = in.next() {
				frames = append(frames, string(f.data))
				f.free()
			}
			return frames
		}
		var pieces []byte
		for p := range slices.Chunk(stream, 1+int(piece)*int(piece)) {
			pieces = appendFrame(pieces, p)
		}
		want := all(bytes.NewReader(stream), nil)
		require.Equal(t, want, all(iotest.DataErrReader(iotest.OneByteReader(bytes.NewReader(stream))), nil))
		require.Equal(t, want, all(bytes.NewReader(pieces), lastDelimited))
	})
}

func FuzzSASLMessage(f *testing.F) {
	f.Add(saslMessage{saslNegotiate, []byte{}, []offer{kerberosOffer, {method: methodSimple, protocol: []byte{}}}}.append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := parseSASL(appendFrame(nil, data)[lengthSize:])
		if err != nil {
			return
		}
		again, err := parseSASL(appendFrame(nil, m.append(nil))[lengthSize:])
		require.NoError(t, err)
		require.Equal(t, m, again)
	})
}
