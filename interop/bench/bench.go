//go:build hadoop

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/spindle-yarn/spindle/interop/bench/workload"
)

const module = "github.com/spindle-yarn/spindle/"

// bench is what the trials of a run share.
type bench struct {
	options
	dir    string
	files  map[string]bool // those in dir that have been made
	hadoop *hadoop         // nil until a trial needs it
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
	return &bench{options: o, dir: dir, files: map[string]bool{}}, err
}

func (b *bench) close() error {
	b.stopHadoop()
	return os.RemoveAll(b.dir)
}

// made returns the file that build writes, calling it only the first time.
func (b *bench) made(name string, build func(file string) error) (string, error) {
	file := filepath.Join(b.dir, name)
	if !b.files[file] {
		if err := build(file); err != nil {
			return "", fmt.Errorf("make %s: %w", name, err)
		}
		b.files[file] = true
	}
	return file, nil
}

// goCommand runs a main package of this module, built as a user would build it.
func (b *bench) goCommand(ctx context.Context, pkg string, args ...string) (*exec.Cmd, error) {
	program, err := b.made(path.Base(pkg), func(file string) error {
		cmd := exec.CommandContext(ctx, "go", "build", "-tags=hadoop", "-buildvcs=false", "-o", file, module+pkg)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		_, err := timed(cmd, nil)
		return err
	})
	if err != nil {
		return nil, err
	}
	return exec.CommandContext(ctx, program, args...), nil
}

// A pair is the programs of the two sides, which take the same arguments and environment.
type pair struct {
	// spindle is a package of this module.
	spindle string
	java    jvm
	env     []string
}

func (b *bench) command(ctx context.Context, s side, p pair, args ...string) (cmd *exec.Cmd, err error) {
	if s == spindle {
		cmd, err = b.goCommand(ctx, p.spindle, args...)
	} else {
		cmd, err = b.javaCommand(ctx, p.java, args...)
	}
	if err != nil {
		return nil, err
	}
	cmd.Dir, cmd.Env = b.dir, append(os.Environ(), p.env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd, nil
}

// startWorkload starts a side's peer for the named workload.
func (b *bench) startWorkload(ctx context.Context, s side, p pair, name string, size int) (*peer, error) {
	cmd, err := b.command(ctx, s, p, name, strconv.Itoa(size))
	if err != nil {
		return nil, err
	}
	if b.profile != "" {
		cmd.Env = append(cmd.Env, workload.ProfileVariable+"="+filepath.Join(b.profile, name+".pprof"))
	}
	return startPeer(cmd)
}
