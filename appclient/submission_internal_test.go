package appclient

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/kerberos/kdctest"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

func TestAKeytabIsShippedOnlyToAClusterWithKerberos(t *testing.T) {
	kdc := kdctest.New(t, "alice")
	id, err := security.KerberosIdentity(security.KerberosConfig{Keytab: kdc.Keytab("alice"), Krb5Conf: kdc.Krb5Conf})
	require.NoError(t, err)
	s := Submission{Launch: records.Launch{Args: []string{"am"}}, ShipKeytab: true}
	client := func(method string, id *security.Identity) *Client {
		return &Client{cfg: Config{Conf: conf.New(map[string]string{"hadoop.security.authentication": method}), Identity: id}}
	}
	for method, shipped := range map[string]int{"kerberos": 1, "simple": 0} {
		p, err := client(method, id).plan(s, false)
		require.NoError(t, err)
		require.Len(t, p.sources, shipped)
		require.Len(t, p.credentials.SecretKeys(), shipped)
	}
	_, err = client("kerberos", security.SimpleIdentity("alice")).plan(s, false)
	require.ErrorContains(t, err, "has no keytab to ship")
}

func TestOnlyTokensThatTheSubmitterHoldsAreSparedCancellation(t *testing.T) {
	token := func(kind, password string) records.Token {
		return records.Token{Kind: kind, Service: "s", Password: records.NewSecret(password)}
	}
	held := new(security.Credentials)
	held.AddToken(token(records.HDFSTokenKind, "the parent's"))
	held.AddToken(token(records.AMRMTokenKind, "stays behind"))
	submitter := security.TokenIdentity(held)
	p := &plan{credentials: held.ForContainers()}
	require.True(t, p.sharesTokens(submitter))
	p.credentials.AddToken(token(records.HDFSTokenKind, "fetched anew"))
	require.False(t, p.sharesTokens(submitter))
}
