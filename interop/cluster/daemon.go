//go:build hadoop

package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A Daemon is one of a cluster's servers. Its addresses survive restarts.
type Daemon struct {
	Name          string // rm1, nm1, nn1, dn1, timeline
	Host          string
	Addr          string // host:port for clients' RPC; for an NM, also its node ID
	SchedulerAddr string // an RM's host:port for ApplicationMasters
	WebURL        string // scheme://host:port
	Rack          string // an NM's
	Dir           string // conf/ and the daemon's data; an NM's local/ and userlogs/

	cluster  *Cluster
	main     string   // the Java class
	jars     string   // its classpath
	ready    string   // what it logs once it serves
	env      []string // besides the cluster's
	settings Settings // the harness's, for this daemon alone

	mu        sync.Mutex
	changes   Settings   // the test's, for this daemon alone
	processes []*process // one for each start: an earlier one may still hold containers
	logStart  int        // where the latest start begins in the log
}

// Running reports whether the daemon's process is alive.
func (d *Daemon) Running() bool {
	p := d.process()
	return p != nil && p.running()
}

// PID returns the ID of the daemon's latest process.
func (d *Daemon) PID() int { return d.process().Pid }

// Log returns all that the daemon has logged, over all its starts.
func (d *Daemon) Log() string {
	text, _ := os.ReadFile(d.logPath()) // there is none before the first start
	return string(text)
}

// Kill ends the daemon with SIGKILL. An NM's containers go on running.
func (d *Daemon) Kill() { d.end(syscall.SIGKILL) }

// Stop ends the daemon with SIGTERM and waits for it to shut down.
func (d *Daemon) Stop() { d.end(syscall.SIGTERM) }

// Crash kills the daemon and every process under it, as if its machine had died.
func (d *Daemon) Crash() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range d.processes {
		p.destroy()
	}
}

// Freeze suspends the daemon until thaw is called or the test ends. Its sockets
// stay open and answer nothing.
func (d *Daemon) Freeze(t testing.TB) (thaw func()) {
	t.Helper()
	p := d.process()
	check(t, p.Signal(syscall.SIGSTOP))
	thaw = func() { _ = p.Signal(syscall.SIGCONT) } // it may have been killed since
	t.Cleanup(thaw)
	check(t, poll(t.Context(), p.stopped)) // on a busy machine, the signal takes a while to reach every thread
	return thaw
}

// Restart kills the daemon if it runs, starts it with any changes to its
// settings, and waits until it serves. Under HA it comes back as a standby. A
// cluster with changed settings is not handed to another test.
func (d *Daemon) Restart(t testing.TB, changes ...Settings) {
	t.Helper()
	d.Kill()
	d.change(changes)
	check(t, d.start(t.Context()))
}

// Configure rewrites the daemon's configuration files with changes and leaves
// it running, for Admin's refresh commands. The cluster is not handed to
// another test.
func (d *Daemon) Configure(t testing.TB, changes Settings) {
	t.Helper()
	d.change([]Settings{changes})
	check(t, d.writeConf())
}

// WaitForLog waits until the daemon's latest process has logged text.
func (d *Daemon) WaitForLog(t testing.TB, text string) {
	t.Helper()
	check(t, d.waitForLog(t.Context(), text))
}

func (d *Daemon) process() *process {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.processes) == 0 {
		return nil
	}
	return d.processes[len(d.processes)-1]
}

func (d *Daemon) end(signal syscall.Signal) {
	if p := d.process(); p != nil {
		_ = p.Signal(signal) // fails only if it has ended already
		select {
		case <-p.exited:
		case <-time.After(patience):
			p.destroy()
		}
	}
}

func (d *Daemon) change(changes []Settings) {
	if len(changes) > 0 {
		d.cluster.Discard()
		d.mu.Lock()
		defer d.mu.Unlock()
		d.changes = merge(d.changes, merge(changes...))
	}
}

func (d *Daemon) confDir() string { return filepath.Join(d.Dir, "conf") }
func (d *Daemon) logPath() string { return filepath.Join(d.cluster.Dir, "logs", d.Name+".log") }

func (d *Daemon) writeConf() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.cluster.writeConf(d.confDir(), merge(Settings{"hadoop.tmp.dir": d.Dir}, d.settings), d.changes); err != nil {
		return err
	}
	return writeFiles(d.confDir(), map[string]string{
		"log4j.properties": asset("daemon-log4j.properties"),
		// HDFS's jar lacks its web pages, and WebHDFS does not start without a place for them.
		"webapps/hdfs/index.html":     "",
		"webapps/datanode/index.html": "",
	})
}

func (d *Daemon) start(ctx context.Context) error {
	if err := d.launch(); err != nil {
		return fmt.Errorf("cluster: start %s: %w", d.Name, err)
	}
	return d.waitForLog(ctx, d.ready)
}

func (d *Daemon) launch(args ...string) error {
	if err := d.writeConf(); err != nil {
		return err
	}
	log, err := os.OpenFile(d.logPath(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	c := d.cluster
	argv := slices.Concat(
		[]string{c.hadoop.tool("java"), "-Xms128m", "-Xmx512m", "-Djava.io.tmpdir=" + d.Dir},
		jvmOptions(d.confDir(), d.jars+":"+d.confDir()), quickStart, c.hadoop.useArchive(d.main, d.jars),
		c.jvmOptions, []string{d.main}, args)
	env := slices.Concat([]string{"PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8", "JAVA_HOME=" + c.hadoop.JavaHome, "HADOOP_HOME=" + d.Dir}, c.env, d.env)

	d.mu.Lock()
	defer d.mu.Unlock()
	d.logStart = len(d.Log())
	p, err := startProcess(argv, env, d.Dir, log)
	if err == nil {
		d.processes = append(d.processes, p)
	}
	return err
}

// latestLog returns what the daemon's latest process has logged.
func (d *Daemon) latestLog() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.Log()[d.logStart:]
}

func (d *Daemon) waitForLog(ctx context.Context, text string) error {
	err := poll(ctx, func() error {
		running := d.Running()
		switch {
		case strings.Contains(d.latestLog(), text):
			return nil
		case running:
			return errNotYet
		}
		return errExited
	})
	if err != nil {
		return fmt.Errorf("cluster: wait for %s to log %q: %w\n%s", d.Name, text, err, excerpt(d.latestLog()))
	}
	return nil
}
