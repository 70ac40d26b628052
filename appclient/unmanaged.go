package appclient

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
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
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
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
	var r wire.ApplicationReport
	err = poll(ctx, func() (done bool, err error) {
		switch r, err = app.report(ctx); {
		case err != nil:
		case r.State.Ended():
			err = &EndError{Report: r.ApplicationReport}
		case r.AMRMToken.IsZero():
			err = app.checkOwnership(ctx, r.Attempt)
		}
		return !r.AMRMToken.IsZero(), err
	})
	if err != nil {
		return nil, amrm.Config{}, failed(app.withdraw(ctx, err), "submit", "")
	}
	p.credentials.AddToken(r.AMRMToken)
	return app, amrm.Config{
		Conf: c.cfg.Conf, Credentials: p.credentials, Attempt: r.Attempt, Dial: c.cfg.Dial, Logger: c.cfg.Logger,
	}, nil
}

// checkOwnership ends a wait for a token that will never come.
func (a *Application) checkOwnership(ctx context.Context, id records.AttemptID) error {
	if id == (records.AttemptID{}) {
		return nil
	}
	attempt, err := a.client.Attempt(ctx, id)
	if err != nil || attempt.State != records.AttemptLaunched {
		return err
	}
	r, err := a.report(ctx)
	if err == nil && r.AMRMToken.IsZero() && !r.State.Ended() {
		err = errors.New("the ResourceManager withholds the AM's token, since it knows the caller by another name than the owner's, " + r.User)
	}
	return err
}
