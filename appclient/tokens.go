package appclient

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/spindle-yarn/spindle/appclient/internal/logs"
	"github.com/spindle-yarn/spindle/internal/identity"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/webclient"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

var _ security.TokenIssuer = (*Client)(nil)

// GetToken returns a new delegation token for the ResourceManager, valid at
// each of them under HA. Like RenewToken and CancelToken, it needs an identity
// with a Kerberos login.
func (c *Client) GetToken(ctx context.Context, renewer string) (records.Token, error) {
	token, err := fetch(ctx, c, "getDelegationToken", wire.AppendRenewer(nil, renewer), wire.Reader.Token)
	if err == nil {
		token.Service, err = rpc.TokenService(ctx, c.cfg.Conf, c.addresses...)
	}
	return token, failed(err, "get a ResourceManager token", "")
}

// RenewToken extends a ResourceManager token whose renewer is this client's
// user, and returns when it must be renewed again.
func (c *Client) RenewToken(ctx context.Context, token records.Token) (expiry time.Time, err error) {
	reply, err := c.call(ctx, "renewDelegationToken", wire.Wrap(wire.AppendToken, token))
	if err == nil {
		expiry, err = wire.Decode(reply, wire.Reader.Expiry)
	}
	return expiry, failed(err, "renew", token)
}

// CancelToken ends a ResourceManager token that this client's user owns or may renew.
func (c *Client) CancelToken(ctx context.Context, token records.Token) error {
	_, err := c.call(ctx, "cancelDelegationToken", wire.Wrap(wire.AppendToken, token))
	return failed(err, "cancel", token)
}

// gatherTokens adds to the plan's credentials the tokens that its application
// needs, and returns the file systems that they are for.
func (c *Client) gatherTokens(ctx context.Context, p *plan) (fileSystems []string, err error) {
	if !identity.Secure(c.cfg.Conf) {
		return nil, nil
	}
	if !c.cfg.Identity.HasKerberos() {
		// A token cannot fetch tokens: the application gets the submitter's.
		return nil, p.credentials.CheckExpiry()
	}
	renewer, err := identity.Renewer(ctx, c.cfg.Conf)
	if err != nil {
		return nil, err
	}
	if fileSystems, err = c.fileSystems(p); err != nil {
		return nil, err
	}
	issuers, err := c.issuers(fileSystems)
	if err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, issuer := range issuers {
		group.Go(func() error {
			token, err := issuer.GetToken(ctx, renewer)
			if _, timeline := issuer.(*webIssuer); timeline && err != nil && c.cfg.Conf.Bool(timelineBestEffortKey) {
				c.cfg.Logger.Warn("the application goes without a timeline token", "error", err)
				return nil
			}
			if _, given := p.Credentials.Token(token.Kind, token.Service); err == nil && !given {
				p.credentials.AddToken(token)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return fileSystems, p.credentials.CheckExpiry()
}

// sharesTokens reports whether the application got a token that its submitter still
// holds, which the ResourceManager must then not cancel. A login replaces most of them.
func (p *plan) sharesTokens(submitter *security.Identity) bool {
	for _, held := range submitter.Credentials().Tokens() {
		if given, ok := p.credentials.Token(held.Kind, held.Service); ok && given.Password.Equal(held.Password) {
			return true
		}
	}
	return false
}

// fileSystems returns the roots of those that the application touches and that issue tokens.
func (c *Client) fileSystems(p *plan) ([]string, error) {
	implied := append(logs.Directories(c.cfg.Conf), "/")
	for _, file := range p.Launch.Files {
		implied = append(implied, file.URL)
	}
	named := append([]string{cmp.Or(c.stagingDir(), "/")}, p.FileSystems...)
	if !slices.ContainsFunc(p.sources, func(s source) bool { return s.remote == "" }) {
		named = named[1:]
	}
	for _, s := range p.sources {
		if s.remote != "" {
			named = append(named, s.remote)
		}
	}

	roots := map[string]bool{}
	for i, url := range slices.Concat(named, implied) {
		at, err := c.stores.Resolve(url)
		switch _, issues := at.Store.(security.TokenIssuer); {
		case err != nil && i < len(named):
			return nil, err
		case err != nil:
			// An object store, say, which nodes reach by means of their own.
			c.cfg.Logger.Warn("no token is fetched for a file system", "error", err)
		case issues:
			roots[at.Store.URL("/")] = true
		}
	}
	return slices.Sorted(maps.Keys(roots)), nil
}

// issuers returns the ResourceManager, the file systems, and the Timeline Service if it wants tokens.
func (c *Client) issuers(fileSystems []string) ([]security.TokenIssuer, error) {
	issuers := []security.TokenIssuer{c}
	for _, root := range fileSystems {
		at, err := c.stores.Resolve(root)
		if err != nil {
			return nil, err
		}
		issuer, ok := at.Store.(security.TokenIssuer)
		if !ok {
			return nil, fmt.Errorf("%s issues no tokens", root)
		}
		issuers = append(issuers, issuer)
	}
	if webclient.TimelineWantsTokens(c.cfg.Conf) {
		issuers = append(issuers, timelineIssuer(c.cfg))
	}
	return issuers, nil
}
