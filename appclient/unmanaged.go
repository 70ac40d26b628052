package appclient

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

// RunUnmanaged runs master in this process as the AM of a new application, so
// that it can be debugged against a real cluster.
//
// An interrupt, SIGTERM or SIGHUP kills the application and cancels master's
// context, as does the end of ctx. So does master returning before it has
// finished the application. The result is master's error, or else Wait's.
// A second signal has its usual effect.
func (c *Client) RunUnmanaged(ctx context.Context, s Submission, master func(context.Context, amrm.Config) error) (err error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	app, cfg, err := c.SubmitUnmanaged(ctx, s)
	if err != nil {
		return err
	}
	// The kill does not wait for master, which may ignore its context.
	killed := make(chan error)
	context.AfterFunc(ctx, func() {
		err := app.abort(ctx, "its unmanaged AM stopped")
		stop()
		killed <- err
	})
	defer func() {
		stop()
		if err = errors.Join(err, <-killed); err == nil {
			ctx, cancel := cleanUpContext(ctx)
			defer cancel()
			_, err = app.Wait(ctx)
		}
	}()
	return master(ctx, cfg)
}

// SubmitUnmanaged submits an application whose AM the caller runs, and returns
// the configuration with which to register it. Files and Binary are staged for
// [OpenMaster]; the command and the AM's size are ignored.
//
// YARN gives such an application one attempt, and ends it only when the AM
// finishes or has been silent for a quarter of an hour. So defer
// [Application.Abort], or use [Client.RunUnmanaged], which also handles signals.
func (c *Client) SubmitUnmanaged(ctx context.Context, s Submission) (*Application, amrm.Config, error) {
	p, err := c.plan(s, true)
	if err != nil {
		return nil, amrm.Config{}, failed(err, "submit", "")
	}
	app, err := c.submit(ctx, p)
	if err != nil {
		return nil, amrm.Config{}, failed(err, "submit", "")
	}
	r, err := app.awaitToken(ctx)
	if errors.Is(err, errTokenWithheld) && c.cfg.Identity.HasKerberos() {
		r, err = app.awaitTokenByShortName(ctx)
	}
	if err != nil {
		return nil, amrm.Config{}, failed(app.withdraw(ctx, err), "submit", "")
	}
	p.credentials.AddToken(r.AMRMToken)
	return app, amrm.Config{
		Conf: c.cfg.Conf, Credentials: p.credentials, Attempt: r.Attempt, Dial: c.cfg.Dial, Logger: c.cfg.Logger,
	}, nil
}

var errTokenWithheld = errors.New("the ResourceManager gives an unmanaged AM's token only to a caller whose full name is the owner's short name")

// awaitToken returns the first report that has the AM's token.
func (a *Application) awaitToken(ctx context.Context) (r wire.ApplicationReport, err error) {
	launched := false // as of before the report
	err = poll(ctx, func() (done bool, err error) {
		switch r, err = a.report(ctx); {
		case err != nil || !r.AMRMToken.IsZero():
			return true, err
		case r.State.Ended():
			return true, &EndError{Report: r.ApplicationReport}
		case launched:
			return true, errTokenWithheld
		case r.Attempt == records.AttemptID{}:
			return false, nil
		}
		attempt, err := a.client.Attempt(ctx, r.Attempt)
		launched = attempt.State == records.AttemptLaunched
		return false, err
	})
	return r, err
}

// awaitTokenByShortName is for Kerberos. RMAppImpl compares the owner, "alice",
// with the caller, "alice@EXAMPLE.COM", so they never match, and a token fetched
// by RPC has the long name too. One from the web server has the short name.
func (a *Application) awaitTokenByShortName(ctx context.Context) (r wire.ApplicationReport, err error) {
	issuer, err := a.client.rmWebIssuer()
	if err != nil {
		return r, err
	}
	token, err := issuer.GetToken(ctx, a.client.cfg.Identity.User())
	if err != nil {
		return r, fmt.Errorf("%w, which takes a token from its web server, and so hadoop.http.authentication.type=kerberos: %w", errTokenWithheld, err)
	}
	defer func() {
		ctx, cancel := cleanUpContext(ctx)
		defer cancel()
		if err := a.client.CancelToken(ctx, token); err != nil {
			a.client.cfg.Logger.Warn("a token that is no longer needed was not cancelled", "error", err)
		}
	}()
	if token.Service, err = rpc.TokenService(ctx, a.client.cfg.Conf, a.client.addresses...); err != nil {
		return r, err
	}
	cfg, held := a.client.cfg, new(security.Credentials)
	held.AddToken(token)
	cfg.Identity = security.TokenIdentity(held)
	byToken, err := newClient(cfg)
	if err != nil {
		return r, err
	}
	defer byToken.Close()
	return byToken.Application(a.id).awaitToken(ctx)
}
