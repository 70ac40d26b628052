//go:build hadoop

package main

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"github.com/spindle-yarn/spindle/interop/bench/workload"
	"github.com/spindle-yarn/spindle/interop/cluster"
)

const module = "github.com/spindle-yarn/spindle/"

// steadyJVM is for CPU once warm: the collector that uses least of it, a heap
// that never has to grow or be faulted in, and the smallest objects.
var steadyJVM = []string{
	"-XX:+UseSerialGC", "-Xms1g", "-Xmx1g", "-Xmn600m", "-XX:+AlwaysPreTouch", "-XX:+UseTransparentHugePages", "-XX:+UseCompactObjectHeaders",
}

// briefJVM is for a process that ends before the optimizing compiler would pay.
var briefJVM = []string{"-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"}

// bench is what the trials of a run share.
type bench struct {
	options
	dir      string
	programs map[string]string
	cluster  *cluster.Cluster
}

func newBench(o options) (*bench, error) {
	dir, err := os.MkdirTemp("", "spindle-bench-")
	if err != nil {
		return nil, err
	}
	hostname, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	// With a hosts file of their own the JVMs never wait for DNS.
	err = os.WriteFile(filepath.Join(dir, "hosts"), []byte("127.0.0.1 localhost "+hostname+"\n"), 0o644)
	return &bench{options: o, dir: dir, programs: map[string]string{}}, err
}

func (b *bench) close() error {
	if b.cluster != nil {
		b.cluster.Close()
	}
	return os.RemoveAll(b.dir)
}

// made returns the file that build writes, calling it only the first time.
func (b *bench) made(name string, build func(file string) error) (string, error) {
	if b.programs[name] == "" {
		file, err := filepath.Abs(filepath.Join(cmp.Or(b.profile, b.dir), name))
		if err == nil {
			err = build(file)
		}
		if err != nil {
			return "", fmt.Errorf("make %s: %w", name, err)
		}
		b.programs[name] = file
	}
	return b.programs[name], nil
}

// goCommand runs a main package of this module, built as a user would build it.
func (b *bench) goCommand(ctx context.Context, pkg string, args ...string) (*exec.Cmd, error) {
	program, err := b.made(path.Base(pkg), func(file string) error {
		cmd := exec.CommandContext(ctx, "go", "build", "-tags=hadoop", "-buildvcs=false", "-o", file, module+pkg)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		_, _, err := timed(cmd, nil)
		return err
	})
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd, nil
}

// jvm describes a Java process.
type jvm struct {
	// main is a class in interop/java/bench, or one of Hadoop's in full.
	main      string
	classpath []string
	options   []string
}

func (b *bench) javaCommand(ctx context.Context, j jvm, args ...string) (*exec.Cmd, error) {
	h, err := cluster.Install()
	if err != nil {
		return nil, err
	}
	jar, err := b.made("bench.jar", func(file string) error { return compile(h, file) })
	if err != nil {
		return nil, err
	}
	hosts := "-Djdk.net.hosts.file=" + filepath.Join(b.dir, "hosts")
	return h.Command(ctx, append([]string{jar}, j.classpath...), slices.Concat([]string{hosts}, j.options, b.javaOptions, []string{j.main}, args)...)
}

// compile makes a jar, since the JVM caches no classes from directories.
func compile(h *cluster.Hadoop, jar string) error {
	extras, err := extraJars()
	if err != nil {
		return err
	}
	classes, err := h.Compile("bench.Master", extras)
	if err != nil {
		return err
	}
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	if err := errors.Join(w.AddFS(os.DirFS(classes)), w.Close()); err != nil {
		return err
	}
	return os.WriteFile(jar, data.Bytes(), 0o644)
}

// startWorkload starts a side's peer for the named workload.
func (b *bench) startWorkload(ctx context.Context, s side, pkg string, j jvm, env []string, name string, size int) (*peer, error) {
	var cmd *exec.Cmd
	var err error
	if args := []string{name, strconv.Itoa(size)}; s == spindle {
		cmd, err = b.goCommand(ctx, pkg, args...)
	} else {
		cmd, err = b.javaCommand(ctx, j, args...)
	}
	if err != nil {
		return nil, err
	}
	if cmd.Env = append(os.Environ(), env...); b.profile != "" {
		cmd.Env = append(cmd.Env, workload.ProfileVariable+"="+filepath.Join(b.profile, name+".pprof"))
	}
	return startPeer(cmd)
}

var extraJars = sync.OnceValues(func() (string, error) { return "", nil })
