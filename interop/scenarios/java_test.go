//go:build hadoop

package scenarios_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/yarntest"
)

// YarnClient submits a Java AM, which the fake runs as a process. Its AMRMClient
// and NMClient run three containers.
func TestJavaClientsRunAJobOnTheFakeCore(t *testing.T) {
	c, dir := yarntest.New(t, yarntest.Config{Processes: true}), t.TempDir()
	tokens, err := c.ClientConfigFor("alice").Identity.Credentials().MarshalBinary()
	require.NoError(t, err)
	hostname, err := os.Hostname()
	require.NoError(t, err)
	tokenFile, hostsFile := filepath.Join(dir, "tokens"), filepath.Join(dir, "hosts")
	require.NoError(t, os.WriteFile(tokenFile, tokens, 0o600))
	require.NoError(t, os.WriteFile(hostsFile, []byte("127.0.0.1 localhost "+hostname+"\n"), 0o600)) // so that no JVM asks DNS

	job := cluster.Java(t, "FakeJob")
	java := slices.Insert(job.Args, 1, "-Djdk.net.hosts.file="+hostsFile)
	job.Args = slices.Concat(java, []string{c.Conf().Get(rm + "address"), c.Conf().Get(rm + "scheduler.address")}, java)
	job.Env = append(os.Environ(), "HADOOP_TOKEN_FILE_LOCATION="+tokenFile)
	require.Equal(t, "3 nodes, RUNNING queue, FINISHED SUCCEEDED [-105, 0, 0]\n", cluster.Output(t, job))

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	app := c.Applications()[0]
	report, err := app.Wait(ctx)
	require.NoError(t, err)
	assert.Equal(t, "alice", report.User)
	assert.NoError(t, app.Check())
	var output []string
	for _, container := range app.Containers()[2:] {
		stdout, err := c.Log(container.ID, "stdout")
		require.NoError(t, err)
		output = append(output, stdout)
	}
	assert.Equal(t, []string{"task 2\n", "task 3\n"}, output)
	assert.Zero(t, app.Containers()[0].ExitStatus, "the AM's own")
}
