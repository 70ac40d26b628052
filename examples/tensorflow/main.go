// Tensorflow runs a distributed TensorFlow job on YARN. It takes the command
// lines of Hops-TensorFlow; see README.md.
//
//	go run ./examples/tensorflow --local --strategy mirrored --workers 2 --main examples/tensorflow/scripts/mirrored.py
//
// One binary plays three parts: the submitter (submit.go), the ApplicationMaster
// (master.go), and the wrapper round each task's script (task.go).
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// The only argument with which the binary starts itself on a node.
const (
	asMaster = "as-master"
	asTask   = "as-task"
)

// Exit codes are those of Hops.
const (
	exitError     = 1
	exitJobFailed = 2
	exitBadValue  = 255
)

// An exitCodeError is an error with an exit code other than exitError.
type exitCodeError struct {
	error
	code int
}

func main() {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed stdout is an error like any other
	err := run(context.Background(), os.Args[1:])
	if err != nil {
		note("%v", err)
	}
	os.Exit(exitCode(err))
}

func run(ctx context.Context, args []string) error {
	if len(args) == 1 && args[0] == asMaster {
		return masterMain(ctx) // SIGTERM, as from a node that shuts down, ends only this attempt
	}
	// SIGHUP keeps its usual effect, so a job outlives the terminal that submitted it.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	if len(args) == 1 && args[0] == asTask {
		return taskMain(ctx)
	}
	o, err := parseOptions(args)
	if errors.Is(err, flag.ErrHelp) {
		printUsage(os.Stdout)
		return nil
	} else if err != nil {
		return fmt.Errorf("%w (see --help)", err)
	}
	for _, text := range o.notes {
		note("%s", text)
	}
	return submit(ctx, o)
}

func exitCode(err error) int {
	if coded, ok := errors.AsType[exitCodeError](err); ok {
		return coded.code
	} else if err != nil {
		return exitError
	}
	return 0
}

func note(format string, args ...any) { fmt.Fprintf(os.Stderr, "tensorflow: "+format+"\n", args...) }
