package launch

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

// Encode checks l and returns its launch context, whose credentials are
// inherited with l's own added, less what only an AM may hold. inherited may be
// nil. Errors match [records.ErrInvalidLaunch] and hold no argument or value.
func Encode(l records.Launch, inherited *security.Credentials) (wire.LaunchContext, error) {
	return EncodeWith(l, tokenFileFor(&l, inherited))
}

func tokenFileFor(l *records.Launch, inherited *security.Credentials) records.Secret {
	if len(l.Tokens)+len(l.Secrets) == 0 {
		return inherited.MarshalForContainers()
	}
	c := inherited.ForContainers()
	for _, token := range l.Tokens {
		c.AddToken(token)
	}
	for alias, key := range l.Secrets {
		c.SetSecretKey(alias, key)
	}
	return c.MarshalForContainers()
}

// EncodeWith is [Encode] with the token file given whole, as for an AM's own
// launch. It ignores l's Tokens and Secrets.
func EncodeWith(l records.Launch, tokenFile records.Secret) (wire.LaunchContext, error) {
	var used budget
	env, prelude, err := encodeEnv(&l, &used)
	if err != nil {
		return wire.LaunchContext{}, invalid(err)
	}
	c, err := encodeRest(&l, prelude, used)
	if err != nil {
		return wire.LaunchContext{}, err
	}
	c.Env, c.Credentials = env, tokenFile
	c.Files, err = EncodeFiles(l.Files)
	return c, err
}

// encodeRest encodes all of l but its variables, files and credentials.
func encodeRest(l *records.Launch, prelude string, used budget) (wire.LaunchContext, error) {
	command, err := encodeCommand(l, prelude, &used)
	if err == nil {
		err = checkRetry(l.Retry)
	}
	if err != nil {
		return wire.LaunchContext{}, invalid(err)
	}
	return wire.LaunchContext{ServiceData: l.ServiceData, Command: command, ACLs: l.ACLs, Retry: l.Retry}, nil
}

func invalid(err error) error { return fmt.Errorf("%w: %w", records.ErrInvalidLaunch, err) }

func checkRetry(r records.Retry) error {
	switch {
	case r.Max < -1 || r.Max > math.MaxInt32:
		return fmt.Errorf("a Retry.Max of %d is out of range", r.Max)
	case r.Interval < 0 || r.Interval > math.MaxInt32*time.Millisecond || r.Window < 0:
		return errors.New("the Retry's Interval or Window is out of range")
	case r.Max == 0 && (len(r.ExitCodes) > 0 || r.Interval > 0 || r.Window > 0):
		return errors.New("the Retry has no effect while its Max is 0")
	}
	return nil
}

// Decode is the inverse of [Encode]. Tokens and Secrets hold all the
// credentials, inherited or not. A variable with nothing to expand is in Env,
// wherever it came from, and a command that Encode did not write is in Raw.
// Decode fails only if the credentials are not a token file.
func Decode(c wire.LaunchContext) (records.Launch, error) {
	l, ours := decodeCommand(c.Command)
	if !ours {
		l.Raw = c.Command
	}
	decodeEnv(&l, c.Env)
	if l.Shell == execArgs {
		l.Shell = ""
	}
	l.Files, l.ServiceData, l.ACLs, l.Retry = DecodeFiles(c.Files), c.ServiceData, c.ACLs, c.Retry
	if c.Credentials.IsZero() {
		return l, nil
	}
	var credentials security.Credentials
	if err := credentials.UnmarshalBinary([]byte(c.Credentials.Reveal())); err != nil {
		return records.Launch{}, err
	}
	tokens := credentials.Tokens()
	for _, alias := range slices.Sorted(maps.Keys(tokens)) {
		l.Tokens = append(l.Tokens, tokens[alias])
	}
	if keys := credentials.SecretKeys(); len(keys) > 0 {
		l.Secrets = keys
	}
	return l, nil
}
