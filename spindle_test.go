package spindle_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func TestRunSurvivesAnRMRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := yarntest.New(t, yarntest.Config{Run: yarntest.RunFor(time.Hour, 0)})
		app := cluster.NewApplication(yarntest.AppConfig{})
		time.AfterFunc(30*time.Minute, func() { cluster.RestartRM() })

		require.NoError(t, run(t.Context(), app.AMConfig(), 10, []string{"work"}))
		require.Len(t, app.Containers(), 10)
		require.NoError(t, app.Check())
	})
}

func TestRunReplacesWhatIsTakenAndReportsWhatFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := yarntest.New(t, yarntest.Config{Run: yarntest.RunFor(time.Hour, 7)})
		app := cluster.NewApplication(yarntest.AppConfig{})
		time.AfterFunc(time.Minute, func() { cluster.Preempt(app.Running()[0].ID, 0) })

		require.ErrorContains(t, run(t.Context(), app.AMConfig(), 1, []string{"work"}), "exited with 7")
		require.Len(t, app.Containers(), 2)
		require.Equal(t, records.Failed, app.Report().FinalStatus)
	})
}

func TestTheOverviewShowsTheTestedAM(t *testing.T) {
	overview, err := os.ReadFile("doc.go")
	require.NoError(t, err)
	example, err := os.ReadFile("example_test.go")
	require.NoError(t, err)
	var code strings.Builder
	for line := range strings.Lines(string(overview)) {
		if rest, ok := strings.CutPrefix(line, "//\t"); ok {
			code.WriteString(rest)
		}
	}
	require.Contains(t, code.String(), "func run(")
	require.Contains(t, strings.ReplaceAll(string(example), "\n\n", "\n"), code.String())
}

func TestAnAMLinksOnlyWhatItNeeds(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "./amrm", "./nmclient").Output()
	require.NoError(t, err)
	require.Contains(t, string(out), "spindle/internal/rpc\n")
	for name := range strings.FieldsSeq(string(out)) {
		require.NotRegexp(t, `hdfs|filestore|appclient|prometheus|cobra|^net/http$|^testing$|^flag$|/pflag$`, name)
	}
}
