package launch_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/spindle-yarn/spindle/internal/launch"
	"github.com/spindle-yarn/spindle/internal/launch/launchtest"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// A node runs launches through real bash, in directories of its own.
type node struct {
	dir, logs string
	env       []string
	links     map[string]string
	pid       int // of the last launch
}

func newNode(t *testing.T) *node {
	dir := t.TempDir()
	n := &node{dir: dir, logs: filepath.Join(dir, "log $dir")}
	require.NoError(t, os.Mkdir(n.logs, 0o700))
	return n
}

// sent is l's context after a trip over the wire.
func sent(t require.TestingT, l records.Launch) wire.LaunchContext {
	c, err := launch.Encode(l, nil)
	require.NoError(t, err)
	c, err = wire.Decode(wire.AppendLaunchContext(nil, c), wire.Reader.LaunchContext)
	require.NoError(t, err)
	return c
}

func (n *node) try(t require.TestingT, l records.Launch) error {
	script := launch.Script(sent(t, l), launch.Site{LogDir: n.logs, Links: n.links, Env: []wire.Variable{
		{Name: "HOME", Value: "/home/"}, {Name: "LOG_DIRS", Value: n.logs},
	}})
	require.NoError(t, os.WriteFile(filepath.Join(n.dir, "launch_container.sh"), []byte(script), 0o600))
	cmd := exec.Command("bash", "launch_container.sh")
	cmd.Dir, cmd.Env = n.dir, append([]string{"PATH=" + os.Getenv("PATH")}, n.env...)
	err := cmd.Run()
	require.NotNil(t, cmd.Process, "%v", err)
	n.pid = cmd.Process.Pid
	return err
}

// take returns a log file and removes it.
func (n *node) take(name string) string {
	data, _ := os.ReadFile(filepath.Join(n.logs, name))
	_ = os.Remove(filepath.Join(n.logs, name))
	return string(data)
}

func (n *node) run(t require.TestingT, l records.Launch) (stdout string) {
	err := n.try(t, l)
	require.NoError(t, err, "%s%s", n.take("prelaunch.err"), n.take("stderr"))
	return n.take("stdout")
}

func (n *node) requireArrives(t require.TestingT, args []string, env map[string]string) {
	launchtest.RequireEcho(t, n.run(t, launchtest.Echo(args, env)), args, env)
}

func TestAwkwardTextArrivesByteForByte(t *testing.T) {
	for _, locale := range []string{"C", "C.UTF-8"} {
		n := newNode(t)
		n.env = []string{"LC_ALL=" + locale}
		args := launchtest.Awkward()
		n.requireArrives(t, args, launchtest.AsEnv(args))
	}
}

func TestAnyTextArrivesByteForByte(t *testing.T) {
	n := newNode(t)
	texts := rapid.SliceOfN(launchtest.Text(), 20, 60)
	for seed := range 100 {
		n.env = []string{"LC_ALL=" + []string{"C", "C.UTF-8"}[seed%2]}
		args := texts.Example(seed)
		n.requireArrives(t, args, launchtest.AsEnv(args))
	}
}

func TestTheLongestTextsArrive(t *testing.T) {
	const longest = 128<<10 - 1
	arg := strings.Repeat(`$"`, longest)[:longest]
	newNode(t).requireArrives(t, []string{arg, arg, arg, arg}, map[string]string{"V": arg[:longest/2-1], "W": strings.Repeat("x", longest-2)})
}

func TestVariablesThatTheScriptWouldSpoilArrive(t *testing.T) {
	env, err := exec.LookPath("env")
	require.NoError(t, err)
	n := newNode(t)
	n.links = map[string]string{"lib/data": "/dev/null"}
	out := n.run(t, records.Launch{
		Args:        []string{env},
		Env:         map[string]string{"PATH": "/nowhere", "USER": "$me"},
		ExpandedEnv: map[string]string{"HOME": "$LOG_DIRS/home"},
	})
	require.Subset(t, strings.Split(out, "\n"), []string{"PATH=/nowhere", "USER=$me", "HOME=" + n.logs + "/home"})
	require.NotContains(t, out, "SPINDLE")
}

func TestAVariableThatMentionsItselfExtendsTheNodes(t *testing.T) {
	n := newNode(t)
	n.env, n.links = []string{"LIBS=/node"}, map[string]string{"data": "/dev/null"}
	out := n.run(t, records.Launch{
		Shell:       `echo "$LIBS $PATH"`,
		ExpandedEnv: map[string]string{"LIBS": "/mine:{{LIBS}}", "PATH": "/mine:$PATH"},
	})
	require.Equal(t, "/mine:/node /mine:"+os.Getenv("PATH")+"\n", out)
}

func TestEveryVariableOfBashArrivesOrIsRefused(t *testing.T) {
	n := newNode(t)
	names := strings.Fields(n.run(t, records.Launch{Shell: "compgen -v"}))
	require.Contains(t, names, "UID")
	for _, name := range append(names, "PS3", "OPTARG", "REPLY", "CDPATH", "GLOBIGNORE", "COLUMNS", "TMOUT", "HISTFILE") {
		env := map[string]string{name: "7"}
		if _, err := launch.Encode(launchtest.Echo(nil, env), nil); err == nil {
			n.requireArrives(t, nil, env)
		}
	}
}

func TestShellTextIsNotExpandedByTheNode(t *testing.T) {
	out := newNode(t).run(t, records.Launch{
		Shell: "echo \"${A:-${B:-'{{x}}'}}\" '<CPS>'\necho \"$1|$#\" | tr a-z A-Z # the end",
		Args:  []string{"one $two", ""},
	})
	require.Equal(t, "'{{x}}' <CPS>\nONE $TWO|2\n", out)
}

func TestExpansionsAreAChoice(t *testing.T) {
	n := newNode(t)
	out := n.run(t, records.Launch{
		Shell:       `echo "$A"`,
		Env:         map[string]string{"Z": "$z"},
		ExpandedEnv: map[string]string{"A": `{{M}}<CPS>"a b" \$M \"q\" \`, "M": "${Z}@<LOG_DIR>"},
	})
	require.Equal(t, `$z@`+n.logs+`:"a b" $M "q" \`+"\n", out)

	require.Equal(t, "/home/:x\n", n.run(t, records.Launch{Raw: []string{"echo", "{{HOME}}<CPS>x", ">'<LOG_DIR>/stdout'"}}))
}

func TestTheProgramIsTheContainersOwnProcess(t *testing.T) {
	n := newNode(t)
	out := n.run(t, records.Launch{Args: []string{"sh", "-c", "echo $$"}})
	require.Equal(t, strconv.Itoa(n.pid)+"\n", out)
}

func TestOutputGoesWhereItIsToldAndIsKeptOverARetry(t *testing.T) {
	n := newNode(t)
	l := records.Launch{Shell: "echo out; echo err >&2", Stdout: "my $out", Stderr: filepath.Join(n.logs, "elsewhere")}
	require.Empty(t, n.run(t, l)+n.run(t, l))
	require.Equal(t, "out\nout\n", n.take("my $out"))
	require.Equal(t, "err\nerr\n", n.take("elsewhere"))
}

func TestBashsComplaintsGoToStderr(t *testing.T) {
	n := newNode(t)
	require.ErrorContains(t, n.try(t, records.Launch{Args: []string{"-no-such-program"}}), "127")
	require.Contains(t, n.take("stderr"), "-no-such-program: not found")
	require.Error(t, n.try(t, records.Launch{Shell: "if"}))
	require.Contains(t, n.take("stderr"), "syntax error")
}

func TestVariablesThatANodeOverlooksAreExpandedFirst(t *testing.T) {
	l := records.Launch{
		Shell:       `printf %s "$A|$B"`,
		Env:         map[string]string{"X": "$x", "Z": `"z"`},
		ExpandedEnv: map[string]string{"A": "{{X}}{{Y}}{{Z}}", "B": "}$X$Y", "Y": "$X"},
	}
	require.Equal(t, `$x$x"z"|}$x$x`, newNode(t).run(t, l))
	require.Equal(t, l, roundTrip(t, l))
}
