package yarntest

import (
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
	"github.com/spindle-yarn/spindle/yarntest/internal/model"
	"github.com/spindle-yarn/spindle/yarntest/internal/process"
)

// Body is what a container does in place of its command. It runs on a goroutine
// of its own and returns the exit code.
//
// Its context ends when the container is stopped or killed, and the exit status
// then says why, whatever the Body returns. One that has not returned 250 ms
// later counts as ended all the same. The context also ends on SIGTERM.
type Body func(ctx context.Context, task *Task) int

// Task is a container as its [Body] sees it.
type Task struct {
	records.Container
	// Launch is what it was started with. Tokens and Secrets hold all its credentials.
	Launch records.Launch
	// Stdout and Stderr are its logs.
	Stdout, Stderr io.Writer

	cluster *Cluster
	token   records.Token
	failure error
}

// AMConfig is what amrm.ConfigFromEnv would give the task. Only an AM's holds an AMRM token.
func (t *Task) AMConfig() amrm.Config {
	return t.cluster.amConfig(t.ID.Attempt, t.Node.Host, credentials(t.Launch, t.token))
}

func (c *Cluster) amConfig(attempt records.AttemptID, host string, credentials *security.Credentials) amrm.Config {
	return amrm.Config{
		Conf: c.conf, Credentials: credentials, Attempt: attempt, Host: host, Dial: c.Dial, Racks: c.racks,
		Listen: func(ctx context.Context, network, address string) (net.Listener, error) {
			return c.server.Listen(ctx, network, address, host)
		},
	}
}

func credentials(l records.Launch, amrmToken records.Token) *security.Credentials {
	all := &security.Credentials{}
	for _, token := range l.Tokens {
		all.AddToken(token)
	}
	for name, secret := range l.Secrets {
		all.SetSecretKey(name, secret)
	}
	if !amrmToken.IsZero() {
		all.AddToken(amrmToken)
	}
	return all
}

// exitTerminated is the code of a process that SIGTERM has ended.
const exitTerminated = 143

// Exit is a Body that ends at once with this code.
func Exit(code int) Body { return func(context.Context, *Task) int { return code } }

// RunFor is a Body that ends with this code after d.
func RunFor(d time.Duration, code int) Body {
	return func(ctx context.Context, _ *Task) int {
		select {
		case <-time.After(d):
			return code
		case <-ctx.Done():
			return exitTerminated
		}
	}
}

// RunAM is a Body that runs an AM. An error is exit code 1, and goes to the
// container's stderr and diagnostics.
func RunAM(am func(context.Context, amrm.Config) error) Body {
	return func(ctx context.Context, task *Task) int {
		if task.failure = am(ctx, task.AMConfig()); task.failure != nil {
			_, _ = fmt.Fprintln(task.Stderr, task.failure) // memory takes every write
			return 1
		}
		return 0
	}
}

// runner is the cluster as the model sees it.
type runner Cluster

func (r *runner) Forget(id records.ContainerID) { r.logs.Forget(id) }

func (r *runner) Program(spec model.RunSpec) model.Program {
	body := r.cfg.Run
	switch own, direct := spec.App.Data.(*AppConfig); {
	case spec.Master && direct && own.AM == nil:
		return model.Program{} // the test is the AM
	case spec.Master && direct:
		body = RunAM(own.AM)
	case spec.Master:
		body = r.cfg.AM
	case direct && own.Run != nil:
		body = own.Run
	}
	switch {
	case body != nil:
		return r.function(spec, body)
	case r.host != nil:
		return r.process(spec)
	}
	return model.Program{}
}

func (r *runner) function(spec model.RunSpec, body Body) model.Program {
	task := &Task{Container: spec.Container, Launch: spec.Launch, cluster: (*Cluster)(r), token: spec.AMRMToken}
	task.Stdout, task.Stderr = r.logs.Writers(task.ID)
	return model.Program{Run: func(ctx context.Context) (records.ExitStatus, string) {
		exit := records.ExitStatus(body(ctx, task)) //nolint:gosec // Exit codes are small.
		if task.failure != nil {
			return exit, task.failure.Error()
		}
		return exit, ""
	}}
}

func (r *runner) process(spec model.RunSpec) model.Program {
	id, signals := spec.Container.ID, make(chan records.Signal, 4)
	return model.Program{
		Signals: signals,
		CleanUp: func() { r.host.CleanUp(id) },
		Localize: func(ctx context.Context, name string, file records.LocalResource) error {
			return r.host.Link(ctx, id, name, file)
		},
		Run: func(ctx context.Context) (records.ExitStatus, string) {
			env, err := r.conf.ForContainers()
			if err != nil {
				return records.StatusUnset, err.Error()
			}
			tokenFile := []byte(spec.Context.Credentials.Reveal())
			if spec.Master || len(tokenFile) == 0 {
				if tokenFile, err = credentials(spec.Launch, spec.AMRMToken).MarshalBinary(); err != nil {
					return records.StatusUnset, err.Error()
				}
			}
			if spec.Master {
				env["APPLICATION_WEB_PROXY_BASE"] = "/proxy/" + id.Attempt.Application.String()
				env["APP_SUBMIT_TIME_ENV"] = strconv.FormatInt(spec.Submitted.UnixMilli(), 10)
			}
			return r.host.Run(ctx, process.Spec{
				Container: spec.Container, User: spec.App.User, WebPort: model.WebPort,
				Context: spec.Context, TokenFile: tokenFile, Env: env, Signals: signals,
			})
		},
	}
}
