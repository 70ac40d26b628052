package records_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/records"
)

func TestSecretsNeverPrint(t *testing.T) {
	secret := records.NewSecret("zzzzzz")
	token := records.Token{Kind: "kind", Identifier: []byte("id"), Password: secret}
	type hidden struct {
		secret records.Secret
		token  *records.Token
	}
	var out bytes.Buffer
	for _, value := range []any{
		secret, &secret, token, &token, hidden{secret, &token}, &hidden{secret, &token},
		records.Container{Token: token}, records.Launch{Secrets: map[string]records.Secret{"k": secret}},
	} {
		for _, verb := range "vTtbcdoOqxXUeEfFgGspw" {
			for _, flag := range []string{"", "+", "#"} {
				fmt.Fprintf(&out, "%"+flag+string(verb)+"\n", value)
			}
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("m", "value", value)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("m", "value", value)
	}
	require.Contains(t, out.String(), "[redacted]")
	for _, form := range []string{"zzz", "122 122", "7a7a7a7a", "7A7A7A7A", "0x7a, 0x7a", "enp6"} {
		require.NotContains(t, out.String(), form)
	}
}

func TestSecretKeepsItsOwnCopy(t *testing.T) {
	b := []byte("abc")
	secret := records.NewSecret(b)
	b[0] = 'x'
	require.Equal(t, "abc", secret.Reveal())
	require.True(t, secret.Equal(records.NewSecret("abc")))
	require.False(t, secret.Equal(records.NewSecret(b)))
	require.True(t, records.NewSecret("").IsZero())
}
