package security

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/go-multierror"

	"github.com/spindle-yarn/spindle/internal/identity"
	"github.com/spindle-yarn/spindle/records"
)

// A TokenIssuer is a service that grants delegation tokens to an identity with
// a Kerberos login, such as the RM or HDFS.
type TokenIssuer interface {
	// GetToken returns a new token, with its kind and service, that the named
	// user or principal may renew.
	GetToken(ctx context.Context, renewer string) (records.Token, error)
	// RenewToken extends a token and returns when it must be renewed again.
	RenewToken(ctx context.Context, t records.Token) (expiry time.Time, err error)
	// CancelToken ends a token for everyone who holds it.
	CancelToken(ctx context.Context, t records.Token) error
}

// Delegation is what a delegation token says of itself.
type Delegation struct {
	// Owner is whom the token speaks for, and Renewer who may renew it.
	// RealUser is who fetched it for a proxy user, or else empty.
	Owner, Renewer, RealUser string
	// Expires is the end that no renewal moves, by default a week after Issued.
	// A token that nobody renews ends sooner, by default after a day.
	Issued, Expires time.Time
}

// ParseDelegation reads a delegation token of the RM, the Timeline Service, HDFS or its key server.
func ParseDelegation(t records.Token) (Delegation, error) {
	d, err := identity.ParseDelegation(t)
	if err != nil {
		return Delegation{}, fmt.Errorf("security: %w", err)
	}
	return Delegation(d), nil
}

// CheckExpiry returns an error that gives the kind, service and expiry of each
// delegation token that is past all renewal. It matches [records.ErrInvalidToken].
func (c *Credentials) CheckExpiry() error {
	var all *multierror.Error
	tokens := c.snapshot().tokens
	for _, alias := range slices.Sorted(maps.Keys(tokens)) {
		all = multierror.Append(all, identity.CheckExpiry(tokens[alias]))
	}
	switch {
	case all.ErrorOrNil() == nil:
		return nil
	case all.Len() == 1:
		return fmt.Errorf("security: %w", all.Errors[0])
	}
	return fmt.Errorf("security: %w", all)
}
