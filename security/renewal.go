package security

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

const (
	minRenewalDelay = time.Second // also the first wait after a failure
	maxRetryDelay   = 5 * time.Minute
	issuerTimeout   = 5 * time.Minute // for one call in the background
)

// RenewalConfig says which tokens to keep fresh.
type RenewalConfig struct {
	// Credentials receives each new token in place of the old. Required.
	Credentials *Credentials
	// Identity is the Kerberos login under which the issuers are called. Required.
	Identity *Identity
	// Issuers are the services whose tokens are needed.
	Issuers []TokenIssuer
	// Logger gets replacements at Info and failures at Warn. Nil means silence.
	Logger *slog.Logger
}

// Renewal keeps delegation tokens fresh until it is closed.
type Renewal struct {
	stop    context.CancelFunc
	keepers []*keeper
	running sync.WaitGroup
}

// StartRenewal gets a token from every issuer before it returns, since those
// that a late attempt was submitted with may be dead. It then replaces each
// token at three quarters of its life, so that containers launched later get
// the new one. It also renews every token it got, replaced or not, until its
// last day: running containers hold them, and the RM renews only those that
// came with the submission. Failures are retried. ctx covers the start only.
func StartRenewal(ctx context.Context, cfg RenewalConfig) (*Renewal, error) {
	switch {
	case cfg.Credentials == nil || cfg.Identity == nil:
		return nil, errors.New("security: start renewal: Credentials and Identity are required")
	case !cfg.Identity.HasKerberos():
		return nil, fmt.Errorf("security: start renewal: %v has no Kerberos login: submit with a keytab", cfg.Identity)
	}
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	// The issuer shortens a principal by its own rules.
	renewer := cmp.Or(cfg.Identity.inner().ProxyUser(), cfg.Identity.inner().Login().Principal().String())
	r := new(Renewal)
	for _, issuer := range cfg.Issuers {
		k := &keeper{issuer: issuer, renewer: renewer, credentials: cfg.Credentials, logger: cfg.Logger}
		if err := k.replace(ctx); err != nil {
			return nil, fmt.Errorf("security: start renewal: %w", err)
		}
		r.keepers = append(r.keepers, k)
	}
	ctx, r.stop = context.WithCancel(context.WithoutCancel(ctx))
	for _, k := range r.keepers {
		r.running.Go(func() { k.run(ctx) })
	}
	return r, nil
}

// Err returns why tokens are overdue for renewal or replacement, or nil while
// all is well. Renewal goes on trying.
func (r *Renewal) Err() error {
	var failures []error
	for _, k := range r.keepers {
		k.mu.Lock()
		failures = append(failures, k.failure)
		k.mu.Unlock()
	}
	return errors.Join(failures...)
}

// Close stops renewal and waits for it. It cancels no token, since NMs need
// them to aggregate logs after the AM has gone. It always returns nil.
func (r *Renewal) Close() error {
	r.stop()
	r.running.Wait()
	return nil
}

// A keeper looks after one issuer's tokens.
type keeper struct {
	issuer      TokenIssuer
	renewer     string
	credentials *Credentials
	logger      *slog.Logger

	current   *lease
	leases    []*lease // still to be renewed
	replaceAt time.Time

	mu      sync.Mutex
	failure error
}

// A lease is a token and its schedule, by this machine's clock.
type lease struct {
	token   records.Token
	skew    time.Duration // our clock less the issuer's
	end     time.Time     // past all renewal
	expiry  time.Time     // unless renewed; zero until the first renewal tells
	renewAt time.Time
}

func threeQuartersTo(end time.Time) time.Time {
	return time.Now().Add(max(time.Until(end)/4*3, minRenewalDelay))
}

func (k *keeper) run(ctx context.Context) {
	for backoff := time.Duration(0); ; {
		next := k.replaceAt
		for _, l := range k.leases {
			if l.renewAt.Before(next) {
				next = l.renewAt
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(time.Until(next), backoff)):
		}
		err := k.doWhatIsDue(ctx)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			backoff = 0
		} else {
			backoff = min(max(2*backoff, minRenewalDelay), maxRetryDelay)
			k.logger.Warn("delegation token renewal failed", "token", k.current.token, "error", err, "retry_in", backoff)
			err = fmt.Errorf("security: keep %v fresh: %w", k.current.token, err)
		}
		k.mu.Lock()
		k.failure = err
		k.mu.Unlock()
	}
}

func (k *keeper) doWhatIsDue(ctx context.Context) error {
	var failures []error
	k.leases = slices.DeleteFunc(k.leases, func(l *lease) bool {
		if time.Now().Before(l.renewAt) {
			return false
		}
		err := k.renew(ctx, l)
		if err == nil {
			return l.end.Sub(l.expiry) < time.Millisecond // no renewal can add to that
		}
		failures = append(failures, err)
		dead := errors.Is(err, records.ErrInvalidToken) || time.Now().After(cmp.Or(l.expiry, l.end))
		if dead && l == k.current {
			k.replaceAt = time.Now()
		}
		return dead
	})
	if !time.Now().Before(k.replaceAt) {
		ctx, cancel := context.WithTimeout(ctx, issuerTimeout)
		defer cancel()
		failures = append(failures, k.replace(ctx))
	}
	return errors.Join(failures...)
}

func (k *keeper) renew(ctx context.Context, l *lease) error {
	ctx, cancel := context.WithTimeout(ctx, issuerTimeout)
	defer cancel()
	expiry, err := k.issuer.RenewToken(ctx, l.token)
	if err != nil {
		return err
	}
	l.expiry = expiry.Add(l.skew)
	l.renewAt = threeQuartersTo(l.expiry)
	return nil
}

// replace puts a new token into the credentials. Its first renewal is due at
// once, because only a renewal tells how long the token lasts without one.
func (k *keeper) replace(ctx context.Context) error {
	t, err := k.issuer.GetToken(ctx, k.renewer)
	if err != nil {
		return err
	}
	d, err := ParseDelegation(t)
	if err != nil {
		return err
	}
	now := time.Now()
	skew := now.Sub(d.Issued)
	k.current = &lease{token: t, skew: skew, end: d.Expires.Add(skew), renewAt: now}
	k.leases = append(k.leases, k.current)
	k.replaceAt = threeQuartersTo(k.current.end)
	k.credentials.AddToken(t)
	k.logger.Info("delegation token fetched", "token", t, "expires", d.Expires, "replace_at", k.replaceAt)
	return nil
}
