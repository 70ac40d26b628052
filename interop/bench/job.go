//go:build hadoop

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"

	"github.com/spindle-yarn/spindle/interop/cluster"
)

const (
	containersInJob = 10

	shellArtifact = "org.apache.hadoop:hadoop-yarn-applications-distributedshell:${hadoop.release}:"
	shellPackage  = "org.apache.hadoop.yarn.applications.distributedshell."
)

// enterJob times a submitter from its exec to its exit: examples/shell, or Hadoop's distributed shell.
func enterJob(ctx context.Context, b *bench, s side, _ int) (runner, error) {
	return runner{round: func() (sample, error) {
		cmd, err := b.submitter(ctx, s)
		if err != nil {
			return sample{}, err
		}
		got, err := timed(cmd, nil)
		if err != nil {
			return sample{}, err
		}
		return got, b.hadoop.checkLatest(ctx, containersInJob+1)
	}}, nil
}

func (b *bench) submitter(ctx context.Context, s side) (*exec.Cmd, error) {
	shell := func(class string) jvm {
		return jvm{main: shellPackage + class, artifacts: []string{shellArtifact}, conf: b.hadoop.ConfDir, options: briefJVM, cached: true}
	}
	programs, count := pair{"examples/shell", shell("Client"), b.hadoop.env}, strconv.Itoa(containersInJob)
	if s == spindle {
		return b.command(ctx, s, programs, "-n", count, "--memory", "128", "--", "true")
	}
	// The distributed shell has no flag for its AM's options, so they come through the node's environment.
	master, err := b.javaCommand(ctx, shell("ApplicationMaster"))
	if err != nil {
		return nil, err
	}
	var options []byte
	for _, option := range master.Args[1 : len(master.Args)-1] {
		options = fmt.Appendf(options, "%q\n", option)
	}
	if err := os.WriteFile(b.hadoop.masterOptions, options, 0o644); err != nil {
		return nil, err
	}
	h, err := cluster.Install()
	if err != nil {
		return nil, err
	}
	jar, err := fetch(h, shellArtifact)
	if err != nil {
		return nil, err
	}
	return b.command(ctx, s, programs,
		"-jar", jar[0], "-master_memory", "512", "-num_containers", count, "-container_memory", "128", "-shell_command", "true")
}
