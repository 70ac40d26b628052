package appclient

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/spindle-yarn/spindle/internal/launch"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// Submit stages an application's files, gathers its tokens, submits it, and
// returns once the scheduler has accepted it. A failover meanwhile neither loses
// nor doubles it. A rejection that comes after the call itself succeeded, as
// for an unknown queue, is an [*EndError] with the ResourceManager's diagnostics.
//
// If Submit fails, or ctx ends before it returns, no application and no staged
// file is left, or else the error says so. After that ctx has no effect.
func (c *Client) Submit(ctx context.Context, s Submission) (*Application, error) {
	p, err := c.plan(s, false)
	if err != nil {
		return nil, failed(err, "submit", "")
	}
	app, err := c.submit(ctx, p)
	return app, failed(err, "submit", "")
}

func (c *Client) newApplication(ctx context.Context) (wire.NewApplication, error) {
	reply, err := c.call(ctx, "getNewApplication", nil)
	if err != nil {
		return wire.NewApplication{}, err
	}
	return wire.Decode(reply, wire.Reader.NewApplication)
}

func (c *Client) submit(ctx context.Context, p *plan) (*Application, error) {
	fresh, err := c.newApplication(ctx)
	if err != nil {
		return nil, err
	}
	if !p.unmanaged && p.Launch.Retry.Window > 0 {
		// Older releases would ignore the window, and lack this call too.
		if _, err := c.call(ctx, "getResourceProfiles", nil); errors.Is(err, records.ErrUnsupported) {
			return nil, fmt.Errorf("the AM's Retry.Window needs Hadoop 3.1: %w", records.ErrUnsupported)
		}
	}
	if !p.unmanaged && !p.AMResource.Fits(fresh.Max) {
		return nil, fmt.Errorf("the AM's size %v exceeds the cluster's maximum %v: %w", p.AMResource, fresh.Max, records.ErrInvalidRequest)
	}
	app := c.Application(fresh.ID)
	app.console, app.binary, app.own = newConsole(p.Console), p.binary, true

	request, err := app.prepare(ctx, p)
	if err != nil {
		app.removeStaged(ctx)
		return nil, err
	}
	if err := app.send(ctx, request); err != nil {
		return nil, app.withdraw(ctx, err)
	}
	return app, nil
}

// withdraw undoes a submission that failed for the given cause.
func (a *Application) withdraw(ctx context.Context, cause error) error {
	if err := a.abort(ctx, "its submission failed"); err != nil {
		return fmt.Errorf("%w (%s may be running, so its staged files stay: %w)", cause, a.id, err)
	}
	return cause
}

// maxCredentialBytes leaves the RM room for its own tokens within the 4 MiB that an AM reads.
const maxCredentialBytes = 4<<20 - 64<<10

// prepare stages the files, gathers the tokens, and returns the request to submit.
func (a *Application) prepare(ctx context.Context, p *plan) ([]byte, error) {
	c := a.client
	m := manifest{User: c.cfg.Identity.User()}
	var err error
	if m.FileSystems, err = c.gatherTokens(ctx, p); err != nil {
		return nil, err
	}
	if m.Files, m.Dir, err = a.stage(ctx, p); err != nil {
		return nil, err
	}
	if err := m.store(p.credentials); err != nil {
		return nil, err
	}
	tokenFile, err := p.credentials.MarshalBinary()
	if err != nil {
		return nil, err
	}
	if len(tokenFile) > maxCredentialBytes {
		return nil, fmt.Errorf("the credentials and the list of files take %d bytes; the limit is %d: pack many files into a directory or an archive", len(tokenFile), maxCredentialBytes)
	}

	spec := wire.LaunchContext{Credentials: records.NewSecret(tokenFile), ACLs: p.Launch.ACLs}
	if !p.unmanaged {
		l := p.Launch
		l.Files = maps.Clone(m.Files)
		maps.Copy(l.Files, p.Launch.Files)
		if spec, err = launch.EncodeWith(l, spec.Credentials); err != nil {
			return nil, err
		}
	}
	return wire.Wrap(wire.AppendSubmission, wire.Submission{
		ID: a.id, Name: p.Name, Type: p.Type, Queue: p.Queue, Priority: p.Priority, Tags: c.tags(p.Tags),
		Launch: wire.AppendLaunchContext(nil, spec), Resource: p.AMResource,
		NodeLabel: p.NodeLabel, AMNodeLabel: p.AMNodeLabel,
		Unmanaged: p.unmanaged, KeepContainers: p.KeepContainers,
		KeepTokens:  p.KeepTokens || p.sharesTokens(c.cfg.Identity),
		MaxAttempts: p.MaxAttempts, AttemptWindow: p.AttemptWindow, Lifetime: p.Lifetime,
		LogAggregation: p.LogAggregation,
	}), nil
}

// maxSubmissions bounds how often an application that the RM forgets is sent.
const maxSubmissions = 10

// send submits and waits for the scheduler's verdict. The RM answers before it
// has stored the application, so its successor may not know it. It is then sent
// again under the same ID, which an RM that does know it ignores.
func (a *Application) send(ctx context.Context, request []byte) (err error) {
	for range maxSubmissions {
		if _, err = a.client.call(ctx, "submitApplication", request); err != nil && !isDuplicate(err) {
			return err
		}
		err = poll(ctx, func() (bool, error) {
			r, err := a.report(ctx)
			if err == nil && r.State.Ended() && r.Attempt == (records.AttemptID{}) {
				err = a.outcome(r.ApplicationReport)
			}
			return r.State >= records.ApplicationAccepted, err
		})
		if !errors.Is(err, records.ErrApplicationNotFound) {
			break
		}
	}
	return err
}

// isDuplicate recognizes a resent submission that raced its first copy in RMAppManager.
func isDuplicate(err error) bool {
	remote, ok := errors.AsType[*records.RemoteError](err)
	return ok && strings.Contains(remote.Message, "is already present")
}
