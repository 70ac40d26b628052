package identity

import (
	"errors"
	"fmt"
	"time"

	"github.com/spindle-yarn/spindle/internal/pb"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/internal/writable"
	"github.com/spindle-yarn/spindle/records"
)

// Delegation is the inside of security.Delegation.
type Delegation struct {
	Owner, Renewer, RealUser string
	Issued, Expires          time.Time
}

// ParseDelegation reads the identifier of a delegation token.
func ParseDelegation(t records.Token) (d Delegation, err error) {
	switch t.Kind {
	case records.RMTokenKind, records.TimelineTokenKind:
		var id pb.DelegationIdentifier
		err = wire.Unmarshal(t.Identifier, &id)
		d = Delegation{id.GetOwner(), id.GetRenewer(), id.GetRealUser(), time.UnixMilli(id.GetIssueDate()), time.UnixMilli(id.GetMaxDate())}
	case records.HDFSTokenKind, "WEBHDFS delegation", "SWEBHDFS delegation", "kms-dt":
		r := writable.NewReader(t.Identifier)
		if version := r.Int(); version != 0 {
			return Delegation{}, fmt.Errorf("%v has an identifier of unknown version %d", t, version)
		}
		d = Delegation{r.Text(), r.Text(), r.Text(), time.UnixMilli(r.Int()), time.UnixMilli(r.Int())}
		err = r.Err()
	default:
		return Delegation{}, fmt.Errorf("%v is not a delegation token of a known kind", t)
	}
	if err == nil && !d.Expires.After(d.Issued) {
		err = errors.New("it gives no lifetime")
	}
	if err != nil {
		return Delegation{}, fmt.Errorf("%v has a malformed identifier: %w", t, err)
	}
	return d, nil
}

// CheckExpiry fails if t is a delegation token that is past all renewal.
func CheckExpiry(t records.Token) error {
	if d, err := ParseDelegation(t); err == nil && time.Now().After(d.Expires) {
		return fmt.Errorf("%w: %s for %s expired at %s: submit with a keytab to outlive a token",
			records.ErrInvalidToken, t.Kind, t.Service, d.Expires.UTC().Format(time.RFC3339))
	}
	return nil
}
