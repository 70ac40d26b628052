package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
	"github.com/spindle-yarn/spindle/yarntest"
)

// This file is the rig for the AM's tests. The real submission goes to a fake
// cluster on fake time, which runs the real AM. Each container is a Go function
// that joins the rendezvous as the wrapper does, and then plays the script.

// A script is one run of a task, once it knows the others' addresses.
type script struct {
	*yarntest.Task
	ctx     context.Context
	name    string // such as worker0
	attempt int
	spec    clusterSpec
}

// work returns code after d, unless the task is stopped first.
func (s *script) work(d time.Duration, code int) int {
	select {
	case <-time.After(d):
		return code
	case <-s.ctx.Done():
		return 143
	}
}

func (s *script) serve() int { return s.work(1000*time.Hour, 0) }

// trainFor is a job in which the tasks of one role work for d, and the rest serve.
func trainFor(d time.Duration, role string) func(*script) int {
	return func(s *script) int {
		if strings.HasPrefix(s.name, role) {
			return s.work(d, 0)
		}
		return s.serve()
	}
}

type rig struct {
	*testing.T
	cluster *yarntest.Cluster
	app     *yarntest.Application
	job     *job
	play    func(*script) int
	// beforeJoining runs in each container, as a slow start does.
	beforeJoining func(*script)
	// credentials adds to those of the submission.
	credentials func(*security.Credentials)

	mu      sync.Mutex
	scripts []*script
}

func onCluster(t *testing.T, cfg yarntest.Config, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, beforeJoining: func(*script) {}, credentials: func(*security.Credentials) {}}
		cfg.AM = yarntest.RunAM(func(ctx context.Context, am amrm.Config) error { return runMaster(ctx, am, r.job) })
		cfg.Run = r.wrapper
		r.cluster = yarntest.New(t, cfg)
		test(r)
	})
}

func (r *rig) submit(commandLine string, play func(*script) int) {
	r.Helper()
	file := filepath.Join(r.TempDir(), "train.py") // it stands in for the binary too
	require.NoError(r, os.WriteFile(file, []byte("#!/bin/sh\n"), 0o600))
	o, err := parseOptions(append([]string{"--main", file, "--binary", file}, strings.Fields(commandLine)...))
	require.NoError(r, err)
	files, err := o.shippedFiles()
	require.NoError(r, err)
	submission, err := o.submission(files)
	require.NoError(r, err)
	submission.Console, r.job, r.play = nil, &o.job, play
	r.credentials(submission.Credentials)

	client, err := appclient.New(r.cluster.ClientConfig())
	require.NoError(r, err)
	defer client.Close()
	app, err := client.Submit(r.Context(), submission)
	require.NoError(r, err)
	r.app = r.cluster.Application(app.ID())
}

func (r *rig) wrapper(ctx context.Context, task *yarntest.Task) int {
	env := task.Launch.Env
	s := &script{Task: task, ctx: ctx, name: env["YARNTF_JOB_NAME"] + env["YARNTF_TASK_INDEX"]}
	s.attempt, _ = strconv.Atoi(env["YARNTF_ATTEMPT"])
	r.beforeJoining(s)
	h := hello{Container: task.ID, Port: 2000 + int(task.ID.Number)}
	if port, err := strconv.Atoi(env[portVariable]); err == nil {
		h.Port = port
	}
	if env["YARNTF_TENSORBOARD"] == "true" {
		h.TensorBoardPort = 6006
	}
	auth, err := mutualTLS(task.AMConfig().Credentials)
	if err == nil {
		s.spec, err = s.join(r, auth, h)
	}
	if err != nil {
		fmt.Fprintln(task.Stderr, err)
		return 1
	}
	r.mu.Lock()
	r.scripts = append(r.scripts, s)
	r.mu.Unlock()
	return r.play(s)
}

func (s *script) join(r *rig, auth *tls.Config, h hello) (clusterSpec, error) {
	return join(s.ctx, r.cluster.Dial, s.Launch.Env["YARNTF_AM_ADDRESS"], auth, h)
}

func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// ends waits for the outcome, checks what every AM owes, and returns the diagnostics.
func (r *rig) ends(want records.FinalStatus) string {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), 3*time.Hour)
	defer cancel()
	report, err := r.app.Wait(ctx)
	require.NoError(r, err)
	require.Equal(r, want, report.FinalStatus, report.Diagnostics)
	require.NoError(r, r.app.Check())
	return report.Diagnostics
}

// runs lists the scripts that have begun, as name#attempt.
func (r *rig) runs() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var runs []string
	for _, s := range r.scripts {
		runs = append(runs, fmt.Sprint(s.name, "#", s.attempt))
	}
	slices.Sort(runs)
	return strings.Join(runs, " ")
}

// latest is a task's latest run.
func (r *rig) latest(name string) *script {
	r.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range slices.Backward(r.scripts) {
		if s.name == name {
			return s
		}
	}
	require.FailNow(r, name+" has not run")
	return nil
}

// get reads a page under the tracking URL.
func (r *rig) get(path string) string {
	r.Helper()
	client := http.Client{Transport: &http.Transport{DialContext: r.cluster.Dial, DisableKeepAlives: true}}
	reply, err := client.Get(strings.TrimSuffix(r.app.Report().OriginalTrackingURL, "/") + path)
	require.NoError(r, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	require.NoError(r, err)
	require.Equal(r, http.StatusOK, reply.StatusCode, "%s", body)
	return string(body)
}
