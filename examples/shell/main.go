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
	"io"
	"log/slog"
	"math"
	"os"
	"os/signal"
	"regexp"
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

// masterFlag, before all others, makes the program the AM.
const masterFlag = "--be-the-master"

func masterArgs(args []string) []string { return append([]string{masterFlag}, args...) }

var variable = regexp.MustCompile(`(?s)^([A-Za-z_]\w*)=(.*)`)

// parseFlags explains any error on usage.
func parseFlags(args []string, usage io.Writer) (options, error) {
	o := options{launch: records.Launch{Env: map[string]string{}}}
	if o.master = len(args) > 0 && args[0] == masterFlag; o.master {
		args = args[1:]
	}
	flags := flag.NewFlagSet("shell", flag.ContinueOnError)
	flags.IntVar(&o.count, "n", 1, "how many containers run the command")
	flags.Int64Var(&o.size.MemoryMB, "memory", 512, "`MB` for each container")
	vcores := flags.Int("vcores", 1, "virtual cores for each container")
	flags.StringVar(&o.queue, "queue", "", "the queue to submit to")
	flags.StringVar(&o.files, "files", "", "files for each container: `path[#name],...`")
	flags.StringVar(&o.archives, "archives", "", "archives to unpack for each container: `path[#name],...`")
	flags.Func("env", "a variable for the command: `NAME=value` (repeatable)", func(s string) error {
		match := variable.FindStringSubmatch(s)
		if match == nil {
			return errors.New("want NAME=value, with a name of letters, digits and underscores")
		}
		o.launch.Env[match[1]] = match[2]
		return nil
	})
	flags.StringVar(&o.keytab, "keytab", "", "log in with this keytab, which also lets the job outlive its tokens")
	flags.StringVar(&o.principal, "principal", "", "the Kerberos principal to log in as")
	flags.StringVar(&o.binary, "binary", appclient.Self, "this program built for the cluster's nodes")
	flags.BoolVar(&o.local, "local", false, "run on a fake cluster on this machine")
	flags.SetOutput(usage)
	flags.Usage = func() {
		fmt.Fprintln(usage, "usage: shell [flags] -- command [argument...]\n       shell [flags] -- sh -c 'pipes | and $VARIABLES'")
		flags.PrintDefaults()
	}
	err := flags.Parse(args)
	o.launch.Args, o.size.VCores = flags.Args(), int32(*vcores)
	switch {
	case err != nil:
		return o, err
	case flags.Arg(0) == "":
		err = errors.New("a command is needed")
	case o.count < 1 || o.size.MemoryMB < 1 || *vcores < 1 || *vcores > math.MaxInt32:
		err = errors.New("-n, --memory and --vcores must be at least 1, and --vcores at most 2147483647")
	default:
		return o, nil
	}
	fmt.Fprintln(usage, "shell:", err)
	flags.Usage()
	return o, err
}

func main() {
	o, err := parseFlags(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	} else if err != nil {
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // so that a closed stdout is an error, and we clean up
	err = run(ctx, o)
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
