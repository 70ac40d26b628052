//go:build hadoop

package interop_test

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/internal/launch/launchtest"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

func nmRun(t *testing.T, tests map[string]func(*testing.T, *nmAM)) {
	c := cluster.Shared(t)
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newNMAM(t, c, 0))
		})
	}
}

func TestNodeLaunch(t *testing.T) {
	nmRun(t, map[string]func(*testing.T, *nmAM){
		"text arrives byte for byte":  nmTestText,
		"the longest text arrives":    nmTestLongText,
		"shell text and expansions":   nmTestExpansions,
		"files are linked":            nmTestFiles,
		"no AMRM token is handed on":  nmTestCredentials,
		"the node retries in place":   nmTestRetry,
		"an unknown service is final": nmTestUnknownService,
	})
}

func nmTestText(t *testing.T, am *nmAM) {
	for seed, locale := range []string{"C", "C.UTF-8"} {
		args := append(launchtest.Awkward(), rapid.SliceOfN(launchtest.Text(), 500, 500).Example(seed)...)
		env := launchtest.AsEnv(args)
		env["LC_ALL"], env["HOME"], env["USER"], env["PATH"], env["MALLOC_ARENA_MAX"] = locale, "/my $home", "me", "/nowhere", "3"
		launchtest.RequireEcho(t, am.output(launchtest.Echo(args, env)), args, env)
	}
}

func nmTestLongText(t *testing.T, am *nmAM) {
	arg := strings.Repeat(`{{"$é}}`, 16383) + "1234567"
	args, env := []string{arg, arg, arg, arg, arg}, map[string]string{"A": strings.Repeat("$", 65534), "B": strings.Repeat("x", len(arg)-2)}
	launchtest.RequireEcho(t, am.output(launchtest.Echo(args, env)), args, env)
}

func nmTestExpansions(t *testing.T, am *nmAM) {
	require.Equal(t, "$z:\"q\"|{{x}}|a b|same\n", am.output(records.Launch{
		Shell:       `echo "$A|${U:-${V:-$(echo '{{x}}')}}|$1|$([ "$L" -ef "${LOG_DIRS%%,*}" ] && echo same)"`,
		Args:        []string{"a b"},
		Env:         map[string]string{"Z": "$z"},
		ExpandedEnv: map[string]string{"A": `{{M}}<CPS>"q"`, "M": "${Z}", "L": "<LOG_DIR>"},
	}))
	require.Equal(t, `$a$b$c$d$e$f`, am.output(records.Launch{ // The node's own scan sees every other one.
		Shell:       `printf %s "$M"`,
		Env:         map[string]string{"A": "$a", "B": "$b", "C": "$c", "X": "$d", "Y": "$e", "Z": "$f"},
		ExpandedEnv: map[string]string{"M": "{{A}}{{B}}$C$X$Y$Z"},
	}))
	path := am.output(records.Launch{Shell: `printf %s "$PATH"`})
	require.Equal(t, "/mine:"+path+" /lib:\n", am.output(records.Launch{
		Shell: `echo "$PATH $LIBS"`, ExpandedEnv: map[string]string{"PATH": "/mine:$PATH", "LIBS": "/lib:{{LIBS}}"},
	}))
	require.Equal(t, "x:y\n", am.output(records.Launch{
		Raw: []string{"echo", "{{A}}<CPS>y", "1><LOG_DIR>/stdout"}, Env: map[string]string{"A": "x"},
	}))
}

func nmTestFiles(t *testing.T, am *nmAM) {
	var zipped bytes.Buffer
	w := zip.NewWriter(&zipped)
	entry, err := w.Create("inner")
	require.NoError(t, err)
	_, err = io.WriteString(entry, "3")
	require.NoError(t, err)
	require.NoError(t, w.Close())
	archive := am.file("a.zip", zipped.String())
	archive.Type, archive.Visibility = records.Archive, records.PrivateVisibility

	awkward := "it's a (fïle) #1 {{x}} %41"
	if cluster.AtLeast(3, 0) { // Before, ln takes it for an option.
		awkward = "-" + awkward
	}
	require.Equal(t, "123", am.output(records.Launch{
		Args:  []string{"cat", "--", awkward, "lib/deep/two", "unpacked/inner"},
		Files: map[string]records.LocalResource{awkward: am.file("o n e#%", "1"), "lib/deep/two": am.file("two", "2"), "unpacked": archive},
	}))
}

func nmTestCredentials(t *testing.T, am *nmAM) {
	own, ok := am.rm.Config().Credentials.Token(records.AMRMTokenKind, "")
	require.True(t, ok)
	own.Service = "renamed"
	am.rm.Config().Credentials.SetSecretKey("inherited", records.NewSecret("one"))
	file := am.output(records.Launch{
		Shell:   `cat "$HADOOP_TOKEN_FILE_LOCATION"`,
		Tokens:  []records.Token{own, {Kind: "OTHER", Service: "s", Identifier: []byte("i"), Password: records.NewSecret("p")}},
		Secrets: map[string]records.Secret{"added": records.NewSecret("two")},
	})
	var got security.Credentials
	require.NoError(t, got.UnmarshalBinary([]byte(file)))
	require.Len(t, got.Tokens(), 1)
	require.Equal(t, "OTHER", got.Tokens()["s"].Kind)
	require.Equal(t, "one", got.SecretKeys()["inherited"].Reveal())
	require.Equal(t, "two", got.SecretKeys()["added"].Reveal())
}

func nmTestRetry(t *testing.T, am *nmAM) {
	containers := am.obtain(2)
	l := am.marking("mark x; echo try; exit 3")
	l.Retry = records.Retry{Max: 2, ExitCodes: []int{3}}
	retried := am.start(containers[0], l)
	l.Retry.ExitCodes = []int{4}
	other := am.start(containers[1], l)
	require.EqualValues(t, 3, am.end(retried).ExitStatus)
	require.EqualValues(t, 3, am.end(other).ExitStatus)
	require.Equal(t, "xxx", am.marks(retried))
	require.Equal(t, "x", am.marks(other))
	require.Equal(t, "try\ntry\ntry\n", am.cluster.ContainerLog(retried.ID.String(), "stdout"))

	// Each failure leaves the window before the next comes, so one retry is never used up.
	forgiven := am.obtain(1)[0]
	l = am.marking(`mark x; [ "$(cat "$MARKS/$CONTAINER_ID")" = xxxx ]`)
	l.Retry = records.Retry{Max: 1, Window: time.Millisecond}
	if _, err := am.Start(am.ctx, forgiven, l); cluster.AtLeast(3, 1) {
		require.NoError(t, err)
		require.Zero(t, am.end(forgiven).ExitStatus)
		require.Equal(t, "xxxx", am.marks(forgiven))
	} else {
		require.ErrorIs(t, err, records.ErrUnsupported)
	}
}

func nmTestUnknownService(t *testing.T, am *nmAM) {
	l := records.Launch{Shell: "true", ServiceData: map[string]records.Secret{"nonesuch": records.NewSecret("x")}}
	_, err := am.Start(am.ctx, am.obtain(1)[0], l)
	require.ErrorIs(t, err, records.ErrInvalidLaunch)
	require.ErrorIs(t, err, records.ErrInvalidAuxService)
	require.NotErrorIs(t, err, nmclient.ErrUnusable)
}

func TestNodeCalls(t *testing.T) {
	nmRun(t, map[string]func(*testing.T, *nmAM){
		"start, status and stop":    nmTestStop,
		"stop all":                  nmTestStopAll,
		"signals":                   nmTestSignals,
		"update":                    nmTestUpdate,
		"localize":                  nmTestLocalize,
		"upgrades":                  nmTestUpgrades,
		"lost requests and replies": nmTestLostStarts,
		"a bad token in a batch":    nmTestAbortedBatch,
	})
}

func nmTestStop(t *testing.T, am *nmAM) {
	c := am.obtain(1)[0]
	_, err := am.Status(am.ctx, c)
	require.ErrorIs(t, err, nmclient.ErrUnknownContainer)
	require.ErrorIs(t, am.Stop(am.ctx, c), nmclient.ErrUnknownContainer)
	require.ErrorIs(t, am.Restart(am.ctx, c), nmclient.ErrUnknownContainer)

	am.awaitMarks(am.start(c, am.staying("a")), "a")
	_, err = am.Start(am.ctx, c, am.staying("b"))
	require.ErrorIs(t, err, nmclient.ErrAlreadyStarted)
	status, err := am.Status(am.ctx, c)
	require.NoError(t, err)
	require.Equal(t, records.ContainerRunning, status.State)
	require.Equal(t, c.Resource, status.Resource)

	require.NoError(t, am.Stop(am.ctx, c))
	require.Equal(t, records.StatusKilledByAM, am.end(c).ExitStatus)
	am.await("the node to forget it", func() bool { _, err = am.Status(am.ctx, c); return err != nil })
	require.ErrorIs(t, err, nmclient.ErrUnknownContainer)
	require.NoError(t, am.Stop(am.ctx, c))
	require.Equal(t, "a", am.marks(c))
}

func nmTestStopAll(t *testing.T, am *nmAM) {
	started := am.obtain(5)[1:]
	for _, c := range started {
		am.StartAsync(c, am.staying("a"))
	}
	require.NoError(t, am.StopAll(am.ctx, am.rm.Containers()))
	for _, c := range started {
		require.NoError(t, (<-am.Results()).Err)
		require.Equal(t, records.StatusKilledByAM, am.end(c).ExitStatus)
	}

	// Some of these stops come while the node prepares the launch.
	for range 4 {
		started = am.obtain(8)
		for i, c := range started {
			am.start(c, am.staying("a"))
			time.Sleep(time.Duration(i) * time.Millisecond)
			am.StopAsync(c)
		}
		for _, c := range started {
			status := am.end(c)
			require.Equal(t, records.StatusKilledByAM, status.ExitStatus, status.Diagnostics)
		}
	}
}

func nmTestSignals(t *testing.T, am *nmAM) {
	c := am.start(am.obtain(1)[0], am.marking(`trap 'mark T' TERM; mark a; while :; do sleep 0.1; done`))
	am.awaitMarks(c, "a")
	require.NoError(t, am.Signal(am.ctx, c, records.SignalTerminate))
	am.awaitMarks(c, "aT")
	require.NoError(t, am.Signal(am.ctx, c, records.SignalKill))
	require.EqualValues(t, 137, am.end(c).ExitStatus)

	c = am.obtain(1)[0]
	require.ErrorIs(t, am.Signal(am.ctx, c, records.SignalKill), nmclient.ErrUnknownContainer)
	fetching := am.staying("a")
	fetching.Files = map[string]records.LocalResource{"f": am.file("f", "")}
	am.StartAsync(c, fetching)
	require.NoError(t, am.Signal(am.ctx, c, records.SignalKill))
	require.EqualValues(t, 137, am.end(c).ExitStatus, "a signal that follows its start at once")

	// The JVM's children inherit SIGQUIT blocked, which bash does not undo.
	l := am.marking(`trap 'mark Q' QUIT; mark a; while :; do sleep 0.1; done`)
	l.Shell, l.Args = "", []string{"env", "--default-signal=QUIT", "bash", "-c", l.Shell}
	c = am.start(am.obtain(1)[0], l)
	am.awaitMarks(c, "a")
	require.NoError(t, am.Signal(am.ctx, c, records.SignalQuit))
	am.awaitMarks(c, "aQ")
}

func nmTestUpdate(t *testing.T, am *nmAM) {
	c := am.start(am.obtain(1)[0], am.staying("a"))
	am.awaitMarks(c, "a")
	larger := records.Resource{MemoryMB: 256, VCores: 1}
	require.NoError(t, am.rm.Increase(c.ID, larger))
	updated := nmEvent[amrm.Updated](am, nil).Container
	am.relay.DropReply("updateContainer")
	require.NoError(t, am.Update(am.ctx, updated))
	require.GreaterOrEqual(t, am.relay.Calls("updateContainer"), 2)
	am.await("the new size", func() bool { status, _ := am.Status(am.ctx, c); return status.Resource == larger })
	require.NoError(t, am.Update(am.ctx, updated))
	require.ErrorContains(t, am.Update(am.ctx, c), "update version")
	updated.Token.Password = records.NewSecret("wrong")
	require.ErrorIs(t, am.Update(am.ctx, updated), records.ErrInvalidContainer)
}

func nmTestLocalize(t *testing.T, am *nmAM) {
	c := am.obtain(1)[0]
	missing := am.file("missing", "")
	require.NoError(t, os.Remove(filepath.Join(am.dir, "missing")))
	am.StartAsync(c, am.marking(`until [ -e late ]; do sleep 0.1; done; mark "$(cat late)"; exec sleep 600`))
	require.NoError(t, am.Localize(am.ctx, c, map[string]records.LocalResource{"late": am.file("late", "L")}))
	am.awaitMarks(c, "L")
	require.NoError(t, am.Localize(am.ctx, c, map[string]records.LocalResource{"never": missing}))
	if !cluster.AtLeast(3, 3) {
		_, err := am.Localizations(am.ctx, c)
		require.ErrorIs(t, err, records.ErrUnsupported)
		return
	}
	states := map[string]records.Localization{}
	am.await("the failure", func() bool {
		all, _ := am.Localizations(am.ctx, c)
		for _, l := range all {
			states[l.Name] = l
		}
		return states["never"].State == records.LocalizationFailed
	})
	require.Equal(t, records.LocalizationCompleted, states["late"].State)
	require.Contains(t, states["never"].Diagnostics, "missing")
}

func nmTestUpgrades(t *testing.T, am *nmAM) {
	c := am.start(am.obtain(1)[0], am.staying("a"))
	am.awaitMarks(c, "a")
	require.NoError(t, am.Restart(am.ctx, c))
	am.awaitMarks(c, "aa")
	require.NoError(t, am.Upgrade(am.ctx, c, am.staying("b")))
	am.awaitMarks(c, "aab")
	require.NoError(t, am.Rollback(am.ctx, c))
	am.awaitMarks(c, "aaba")

	withFile := am.staying(`"$(cat new)"`)
	withFile.Files = map[string]records.LocalResource{"new": am.file("new", "c")}
	am.UpgradeAsync(c, withFile)
	require.NoError(t, am.Commit(am.ctx, c))
	am.awaitMarks(c, "aabac")
	require.ErrorContains(t, am.Rollback(am.ctx, c), "Nothing to rollback")

	require.NoError(t, am.Reinitialize(am.ctx, c, am.staying("d")))
	am.awaitMarks(c, "aabacd")
	require.ErrorContains(t, am.Commit(am.ctx, c), "Nothing to Commit")

	am.relay.DropReply("restartContainer")
	require.ErrorIs(t, am.Restart(am.ctx, c), nmclient.ErrUncertain)
	am.awaitMarks(c, "aabacdd")
}

func nmTestLostStarts(t *testing.T, am *nmAM) {
	for i, lose := range []func(string) <-chan struct{}{am.relay.DropReply, am.relay.DropRequest} {
		lose("startContainers")
		c := am.start(am.obtain(1)[0], am.marking("mark x"))
		require.Zero(t, am.end(c).ExitStatus)
		require.Equal(t, "x", am.marks(c))
		require.EqualValues(t, i+1, am.Stats().Retries)
	}
}

func nmTestAbortedBatch(t *testing.T, am *nmAM) {
	containers := am.obtain(6, am.cluster.NMs[0].Host)
	bad := &containers[3]
	bad.Token.Password = records.NewSecret("wrong")
	am.relay.Refuse(true) // until all are queued
	for _, c := range containers {
		am.StartAsync(c, am.marking("mark x"))
	}
	am.relay.Refuse(false)
	for range containers {
		res := <-am.Results()
		if res.Container.ID == bad.ID {
			require.ErrorIs(t, res.Err, records.ErrInvalidToken)
			require.ErrorIs(t, res.Err, nmclient.ErrUnusable)
			require.NotErrorIs(t, res.Err, nmclient.ErrUncertain)
			continue
		}
		require.NoError(t, res.Err)
		require.Zero(t, am.end(res.Container).ExitStatus)
		require.Equal(t, "x", am.marks(res.Container))
	}
	require.Empty(t, am.marks(*bad))
	require.Greater(t, am.relay.Calls("startContainers"), 2)
}
