package identity

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/kerberos"
	"github.com/spindle-yarn/spindle/internal/kerberos/kdctest"
	"github.com/spindle-yarn/spindle/internal/sasl"
)

func TestServerPrincipalIsChecked(t *testing.T) {
	kdc := kdctest.New(t)
	login, err := kerberos.NewLogin(kerberos.Options{Keytab: kdc.Keytab("alice"), Krb5Conf: kdc.Krb5Conf})
	require.NoError(t, err)
	loopback := CanonicalNames(t.Context(), "127.0.0.1")
	require.NotEmpty(t, loopback)
	for _, test := range []struct{ principal, pattern, dialled, service, host, want string }{
		{"rm/_HOST@FAR", "", "RM1.Example.com:8032", "rm", "rm1.example.com", "^rm/rm1.example.com@FAR$"},
		{"rm/_HOST@TEST", "", "127.0.0.1:8032", "rm", loopback[0], "^rm/" + loopback[0] + "@TEST$"},
		{"rm/fixed@TEST", "", "rm1:8032", "rm", "fixed", "^rm/fixed@TEST$"},
		{"rm/_HOST@TEST", "", "127.0.0.1:8032", "rm", "elsewhere", "is rm/elsewhere, but yarn.resourcemanager.principal expects rm/" + loopback[0]},
		{"rm/fixed@TEST", "", "rm1:8032", "nm", "fixed", "is nm/fixed, but .* expects rm/fixed@TEST"},
		{"", "", "rm1:8032", "rm", "rm1", "principal is not set"},
		{"rm/fixed@TEST", "*", "rm1:8032", "any", "thing", "^any/thing@TEST$"},
		{"", "{rm,yarn}/rm[0-9].?x@TEST", "vip:8032", "yarn", "rm2.ex", "^yarn/rm2.ex@TEST$"},
		{"", "rm/rm[!2].ex@*", "vip:8032", "rm", "rm2.ex", "does not match"},
		{"", "rm/a.b@*", "vip:8032", "rm", "axb", "does not match"},
		{"", "rm/{a", "vip:8032", "rm", "a", "not a valid pattern"},
	} {
		l := rpcLogin{login, conf.New(map[string]string{keyRMPrincipal: test.principal, keyRMPrincipal + patternSuffix: test.pattern}), keyRMPrincipal}
		principal, err := l.checkServer(t.Context(), sasl.Server{Address: test.dialled, Protocol: test.service, ServerID: test.host})
		got := principal.String()
		if err != nil {
			got = err.Error()
		}
		require.Regexp(t, test.want, got)
	}
}

func TestRenewerNamesARealRMUnderHA(t *testing.T) {
	renewer, err := Renewer(t.Context(), conf.New(map[string]string{
		keyRMPrincipal:                      "rm/_HOST@EXAMPLE.COM",
		"yarn.resourcemanager.ha.enabled":   "true",
		"yarn.resourcemanager.ha.rm-ids":    "rm1, rm2",
		"yarn.resourcemanager.hostname.rm1": "One.example.com",
		"yarn.resourcemanager.hostname.rm2": "two.example.com",
	}))
	require.NoError(t, err)
	require.Equal(t, "rm/one.example.com@EXAMPLE.COM", renewer)
}

func FuzzPrincipalPattern(f *testing.F) {
	f.Add(`{rm,yarn}/[!a-c]?\*.*@EXAMPLE.COM`)
	f.Add("rm/h\u00f4te@EXAMPLE.COM")
	f.Fuzz(func(t *testing.T, glob string) {
		pattern, err := compileGlob(glob)
		if utf8.ValidString(glob) && !strings.ContainsAny(glob, `*?[{\`) {
			require.NoError(t, err)
			require.True(t, pattern.MatchString(glob))
			require.False(t, pattern.MatchString(glob+"x"))
		}
	})
}
