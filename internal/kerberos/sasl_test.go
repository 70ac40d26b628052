package kerberos

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/jcmturner/gokrb5/v8/types"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/kerberos/kdctest"
	"github.com/spindle-yarn/spindle/internal/sasl"
)

// A rig makes contexts between alice and the RM.
type rig struct {
	kdc   *kdctest.KDC
	login *Login
}

func newRig(t testing.TB) rig {
	kdc := kdctest.New(t, "alice", rm.Name)
	return rig{kdc, newLogin(t, kdc, Options{Keytab: kdc.Keytab("alice")})}
}

func (r rig) begin(t testing.TB, wanted ...sasl.Protection) (sasl.Mechanism, *kdctest.Acceptor) {
	t.Helper()
	m, err := r.login.GSSAPI(t.Context(), rm, wanted)
	require.NoError(t, err)
	token, _, err := m.Step(nil)
	require.NoError(t, err)
	a, err := r.kdc.Accept(token)
	require.NoError(t, err)
	return m, a
}

// finish offers levels and returns the client's choice.
func finish(t testing.TB, m sasl.Mechanism, a *kdctest.Acceptor, levels sasl.Protection) (sasl.Protection, error) {
	t.Helper()
	empty, done, err := m.Step(a.Proof())
	require.NoError(t, err)
	require.Empty(t, empty)
	require.False(t, done)
	token, done, err := m.Step(a.Wrap([]byte{byte(levels), 1, 0, 0}, false))
	if err != nil {
		return 0, err
	}
	require.True(t, done)
	answer, _, err := a.Unwrap(token)
	require.NoError(t, err)
	return sasl.Protection(answer[0]), nil
}

func (r rig) connect(t testing.TB, level sasl.Protection) (sasl.Layer, *kdctest.Acceptor) {
	t.Helper()
	m, a := r.begin(t, level)
	_, err := finish(t, m, a, level)
	require.NoError(t, err)
	return m.Layer(), a
}

func TestTheConfiguredLevelIsChosen(t *testing.T) {
	r := newRig(t)
	for _, level := range []sasl.Protection{sasl.Authentication, sasl.Privacy} {
		m, a := r.begin(t, sasl.Integrity, level)
		chosen, err := finish(t, m, a, sasl.Authentication|sasl.Privacy)
		require.NoError(t, err)
		require.Equal(t, level, chosen)
		require.Equal(t, level == sasl.Authentication, m.Layer() == nil)
	}
	m, a := r.begin(t, sasl.Privacy)
	_, err := finish(t, m, a, sasl.Authentication)
	require.ErrorContains(t, err, "privacy")
	require.ErrorContains(t, err, "authentication")
}

func TestMessagesRoundTrip(t *testing.T) {
	r := newRig(t)
	for keyType, keySize := range map[int32]int{0: 0, 17: 16, 18: 32, 19: 16, 20: 32} {
		for _, level := range []sasl.Protection{sasl.Integrity, sasl.Privacy} {
			t.Run(fmt.Sprint("subkey type ", keyType, " ", level), func(t *testing.T) {
				m, a := r.begin(t, level)
				if keyType != 0 {
					a.UseSubkey(types.EncryptionKey{KeyType: keyType, KeyValue: bytes.Repeat([]byte{7}, keySize)})
				}
				_, err := finish(t, m, a, level)
				require.NoError(t, err)
				layer, seal := m.Layer(), level == sasl.Privacy
				for i, size := range []int{8, 15, 16, 17, 32, 1000, layer.MaxPlain()} {
					data := bytes.Repeat([]byte("marker!!"), size/8+1)[:size]
					token, err := layer.Wrap([]byte("kept"), data)
					require.NoError(t, err)
					require.LessOrEqual(t, len(token)-4, 1<<16)
					require.Equal(t, !seal, bytes.Contains(token, []byte("marker!!")))
					got, sealed, err := a.Unwrap(token[4:])
					require.NoError(t, err)
					require.Equal(t, seal, sealed)
					require.Equal(t, data, got)

					a.Rotation, a.Filler = 28*i, i
					got, err = layer.Unwrap(a.Wrap(data, seal))
					require.NoError(t, err)
					require.Equal(t, data, got)
				}
			})
		}
	}
}

func TestAlteredMessagesAreRefused(t *testing.T) {
	r := newRig(t)
	for _, level := range []sasl.Protection{sasl.Integrity, sasl.Privacy} {
		layer, a := r.connect(t, level)
		first, second := a.Wrap([]byte("first"), level == sasl.Privacy), a.Wrap([]byte("second"), level == sasl.Privacy)
		for i := range first {
			altered := bytes.Clone(first)
			altered[i] ^= 1
			_, err := layer.Unwrap(altered)
			require.Error(t, err, "byte %d", i)
			_, err = layer.Unwrap(first[:i])
			require.Error(t, err, "cut at %d", i)
		}
		reflected, err := layer.Wrap(nil, []byte("ours"))
		require.NoError(t, err)
		_, err = layer.Unwrap(reflected)
		require.ErrorIs(t, err, errAltered)
		_, err = layer.Unwrap(second)
		require.ErrorContains(t, err, "replayed, dropped or reordered")
		_, err = layer.Unwrap(first)
		require.NoError(t, err)
		_, err = layer.Unwrap(first)
		require.ErrorContains(t, err, "replayed, dropped or reordered")
	}

	layer, a := r.connect(t, sasl.Privacy)
	_, err := layer.Unwrap(a.Wrap([]byte("signed only"), false))
	require.ErrorContains(t, err, "in the clear")
}

func TestServerMustProveItself(t *testing.T) {
	r := newRig(t)
	_, earlier := r.begin(t, sasl.Authentication)
	_, otherKey := newRig(t).begin(t, sasl.Authentication)
	for _, proof := range [][]byte{nil, earlier.Proof(), otherKey.Proof()} {
		m, a := r.begin(t, sasl.Authentication)
		_, _, err := m.Step(proof)
		require.ErrorContains(t, err, "did not prove that it is rm/host@TEST")
		_, done, err := m.Step(a.Wrap([]byte{1, 0, 0, 0}, false))
		require.Error(t, err)
		require.False(t, done)
	}
}

func FuzzServerTokens(f *testing.F) {
	r := newRig(f)
	h, err := r.login.initiate(f.Context(), rm)
	require.NoError(f, err)
	s, err := newSession(h.subkey, false, 0, 0)
	require.NoError(f, err)
	// The seeds are from other contexts, so nothing made of them may pass.
	_, a := r.begin(f, sasl.Privacy)
	token, _, err := r.login.SPNEGO(f.Context(), rm)
	require.NoError(f, err)
	_, reply, err := r.kdc.AcceptSPNEGO(token)
	require.NoError(f, err)
	for _, seed := range [][]byte{a.Proof(), reply, a.Wrap([]byte("x"), true), a.Wrap([]byte("x"), false)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, token []byte) {
		_, err := h.complete(token)
		require.Error(t, err)
		require.Error(t, h.verifySPNEGO(token))
		_, _, err = s.unwrap(token)
		require.Error(t, err)
	})
}

func BenchmarkSeal(b *testing.B) {
	layer, _ := newRig(b).connect(b, sasl.Privacy)
	for _, size := range []int{200, 60_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			data, token := make([]byte, size), []byte(nil)
			b.SetBytes(int64(size))
			for b.Loop() {
				token, _ = layer.Wrap(token[:0], data)
			}
		})
	}
}
