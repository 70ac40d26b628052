package main

import (
	"errors"
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func parseLine(t *testing.T, line string) *options {
	t.Helper()
	o, err := parseOptions(strings.Split(line, "|"))
	require.NoError(t, err)
	return o
}

func TestDefaults(t *testing.T) {
	o := parseLine(t, "--main|a.py")
	one := role{Count: 1, MemoryMB: 2048, VCores: 1}
	require.Equal(t, map[string]role{worker: one, ps: one}, o.job.Roles)
	require.Equal(t, 15*time.Second, o.job.AllocationTimeout)
	require.Zero(t, o.lifetimeS)
	require.Empty(t, o.notes)

	roles := parseLine(t, "--main|a.py|--tensorboard").job.Roles
	require.Equal(t, []int{3072, 2048}, []int{roles[worker].MemoryMB, roles[ps].MemoryMB})
}

func TestEveryFormOfAFlag(t *testing.T) {
	for _, form := range []string{"--workers|010", "-workers|10", "--workers=10", "-workers=10", "-workers|10|--workers|x"} {
		require.Equal(t, 10, parseLine(t, "-main|a.py|"+form).workers, form)
	}
}

func TestEveryFlagOfHopsReachesTheSubmission(t *testing.T) {
	o := parseLine(t, strings.Join(strings.Fields(`--main dir/a.py --am_jar x.jar --workers 3 --pses 2 --memory 1024 --vcores 2
		--gpus 1 --python /opt/python --protocol grpc+verbs --allocation_timeout 30 --env A=1 --env B --hdfs_user u --tensorboard
		--debug --name job --files b.py,c.zip --queue q --am_memory 192 --am_vcores 2 --am_priority 4 --application_timeout 60
		--max_app_attempts 3 --attempt_failures_validity_interval 5000 --node_label_expression gpu --log_properties l
		--domain d --view_acls v --modify_acls m --create --keep_containers_across_application_attempts --args -x 1`), "|"))
	files, err := o.shippedFiles()
	require.NoError(t, err)
	require.Equal(t, job{
		Name: "job", Roles: map[string]role{worker: {3, 1024, 2, 1}, ps: {2, 1024, 2, 0}}, Retries: 3,
		AllocationTimeout: 30 * time.Second, StartTimeout: 15 * time.Minute,
		Python: "/opt/python", Main: "a.py", Args: []string{"-x", "1"}, Env: map[string]string{"A": "1", "B": ""},
		Files: []string{"b.py", "c.zip"}, Protocol: "grpc+verbs", Domain: "d", TensorBoard: true, Debug: true,
	}, o.job)
	s, err := o.submission(files)
	require.NoError(t, err)
	require.Equal(t,
		[]any{"q", "gpu", int32(4), time.Minute, int32(3), 5 * time.Second, true, "<memory:192, vCores:2>"},
		[]any{s.Queue, s.NodeLabel, s.Priority, s.Lifetime, s.MaxAttempts, s.AttemptWindow, s.KeepContainers, s.AMResource.String()})
	require.Regexp(t, `^--am_jar is ignored.*--hdfs_user is ignored.*--log_properties is ignored`, strings.Join(o.notes, " "))
}

func TestArgs(t *testing.T) {
	for line, want := range map[string]string{
		"--args|--lr|0.1|-v|--workers|2":   "--lr|0.1|-v",
		"--args=a|b|-memory=1|--args|c":    "a|b|c",
		"--args|--lr 0.1  --workers 3":     "--lr|0.1|--workers|3",
		"--args|--|x|--debug":              "--|x",
		"--args|--strategy|mine|--local":   "--strategy|mine|--local",
		"--args|--rate=1|-h|$(x)":          "--rate=1|-h|$(x)",
		"--arg|a b|--arg|--debug|--arg||x": "a b|--debug|",
	} {
		require.Equal(t, strings.Split(want, "|"), parseLine(t, "--main|a.py|"+line).job.Args, line)
	}
	require.Equal(t, []string{"--local follows --args, so it goes to the script"}, parseLine(t, "--main|a.py|--args|--local").notes)
}

func TestExitCodesOfBadCommandLines(t *testing.T) {
	for line, want := range map[string]int{
		"--main a.py --nonsense":                              exitError,
		"--main":                                              exitError,
		"--main --workers 2":                                  exitError,
		"":                                                    exitBadValue,
		"--main a.py --workers 0":                             exitBadValue,
		"--main a.py --workers many":                          exitBadValue,
		"--main a.py --workers 2000":                          exitBadValue,
		"--main a.py --memory -1":                             exitBadValue,
		"--main a.py --vcores 4294967297":                     exitBadValue,
		"--main a.py --env =x":                                exitBadValue,
		"--main a.py --env TF_CONFIG={}":                      exitBadValue,
		"--main a.py --retries 1":                             exitBadValue,
		"--main a.py --strategy other":                        exitBadValue,
		"--main a.py --strategy mirrored --pses 1":            exitBadValue,
		"--main a.py --strategy parameter-server --pses 0":    exitBadValue,
		"--main a.py --files x#__pyfiles__/y":                 exitBadValue,
		"--main a.py --python env/bin/python --archives e.gz": exitBadValue,
	} {
		require.Equal(t, want, exitCode(run(t.Context(), strings.Fields(line))), line)
	}
}

func TestTheREADMEListsEveryFlag(t *testing.T) {
	readme, err := os.ReadFile("README.md")
	require.NoError(t, err)
	o := newOptions()
	for _, set := range []*flag.FlagSet{&o.hops, &o.added} {
		set.VisitAll(func(f *flag.Flag) { require.Regexp(t, "`--"+f.Name+"[` ]", string(readme)) })
	}
}

func FuzzCommandLine(f *testing.F) {
	f.Add("--main\x00a.py\x00--args\x00-x\x00y z\x00-workers=2\x00--env\x00A=b", "a b")
	f.Add("-main=hdfs:///a%20b.py\x00--strategy\x00parameter-server\x00--evaluator\x00--files\x00a,b#c\x00--local\x00--python\x00x/y", "--help")
	f.Fuzz(func(t *testing.T, line, arg string) {
		o, err := parseOptions(append([]string{"--arg", arg}, strings.Split(line, "\x00")...))
		if err != nil {
			require.True(t, errors.Is(err, flag.ErrHelp) || exitCode(err) == exitError || exitCode(err) == exitBadValue)
			return
		}
		require.Equal(t, arg, o.job.Args[0])
		require.Positive(t, o.job.Roles[o.job.lead()].Count)
		require.LessOrEqual(t, o.workers+o.pses, maxTasks)
		for _, r := range o.job.Roles {
			require.NoError(t, r.size().Validate())
			require.Positive(t, min(r.MemoryMB, r.VCores))
		}
		if files, err := o.shippedFiles(); err == nil {
			s, err := o.submission(files)
			require.NoError(t, err)
			require.GreaterOrEqual(t, min(s.Lifetime, s.AttemptWindow, o.job.AllocationTimeout), time.Duration(0))
		}
	})
}
