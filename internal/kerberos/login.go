package kerberos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"sync"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

// maxHops bounds the realms crossed on the way to a service.
const maxHops = 10

// Options says where a Login's credentials and settings are.
type Options struct {
	// Principal may be empty if the keytab has only one, or with a ticket cache.
	Principal string
	// Keytab is a path. With KeytabContents it only names them in errors.
	Keytab         string
	KeytabContents records.Secret
	// TicketCache is used without a keytab. Empty means kinit's own.
	TicketCache string
	// Krb5Conf is a list of files. Empty means KRB5_CONFIG or /etc/krb5.conf.
	Krb5Conf string
	// Dial reaches the KDC. Nil means the network.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// A Login gets tickets for one principal. It runs no goroutine: when a ticket
// is wanted and the one it holds is stale, it logs in again with the keytab or
// reads the ticket cache again. It is safe for concurrent use.
type Login struct {
	principal Principal
	config    *config
	keytab    *keytabSource // nil with a ticket cache
	cache     string
	dial      func(ctx context.Context, network, address string) (net.Conn, error)

	turn     chan struct{}       // held while talking to KDCs
	answered map[string]endpoint // by realm; guarded by turn

	mu      sync.Mutex
	tickets map[Principal]ticket
}

// NewLogin reads and checks the files that o names. It does not ask the KDC.
func NewLogin(o Options) (*Login, error) {
	c, err := loadConfig(o.Krb5Conf)
	if err != nil {
		return nil, err
	}
	var wanted Principal
	if o.Principal != "" {
		if wanted, err = ParsePrincipal(o.Principal); err != nil {
			return nil, err
		}
	}
	l := &Login{config: c, dial: o.Dial, turn: make(chan struct{}, 1), answered: map[string]endpoint{}, tickets: map[Principal]ticket{}}
	if l.dial == nil {
		l.dial = new(net.Dialer).DialContext
	}
	switch {
	case o.Keytab != "" && o.TicketCache != "":
		return nil, errors.New("both a keytab and a ticket cache are given: choose one")
	case o.Keytab != "":
		l.keytab = &keytabSource{o.Keytab, o.KeytabContents}
		l.principal, err = l.keytab.choose(wanted, c.libdefault("default_realm"))
	default:
		l.cache = cacheName(o.TicketCache, c)
		l.principal, _, err = readCache(l.cache)
		if wanted.Realm = cmp.Or(wanted.Realm, l.principal.Realm); err == nil && wanted.Name != "" && wanted != l.principal {
			err = l.wrongOwner(l.principal, wanted)
		}
	}
	if err != nil {
		return nil, err
	}
	return l, nil
}

func (l *Login) wrongOwner(owner, wanted Principal) error {
	return fmt.Errorf("%w: cache %s belongs to %s: run kinit %s, or use a keytab", ErrNoTicket, l.cache, owner, wanted)
}

// Principal returns who is logged in, with the realm.
func (l *Login) Principal() Principal { return l.principal }

// HasKeytab reports whether l can log in again by itself.
func (l *Login) HasKeytab() bool { return l.keytab != nil }

// RealmOf returns the realm in which a service on host is looked for.
func (l *Login) RealmOf(host string) string {
	return cmp.Or(l.config.realmOf(host), l.config.libdefault("default_realm"), l.principal.Realm)
}

// serviceTicket returns a ticket to server, from memory while it is fresh.
func (l *Login) serviceTicket(ctx context.Context, server Principal) (ticket, error) {
	if t := l.held(server); time.Now().Before(t.stale) {
		return t, nil
	}
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return ticket{}, ctx.Err()
	}
	return l.refresh(server, func() (ticket, error) {
		granting, err := l.grantingTicket(ctx)
		if err != nil {
			return ticket{}, err
		}
		t, err := l.travel(ctx, granting, server)
		if err != nil {
			return ticket{}, fmt.Errorf("get a Kerberos ticket to %s for %s: %w", server, l.principal, err)
		}
		return t, nil
	})
}

func (l *Login) held(server Principal) ticket {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tickets[server]
}

// refresh returns the ticket held for server, replaced by get's if it is
// stale. If get fails, a stale ticket serves until it expires.
func (l *Login) refresh(server Principal, get func() (ticket, error)) (ticket, error) {
	old := l.held(server)
	if time.Now().Before(old.stale) {
		return old, nil
	}
	t, err := get()
	now := time.Now()
	if err != nil {
		if now.Before(old.end) {
			return old, nil
		}
		return ticket{}, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !old.end.IsZero() && now.After(old.end) {
		maps.DeleteFunc(l.tickets, func(_ Principal, t ticket) bool { return now.After(t.end) })
	}
	l.tickets[server] = t
	return t, nil
}

// grantingTicket returns the ticket-granting ticket of the principal's realm.
func (l *Login) grantingTicket(ctx context.Context) (ticket, error) {
	if l.keytab == nil {
		owner, t, err := readCache(l.cache)
		if err == nil && owner != l.principal {
			err = l.wrongOwner(owner, l.principal)
		}
		return t, err
	}
	return l.refresh(ticketGranting(l.principal.Realm, l.principal.Realm), func() (ticket, error) {
		t, err := l.logIn(ctx)
		if err != nil {
			return ticket{}, fmt.Errorf("log in as %s with keytab %s: %w", l.principal, l.keytab.name, err)
		}
		return t, nil
	})
}

// travel goes from the principal's realm to server's, by the path that the
// KDCs give, and gets the ticket there. A server with no realm is looked for
// where krb5.conf says, and then where the KDC refers.
func (l *Login) travel(ctx context.Context, granting ticket, server Principal) (ticket, error) {
	referrals := server.Realm == ""
	if referrals {
		server.Realm = l.RealmOf(server.Host())
	}
	at := l.principal.Realm
	for range maxHops {
		next := server
		if at != server.Realm {
			next = ticketGranting(at, server.Realm)
		}
		t, err := l.grant(ctx, granting, next, referrals && next == server)
		if err != nil || t.server.Primary() != "krbtgt" {
			return t, err
		}
		granting, at = t, t.server.Host()
		if referrals && next == server {
			server.Realm = at
		}
	}
	return ticket{}, fmt.Errorf("the path to realm %s is longer than %d hops", server.Realm, maxHops)
}
