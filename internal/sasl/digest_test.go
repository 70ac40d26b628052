package sasl

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var all = []Protection{Authentication, Integrity, Privacy}

func lookup([]byte) ([]byte, error) { return []byte("password"), nil }

func newClient(wanted ...Protection) Mechanism {
	return NewDigestClient([]byte("identifier"), []byte("password"), Server{ServerID: DigestRealm, Protection: wanted})
}

func layers(t testing.TB, level Protection) (client, server Layer) {
	c, s := newClient(level), NewDigestServer(all)
	response, done, err := c.Step(s.Challenge())
	require.NoError(t, err)
	require.False(t, done)
	session, err := s.Verify(response, lookup)
	require.NoError(t, err)
	require.Equal(t, "identifier", string(session.Identifier))
	require.Equal(t, level, session.Protection)
	_, done, err = c.Step(session.Reply)
	require.NoError(t, err)
	require.True(t, done)
	return c.Layer(), session.Layer
}

func TestTheExampleInRFC2831(t *testing.T) {
	c := &digestClient{user: "chris", uri: "imap/elwood.innosoft.com", cnonce: "OA6MHXh6VqTrRk", password: "secret"}
	response, _, err := c.Step([]byte(`realm="elwood.innosoft.com",nonce="OA6MG9tEQGm2hh",qop="auth",algorithm=md5-sess,charset=utf-8`))
	require.NoError(t, err)
	require.Contains(t, string(response), "response=d388dad90d4bbd760a152321f2143af7")
	_, done, err := c.Step([]byte("rspauth=ea40f60335c427b5527b84dbabcdfffd"))
	require.NoError(t, err)
	require.True(t, done)
	require.Nil(t, c.Layer())
}

func TestChoiceOfProtectionAndCipher(t *testing.T) {
	const start = `nonce="n",algorithm=md5-sess,`
	for _, test := range []struct {
		wanted          []Protection
		challenge, want string
	}{
		{nil, `realm="a",realm="b"`, `realm="a"`},
		{[]Protection{Integrity, Authentication}, `qop="auth, auth-int"`, "qop=auth-int"},
		{all, `qop="auth-conf,auth"`, "qop=auth"},
		{all[2:], `qop="auth-conf",cipher="rc4-40,rc4,des,3des"`, "cipher=3des"},
		{all[2:], `qop="auth-conf",cipher="rc4,des,rc4-56,rc4-40"`, "needs the cipher 3des"},
		{all[2:], `qop="auth,auth-int"`, "is privacy here and authentication,integrity at the server"},
		{nil, `qop="auth-conf"`, "is authentication here and privacy at the server"},
		{nil, `maxbuf=16`, "maxbuf must be a number of at least 48"},
		{nil, `nonce="again"`, "repeated"},
		{nil, `qop="auth`, "malformed value"},
		{nil, strings.Repeat(" ", maxMessage), "the limit is 4096"},
	} {
		response, _, err := newClient(test.wanted...).Step([]byte(start + test.challenge))
		if err != nil {
			response = []byte(err.Error())
		}
		require.Contains(t, string(response)+",", test.want)
	}
}

func TestServerRefusesAlteredResponses(t *testing.T) {
	for _, change := range [][2]string{
		{"qop=auth-conf", "qop=auth"},
		{"qop=auth-conf", "qop=auth-int"},
		{"qop=auth-conf", `qop="auth-int,auth-conf"`},
		{"cipher=3des", "cipher=des"},
		{`"/default"`, `"null/default"`},
		{`realm="default"`, `realm="other"`},
		{`,nonce="`, `,nonce="x`},
		{`cnonce="`, `cnonce="x`},
		{"nc=00000001", "nc=00000002"},
		{"response=", "response=0"},
		{`username="`, `authzid="root",username="`},
		{`username="`, `username="!`},
	} {
		s := NewDigestServer(all[1:])
		response, _, err := newClient(Privacy).Step(s.Challenge())
		require.NoError(t, err)
		_, err = s.Verify([]byte(strings.Replace(string(response), change[0], change[1], 1)), lookup)
		require.Error(t, err, change[1])
	}
}

func TestLayersCarryEveryLengthBothWays(t *testing.T) {
	for _, level := range all[1:] {
		from, to := layers(t, level)
		for n := range 80 {
			plain := bytes.Repeat([]byte("x"), n/2)
			token, err := from.Wrap([]byte("kept"), plain)
			require.NoError(t, err)
			require.Equal(t, "kept", string(token[:4]))
			require.Equal(t, level == Integrity && n >= 16, bytes.Contains(token, []byte("xxxxxxxx")))
			got, err := to.Unwrap(token[4:])
			require.NoError(t, err)
			require.Equal(t, string(plain), string(got))
			from, to = to, from
		}
		token, err := from.Wrap(nil, make([]byte, from.MaxPlain()))
		require.NoError(t, err)
		require.LessOrEqual(t, len(token), defaultMaxBuf)
	}
}

func TestLayersNoticeEveryChange(t *testing.T) {
	for _, level := range all[1:] {
		for i, size := 0, 1; i < size; i++ {
			client, server := layers(t, level)
			token, _ := client.Wrap(nil, []byte("a message"))
			size = len(token)
			token[i] ^= 1
			_, err := server.Unwrap(token)
			require.ErrorIs(t, err, ErrTampered)
		}
		client, server := layers(t, level)
		token, _ := client.Wrap(nil, []byte("a message"))
		_, err := client.Unwrap(slices.Clone(token))
		require.ErrorIs(t, err, ErrTampered, "reflected")
		_, err = server.Unwrap(slices.Clone(token))
		require.NoError(t, err)
		_, err = server.Unwrap(token)
		require.ErrorIs(t, err, ErrTampered, "replayed")
	}
}

func FuzzDigestMessages(f *testing.F) {
	challenge := NewDigestServer(all).Challenge()
	response, _, _ := newClient(Privacy).Step(challenge)
	f.Add(challenge)
	f.Add(response)
	f.Add([]byte(`a = "b\"\\" ,, c=d`))
	f.Fuzz(func(t *testing.T, message []byte) {
		s := NewDigestServer(all)
		if d, err := parseDirectives(message); err == nil {
			s.nonce = d["nonce"]
			for key, value := range d {
				if again, err := parseDirectives([]byte(key + "=" + quote(value))); len(value) < maxMessage/4 && len(key) < maxMessage/4 {
					require.NoError(t, err)
					require.Equal(t, value, again[key])
				}
			}
		}
		_, err := s.Verify(message, func([]byte) ([]byte, error) { return []byte("unguessed"), nil })
		require.Error(t, err)
		c := newClient(Privacy, Authentication)
		for range 2 {
			_, done, _ := c.Step(message)
			require.False(t, done)
		}
	})
}

func FuzzUnwrap(f *testing.F) {
	f.Add(append(make([]byte, 16), 0, 1, 0, 0, 0, 0), uint8(1))
	f.Fuzz(func(t *testing.T, data []byte, which uint8) {
		level := all[1+which%2]
		client, server := layers(t, level)
		_, err := client.Unwrap(slices.Clone(data))
		require.ErrorIs(t, err, ErrTampered)
		token, _ := client.Wrap(nil, data)
		plain, err := server.Unwrap(token)
		require.NoError(t, err)
		require.Equal(t, string(data), string(plain))
	})
}

func BenchmarkWrap(b *testing.B) {
	for _, level := range all[1:] {
		b.Run(level.String(), func(b *testing.B) {
			layer, _ := layers(b, level)
			plain := make([]byte, layer.MaxPlain())
			var token []byte
			b.SetBytes(int64(len(plain)))
			for b.Loop() {
				token, _ = layer.Wrap(token[:0], plain)
			}
		})
	}
}

func TestOnlyKnownDirectivesMayNotBeRepeated(t *testing.T) {
	challenge := string(NewDigestServer(all).Challenge())
	_, _, err := newClient(Privacy).Step([]byte(challenge + `,realm="other",extra=1,extra=2`))
	require.NoError(t, err)
	_, _, err = newClient(Privacy).Step([]byte(challenge + `,nonce="again"`))
	require.ErrorContains(t, err, "repeated")
}
