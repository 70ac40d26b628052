//go:build hadoop

package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"
)

// shared is the state that the tests of one process have in common.
var shared struct {
	sync.Mutex
	dir     string // removed when the tests end
	cluster *Cluster
	users   int
	builds  sync.Map // package → func() (string, error)
}

// RunTests runs m's tests and then clears away what Get and Build made. A
// package that uses those calls it from TestMain.
func RunTests(m *testing.M) int {
	dir, err := os.MkdirTemp("", "spindle-")
	if err == nil {
		err = os.Chmod(dir, 0o755) // NMs localize PUBLIC resources only from where anyone could
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	shared.dir = dir
	code := m.Run()
	if err := errors.Join(retire(), os.RemoveAll(dir)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return code
}

// Shared returns the default cluster, as Get does for the zero Config.
func Shared(t testing.TB) *Cluster {
	t.Helper()
	return Get(t, Config{})
}

// Get returns a cluster with every daemon up and no application running, which
// is the test's until it ends. It is the previous test's cluster if that had an
// equal Config, so tests may find finished applications and restarted daemons.
// Subtests get their parent's cluster as it stands, and must not ask for another.
//
// If the test fails, the daemons' logs are shown and saved under build/logs.
func Get(t testing.TB, cfg Config) *Cluster {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	same := shared.cluster != nil && reflect.DeepEqual(shared.cluster.config, cfg.withDefaults())
	switch {
	case shared.dir == "":
		t.Fatal("cluster: TestMain must call RunTests")
	case shared.users > 0 && !same:
		t.Fatal("cluster: another cluster is in use; ask for each in a test or subtest of its own")
	case shared.users > 0:
	case !same || !shared.cluster.reuse(t):
		check(t, retire())
		began := time.Now()
		c, err := Start(t.Context(), clusterDir(), cfg)
		if err != nil {
			showLogs(t, clusterDir(), nil)
			t.Fatal(err)
		}
		t.Logf("started Hadoop %s in %.1f s", Version(), time.Since(began).Seconds())
		shared.cluster = c
	}
	c := shared.cluster
	if shared.users++; shared.users == 1 {
		before := readLogs(c.Dir)
		t.Cleanup(func() {
			if t.Failed() {
				showLogs(t, c.Dir, before)
			}
		})
	}
	t.Cleanup(func() {
		shared.Lock()
		defer shared.Unlock()
		shared.users--
	})
	return c
}

// reuse readies the cluster for another test and reports whether that worked.
func (c *Cluster) reuse(t testing.TB) bool {
	if c.discarded.Load() {
		return false
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	err := c.revive(ctx)
	if err == nil {
		err = c.killApplications(ctx)
	}
	if err != nil {
		t.Logf("replacing the previous test's cluster: %v", err)
	}
	return err == nil
}

func retire() error {
	if shared.cluster != nil {
		shared.cluster.Close()
		shared.cluster = nil
	}
	return os.RemoveAll(clusterDir())
}

func clusterDir() string { return filepath.Join(shared.dir, "cluster") }

// Setenv puts Env, and then any further NAME=value pairs, into the test's own
// environment.
func (c *Cluster) Setenv(t testing.TB, more ...string) {
	for _, pair := range append(c.Env(), more...) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

// Build builds the main package pkg, named from the top of the module as in
// "./examples/shell", without cgo and once per run. It returns the executable.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	build, _ := shared.builds.LoadOrStore(pkg, sync.OnceValues(func() (string, error) {
		root, err := moduleRoot()
		if err != nil {
			return "", err
		}
		out := filepath.Join(shared.dir, "bin", pkg, filepath.Base(pkg))
		cmd := exec.Command("go", "build", "-tags=hadoop", "-buildvcs=false", "-ldflags=-s -w", "-o", out, pkg)
		cmd.Dir, cmd.Env = root, append(os.Environ(), "CGO_ENABLED=0")
		return out, run(cmd)
	}))
	path, err := build.(func() (string, error))()
	check(t, err)
	return path
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
