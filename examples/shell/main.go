// Shell runs a command in several YARN containers and prints their output.
//
//	go run ./examples/shell --local -n 3 -- echo hello
//
// Without --local it uses the cluster in HADOOP_CONF_DIR. The program is both
// the submitter (submit.go) and, on a node, its own ApplicationMaster (master.go).
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/records"
)

// A job is what the AM needs to know. It gets the submitter's own command line.
type job struct {
	count  int
	size   records.Resource
	launch records.Launch
}

type options struct {
	job

	master, local                  bool
	queue, files, archives, binary string
	keytab, principal              string
}

func parseFlags() options {
	o := options{launch: records.Launch{Env: map[string]string{}}}
	flag.IntVar(&o.count, "n", 1, "how many containers run the command")
	flag.Int64Var(&o.size.MemoryMB, "memory", 512, "`MB` for each container")
	vcores := flag.Int("vcores", 1, "virtual cores for each container")
	flag.StringVar(&o.queue, "queue", "", "the queue to submit to")
	flag.StringVar(&o.files, "files", "", "files for each container: `path[#name],...`")
	flag.StringVar(&o.archives, "archives", "", "archives to unpack for each container: `path[#name],...`")
	flag.Func("env", "a variable for the command: `NAME=value` (repeatable)", func(s string) error {
		name, value, ok := strings.Cut(s, "=")
		if o.launch.Env[name] = value; !ok || name == "" {
			return errors.New("want NAME=value")
		}
		return nil
	})
	flag.StringVar(&o.keytab, "keytab", "", "log in with this keytab, which also lets the job outlive its tokens")
	flag.StringVar(&o.principal, "principal", "", "the Kerberos principal to log in as")
	flag.StringVar(&o.binary, "binary", appclient.Self, "this program built for the cluster's nodes")
	flag.BoolVar(&o.local, "local", false, "run on a fake cluster on this machine")
	flag.BoolVar(&o.master, "master", false, "be the ApplicationMaster (the submitter sets this)")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: shell [flags] -- command [argument...]")
		flag.PrintDefaults()
	}
	flag.Parse()
	o.launch.Args, o.size.VCores = flag.Args(), int32(min(*vcores, 1<<20))
	if flag.NArg() == 0 || o.count < 1 || o.size.MemoryMB < 1 || *vcores < 1 {
		fmt.Fprintln(os.Stderr, "shell: a command is needed, and -n, --memory and --vcores must be at least 1")
		flag.Usage()
		os.Exit(2)
	}
	return o
}

func main() {
	o := parseFlags()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // so that a closed stdout is an error, and we clean up
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "shell:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) error {
	if !o.master {
		return submit(ctx, o)
	}
	cfg, err := amrm.ConfigFromEnv()
	if err != nil {
		return err
	}
	cfg.Logger = slog.Default()
	return runMaster(ctx, cfg, o.job)
}
