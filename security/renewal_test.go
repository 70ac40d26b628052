package security_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/kerberos/kdctest"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

const day, week = 24 * time.Hour, 7 * 24 * time.Hour

// issuer keeps Hadoop's default policy: a token lasts a day from each renewal
// and a week at most.
type issuer struct {
	clockAhead time.Duration

	mu       sync.Mutex
	down     bool
	calls    int
	expiries map[string]time.Time
}

func (i *issuer) locked(f func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	f()
}

func (i *issuer) now() time.Time { return time.Now().Add(i.clockAhead) }

func (i *issuer) accepts(t records.Token) (ok bool) {
	i.locked(func() { ok = i.now().Before(i.expiries[string(t.Identifier)]) })
	return ok
}

func (i *issuer) call(f func() error) (err error) {
	i.locked(func() {
		if i.calls++; i.down {
			err = errors.New("connection refused")
		} else {
			err = f()
		}
	})
	return err
}

func (i *issuer) GetToken(_ context.Context, renewer string) (records.Token, error) {
	t := hdfsToken(renewer, i.now(), week)
	return t, i.call(func() error {
		i.expiries[string(t.Identifier)] = i.now().Add(day)
		return nil
	})
}

func (i *issuer) RenewToken(_ context.Context, t records.Token) (expiry time.Time, err error) {
	err = i.call(func() error {
		d, err := security.ParseDelegation(t)
		if err != nil || !i.now().Before(i.expiries[string(t.Identifier)]) {
			return &records.RemoteError{Class: "SecretManager$InvalidToken"}
		}
		expiry = i.now().Add(min(day, d.Expires.Sub(i.now())))
		i.expiries[string(t.Identifier)] = expiry
		return nil
	})
	return expiry, err
}

func (i *issuer) CancelToken(_ context.Context, t records.Token) error {
	return i.call(func() error {
		delete(i.expiries, string(t.Identifier))
		return nil
	})
}

// startRenewal starts with a dead token, as a late attempt does, and returns
// a function that gives the token that a container launched now would get.
func startRenewal(t *testing.T, i *issuer) (*security.Renewal, func() records.Token) {
	t.Helper()
	kdc := kdctest.New(t)
	id, err := security.KerberosIdentity(security.KerberosConfig{Keytab: kdc.Keytab("alice"), Krb5Conf: kdc.Krb5Conf})
	require.NoError(t, err)
	i.expiries = map[string]time.Time{}
	c := holding(hdfsToken("alice", time.Now().Add(-2*week), week))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r, err := security.StartRenewal(ctx, security.RenewalConfig{Credentials: c, Identity: id, Issuers: []security.TokenIssuer{i}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, r.Close()) })
	return r, func() records.Token {
		var launched security.Credentials
		require.NoError(t, launched.UnmarshalBinary([]byte(c.MarshalForContainers().Reveal())))
		require.Len(t, launched.Tokens(), 1)
		return launched.Tokens()["ha-hdfs:main"]
	}
}

func TestTokensAreReplacedAtThreeQuartersOfTheirLife(t *testing.T) {
	for _, ahead := range []time.Duration{0, 9 * time.Hour, -9 * time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			i := &issuer{clockAhead: ahead}
			r, launch := startRenewal(t, i)
			first := launch()
			require.True(t, i.accepts(first), "the dead token must be replaced before the start returns")

			time.Sleep(week*3/4 - time.Minute)
			require.Equal(t, first, launch())
			time.Sleep(2 * time.Minute)
			require.NotEqual(t, first, launch())
			time.Sleep(week/4 - 2*time.Minute)
			require.True(t, i.accepts(first), "running containers still hold the first token")

			for range 365 * 24 {
				time.Sleep(time.Hour)
				require.True(t, i.accepts(launch()))
			}
			require.NoError(t, r.Err())
			i.locked(func() { require.Less(t, i.calls, 2*365) })

			require.NoError(t, r.Close())
			require.True(t, i.accepts(launch()))
		})
	}
}

func TestRenewalOutlastsAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := new(issuer)
		r, launch := startRenewal(t, i)
		time.Sleep(time.Hour)
		i.locked(func() { i.down = true })
		time.Sleep(2 * day)
		require.False(t, i.accepts(launch()))
		require.ErrorContains(t, r.Err(), "connection refused")

		i.locked(func() { i.down = false })
		time.Sleep(6 * time.Minute)
		require.True(t, i.accepts(launch()))
		require.NoError(t, r.Err())
	})
}

func TestCancelledTokenIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := new(issuer)
		r, launch := startRenewal(t, i)
		time.Sleep(time.Hour)
		require.NoError(t, i.CancelToken(t.Context(), launch()))
		time.Sleep(day * 3 / 4)
		require.True(t, i.accepts(launch()))
		require.NoError(t, r.Err())
	})
}

func TestRenewalNeedsKerberos(t *testing.T) {
	c := new(security.Credentials)
	_, err := security.StartRenewal(t.Context(), security.RenewalConfig{Credentials: c, Identity: security.TokenIdentity(c)})
	require.ErrorContains(t, err, "submit with a keytab")
}
