package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/spindle-yarn/spindle/appclient"
)

// maxTasks keeps TF_CONFIG, which lists every task, within the 128 KiB that Linux allows a variable.
const maxTasks = 2000

// tensorBoardMB is added to the default size of the role that runs TensorBoard,
// which would otherwise pass YARN's default limit on virtual memory.
const tensorBoardMB = 1024

// options are the command line: the job, and what only the submitter needs.
type options struct {
	commandLine
	job job

	main, files, archives, binary   string
	queue, label, keytab, principal string
	viewACLs, modifyACLs            string

	local, help, createDomain, keepContainers, evaluator bool

	workers, pses, gpus                        int
	memory, vcores                             map[string]*int // by role, and for all under ""
	amMemory, amVCores, amPriority             int
	attempts, attemptWindowMS                  int
	lifetimeS, allocationTimeoutS, startLimitS int
}

func newOptions() *options {
	o := &options{job: job{Env: map[string]string{}}, memory: map[string]*int{}, vcores: map[string]*int{}}
	for _, name := range append([]string{""}, roleNames...) {
		o.memory[name], o.vcores[name] = new(int), new(int)
	}
	o.defineHopsFlags(&o.hops)
	o.defineAddedFlags(&o.added)
	return o
}

func numberVar(set *flag.FlagSet, n *int, name string, value, least int, usage string) {
	*n = value
	set.Var(number{n, least, math.MaxInt32}, name, usage)
}

func (o *options) defineHopsFlags(set *flag.FlagSet) {
	set.StringVar(&o.main, "main", "", "the script that every task runs: a `path` or an hdfs:// URL")
	set.Var(repeatable(func(s string) error {
		o.job.Args = append(o.job.Args, strings.Fields(s)...)
		return nil
	}), "args", "the script's arguments: all `words` up to the next of Hops's flags, split at spaces")
	set.Var(repeatable(o.setEnv), "env", "a variable for the script, as `NAME=value`; repeatable. $APPID is the application's ID")
	set.StringVar(&o.files, "files", "", "files and directories for each task: `path[#name],...`")
	set.StringVar(&o.job.Python, "python", "", "the interpreter's `path` on the nodes or in an archive (python, or else python3)")
	set.StringVar(&o.job.Name, "name", "", "the application's `name` (the script's)")
	set.StringVar(&o.job.Protocol, "protocol", "", "the `protocol` of yarntf's server")
	set.BoolVar(&o.job.TensorBoard, "tensorboard", false, "run TensorBoard beside the chief or worker 0, whose role then has 3072 MB by default")

	numberVar(set, &o.workers, "workers", 1, 1, "the `number` of workers")
	numberVar(set, &o.pses, "pses", 1, 0, "the `number` of parameter servers; a mirrored job has none")
	numberVar(set, o.memory[""], "memory", 2048, 1, "`MB` for each task")
	numberVar(set, o.vcores[""], "vcores", 1, 1, "the `number` of virtual cores for each task")
	numberVar(set, &o.gpus, "gpus", 0, 0, "the `number` of GPUs for each worker")
	numberVar(set, &o.allocationTimeoutS, "allocation_timeout", 15, 0, "`seconds` in which all containers must be granted; 0 is no limit")
	numberVar(set, &o.lifetimeS, "application_timeout", 0, 0, "`seconds` after which the job is killed (no limit)")

	set.StringVar(&o.queue, "queue", "default", "the `queue` to submit to")
	set.StringVar(&o.label, "node_label_expression", "", "the node `label` of all containers")
	numberVar(set, &o.amMemory, "am_memory", 1024, 0, "`MB` for the ApplicationMaster")
	numberVar(set, &o.amVCores, "am_vcores", 1, 0, "the `number` of virtual cores for the ApplicationMaster")
	numberVar(set, &o.amPriority, "am_priority", 0, 0, "the application's `priority` in its queue")
	numberVar(set, &o.attempts, "max_app_attempts", 1, 0, "the `number` of times that the ApplicationMaster may fail")
	o.attemptWindowMS = -1
	set.Var(number{&o.attemptWindowMS, -1, math.MaxInt >> 20}, "attempt_failures_validity_interval", "`milliseconds` for which such a failure counts; -1 is for ever")
	set.BoolVar(&o.keepContainers, "keep_containers_across_application_attempts", false, "let tasks run until the next attempt stops them")

	set.StringVar(&o.job.Domain, "domain", "", "the `ID` of the timeline domain")
	set.BoolVar(&o.createDomain, "create", false, "create that domain")
	set.StringVar(&o.viewACLs, "view_acls", "", "who may read the new domain, as an `ACL`")
	set.StringVar(&o.modifyACLs, "modify_acls", "", "who may write to the new domain, as an `ACL`")

	set.BoolVar(&o.job.Debug, "debug", false, "log more, here and in the ApplicationMaster")
	set.BoolVar(&o.help, "help", false, "print this")
	for _, unused := range [][2]string{
		{"am_jar", "this binary is the ApplicationMaster"},
		{"log_properties", "there is no log4j; see --debug"},
		{"hdfs_user", "the job runs as its submitter"},
	} {
		set.Func(unused[0], "a `value` that is ignored: "+unused[1], func(string) error {
			o.notef("--%s is ignored: %s", unused[0], unused[1])
			return nil
		})
	}
}

func (o *options) defineAddedFlags(set *flag.FlagSet) {
	set.StringVar(&o.job.Strategy, "strategy", hops, "`mirrored|parameter-server` (Hops's roles and rules)")
	set.BoolVar(&o.evaluator, evaluator, false, "add an evaluator, whose end decides nothing")
	for _, name := range roleNames {
		numberVar(set, o.memory[name], name+"_memory", 0, 1, "`MB` for each "+name+" (--memory)")
		numberVar(set, o.vcores[name], name+"_vcores", 0, 1, "the `number` of virtual cores for each "+name+" (--vcores)")
	}
	numberVar(set, &o.job.Retries, "retries", 3, 0, "under a strategy, the `number` of times that a worker may fail")
	numberVar(set, &o.startLimitS, "start_timeout", 900, 1, "`seconds` that a task waits for the others to fetch their files and start")
	set.Var(repeatable(func(s string) error {
		o.job.Args = append(o.job.Args, s)
		return nil
	}), "arg", "one `argument` for the script, exactly as it is; repeatable")
	set.StringVar(&o.archives, "archives", "", "archives to unpack for each task: `path[#name],...`")
	set.StringVar(&o.keytab, "keytab", "", "the `path` of a keytab to log in with, which lets the job outlive its tokens")
	set.StringVar(&o.principal, "principal", "", "the Kerberos `principal` to log in as")
	set.StringVar(&o.binary, "binary", appclient.Self, "the `path` of this program as built for the nodes")
	set.BoolVar(&o.local, "local", false, "run on a fake cluster on this machine")
}

func (o *options) setEnv(pair string) error {
	name, value, _ := strings.Cut(pair, "=")
	switch name = strings.TrimSpace(name); name {
	case "":
		return errors.New("want NAME=value")
	case "TF_CONFIG", "TF_GRPC_REUSE_PORT":
		return fmt.Errorf("%s is set for each task, and cannot be given", name)
	}
	o.job.Env[name] = value
	return nil
}

func parseOptions(args []string) (*options, error) {
	o := newOptions()
	if err := o.parse(args); err != nil {
		return nil, err
	}
	j := &o.job
	if j.Strategy == mirrored && !o.given["pses"] {
		o.pses = 0
	}
	switch {
	case o.help:
		return nil, flag.ErrHelp
	case o.main == "":
		return nil, badValue("--main is needed")
	case j.Strategy != hops && j.Strategy != mirrored && j.Strategy != parameterServer:
		return nil, badValue("--strategy is %s or %s, not %q", mirrored, parameterServer, j.Strategy)
	case j.Strategy == mirrored && o.pses > 0:
		return nil, badValue("--strategy mirrored has workers only, so --pses must be 0")
	case j.Strategy == parameterServer && o.pses == 0:
		return nil, badValue("--strategy parameter-server needs --pses of at least 1")
	case j.Strategy == hops && o.given["retries"] && j.Retries > 0:
		return nil, badValue("--retries needs a --strategy: under Hops's rules no task runs twice")
	case o.workers > maxTasks-o.pses:
		return nil, badValue("--workers and --pses add up to more than the limit of %d", maxTasks)
	}

	counts := map[string]int{worker: o.workers, ps: o.pses}
	if j.Strategy == parameterServer {
		counts[chief] = 1
	}
	if o.evaluator {
		counts[evaluator] = 1
	}
	j.Roles = map[string]role{}
	for name, count := range counts {
		r := role{Count: count, MemoryMB: cmp.Or(*o.memory[name], *o.memory[""]), VCores: cmp.Or(*o.vcores[name], *o.vcores[""])}
		if name == worker {
			r.GPUs = o.gpus
		}
		if j.TensorBoard && name == j.lead() && !o.given["memory"] && !o.given[name+"_memory"] {
			r.MemoryMB += tensorBoardMB
		}
		j.Roles[name] = r
	}
	j.AllocationTimeout, j.StartTimeout = seconds(o.allocationTimeoutS), seconds(o.startLimitS)
	return o, nil
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }

func printUsage(w io.Writer) {
	o := newOptions()
	row := func(f *flag.Flag) {
		value, usage := flag.UnquoteUsage(f)
		if !isSwitch(f) && f.DefValue != "" && !strings.HasSuffix(usage, ")") {
			usage += " (" + f.DefValue + ")"
		}
		fmt.Fprintf(w, "  --%s\n        %s\n", strings.TrimSpace(f.Name+" "+value), usage)
	}
	fmt.Fprint(w, "usage: tensorflow [flags] --main FILE [--args WORD...]\n\nHops's flags, with defaults in brackets:\n")
	o.hops.VisitAll(row)
	fmt.Fprint(w, "\nFurther flags, which go before --args:\n")
	o.added.VisitAll(row)
}
