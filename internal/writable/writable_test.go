package writable_test

import (
	"encoding/hex"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/writable"
	"github.com/spindle-yarn/spindle/records"
)

func TestIntegers(t *testing.T) {
	for v, want := range map[int64]string{
		0: "00", 127: "7f", -112: "90", 128: "8f80", 300: "8e012c", -113: "8770",
		math.MaxInt64: "887fffffffffffffff", math.MinInt64: "807fffffffffffffff",
	} {
		encoded := writable.AppendInt(nil, v)
		require.Equal(t, want, hex.EncodeToString(encoded))
		require.Equal(t, v, writable.NewReader(encoded).Int())

		cut := writable.NewReader(encoded[:len(encoded)-1])
		require.Zero(t, cut.Int())
		require.ErrorContains(t, cut.Err(), "truncated")
	}
}

func TestHostileLengths(t *testing.T) {
	for _, n := range []int64{-1, 4, math.MaxInt64} {
		r := writable.NewReader(append(writable.AppendInt(nil, n), "abc"...))
		require.Empty(t, r.Bytes())
		require.Error(t, r.Err())
	}
}

func FuzzTokenString(f *testing.F) {
	f.Add(writable.EncodeToken(records.Token{Kind: "k", Service: "s", Identifier: []byte{0xff}, Password: records.NewSecret([]byte{0xfe})}))
	f.Fuzz(func(t *testing.T, s string) {
		if token, err := writable.DecodeToken(s); err == nil {
			again, err := writable.DecodeToken(writable.EncodeToken(token))
			require.NoError(t, err)
			require.Equal(t, token, again)
		}
	})
}
