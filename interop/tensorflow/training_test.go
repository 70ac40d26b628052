//go:build hadoop && tensorflow

package tensorflow_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/interop/cluster"
)

const (
	mirrored        = "--strategy mirrored --workers 2 --main " + scripts + "mirrored.py"
	parameterServer = "--strategy parameter-server --workers 2 --main " + scripts + "parameter_server.py"
	trained         = "all 2 workers contributed"
)

func TestMirroredCore(t *testing.T) {
	stdout, stderr := submit(t, yarn(t), mirrored).ends(0)
	require.Contains(t, stdout, trained)
	require.Equal(t, 2, strings.Count(stderr, "]: starting"))
}

func TestParameterServer(t *testing.T) {
	stdout, stderr := submit(t, yarn(t), parameterServer).ends(0)
	require.Contains(t, stdout, trained)
	require.Equal(t, 4, strings.Count(stderr, "]: starting"))
}

func TestAHopsCommandLineAndItsTimeline(t *testing.T) {
	c := yarn(t)
	j := submit(t, c, "-am_jar hops.jar -workers 2 -pses=1 --am_memory 1024 -domain models -create -view_acls bob -main "+scripts+"between_graph.py --args --steps 80")
	stdout, stderr := j.ends(0)
	require.Contains(t, stdout, trained)
	require.Contains(t, stderr, "--am_jar is ignored")
	checkTimeline(t, c, j, "models", map[string]float64{"worker[0]": 0, "worker[1]": 0, "ps[0]": -105})
}

func checkTimeline(t *testing.T, c *cluster.Cluster, j *job, domain string, exits map[string]float64) {
	t.Helper()
	base := c.Timeline.WebURL + "/ws/v1/timeline/"
	var created string // Hadoop 3.5 wraps it in another object
	c.REST(t, http.MethodGet, base+"domain/"+domain, nil, &created)
	require.Contains(t, created, `"readers":"bob"`)
	var app struct{ App struct{ User string } }
	c.REST(t, http.MethodGet, "/ws/v1/cluster/apps/"+j.id(), nil, &app)

	read := func(kind, id string) (start, end map[string]any) {
		var entity struct {
			Domain, DomainID string // the latter from Hadoop 3.5
			PrimaryFilters   map[string][]string
			Events           []struct {
				EventType string
				EventInfo map[string]any
			}
		}
		require.Eventually(t, func() bool { // the AM sends its last while the submitter ends
			c.REST(t, http.MethodGet, base+kind+"/"+id, nil, &entity)
			return len(entity.Events) == 2
		}, 20*time.Second, 200*time.Millisecond)
		require.Equal(t, []string{domain, kind + "_END", kind + "_START"}, []string{entity.Domain + entity.DomainID, entity.Events[0].EventType, entity.Events[1].EventType})
		require.Equal(t, []string{app.App.User}, entity.PrimaryFilters["user"])
		return entity.Events[1].EventInfo, entity.Events[0].EventInfo
	}
	read("YARNTF_APP_ATTEMPT", strings.Replace(j.id(), "application", "appattempt", 1)+"_000001")
	for task, exit := range exits {
		start, end := read("YARNTF_CONTAINER", j.container(task))
		require.Regexp(t, `^127\.0\.0\.\d:\d+$`, start["Node"])
		require.Contains(t, start["Resources"], "<memory:2048, vCores:1")
		require.Equal(t, map[string]any{"State": "COMPLETE", "Exit Status": exit}, end)
	}
}

func TestAKilledWorkerRestartsAMirroredJob(t *testing.T) {
	j := submit(t, yarn(t), mirrored+" --args --pause 0.1")
	j.await(&j.stdout, "step 10:")
	j.killScript("worker[1]")
	stdout, stderr := j.ends(0)
	require.Regexp(t, `(?s)^step 0:.*\nstep 0:.*`+trained, stdout)
	require.Regexp(t, `worker\[1\]: waiting.*exit status 137`, stderr)
	require.Equal(t, 4, strings.Count(stderr, "]: starting"))
}

// The worker dies before its weight is learnt, so only its replacement can finish the job.
func TestAKilledWorkerIsReplacedUnderItsChief(t *testing.T) {
	j := submit(t, yarn(t), parameterServer+" --args --rate 0.01 --rounds 1 --pause 1")
	j.await(&j.stdout, "round 0:")
	j.killScript("worker[1]")
	stdout, stderr := j.ends(0)
	require.Contains(t, stdout, trained)
	require.Equal(t, 1, strings.Count(stderr, "chief[0]: starting"))
	require.Equal(t, 2, strings.Count(stderr, "worker[1]: starting"))
}

func TestAScriptThatRaises(t *testing.T) {
	script := writeFile(t, "raises.py", `import tensorflow as tf
strategy = tf.distribute.MultiWorkerMirroredStrategy()
if strategy.cluster_resolver.task_id == 1:
    raise ValueError("no such column")
strategy.reduce("SUM", strategy.run(lambda: tf.constant(1.0)), axis=None)
`)
	_, stderr := submit(t, yarn(t), "--strategy mirrored --workers 2 --retries 0 --main "+script).ends(2)
	require.Regexp(t, `(?s)worker\[1\] failed with exit status 1, .*The end of worker\[1\]'s stderr:.*ValueError: no such column`, stderr)
}

func TestAnAllocationThatCannotBeMet(t *testing.T) {
	_, stderr := submit(t, yarn(t), "--workers 9 --memory 4096 --allocation_timeout 3 --main "+scripts+"between_graph.py").ends(2)
	require.Regexp(t, `could not be filled in 3s.*missing \d of 9 worker at <memory:4096`, stderr)
	require.NotContains(t, stderr, "]: starting")
}

func TestGPUsGoToWorkersAndSizesAreLowered(t *testing.T) {
	script := writeFile(t, "size.py", `import os, sys, time
size = [os.environ["YARNTF_" + name] for name in ("MEMORY", "VCORES", "GPUS")]
assert size == (["4096", "1", "2"] if os.environ["YARNTF_JOB_NAME"] == "worker" else ["1024", "2", "0"]), size
time.sleep(2)
print(*size)
`)
	c := yarn(t)
	j := submit(t, c, "--workers 2 --gpus 3 --worker_memory 5000 --ps_memory 1024 --ps_vcores 2 --main "+script)
	stdout, stderr := j.ends(0)
	require.Equal(t, "4096 1 2\n", stdout)
	require.Contains(t, stderr, "worker: 5000 MB lowered to the cluster's maximum of 4096")
	require.Contains(t, stderr, "worker: 3 GPUs lowered to the cluster's maximum of 2")
	var report string
	c.REST(t, http.MethodGet, "/ws/v1/cluster/apps/"+j.id(), nil, &report)
	require.Regexp(t, `"yarn.io.{1,2}gpu","value":"?[1-9]`, report, "the RM has charged GPU-seconds")
}

// The packed environment borrows TensorFlow, which would make a gigabyte, and has a module of its own.
func TestAPackedEnvironment(t *testing.T) {
	dir := t.TempDir()
	env := filepath.Join(dir, "env")
	command(t, python, "-m", "venv", "--without-pip", env)
	const packages = "import site; print(site.getsitepackages()[0])"
	own := command(t, env+"/bin/python", "-c", packages)
	require.NoError(t, os.WriteFile(own+"/tensorflow.pth", []byte(command(t, python, "-c", packages)), 0o600))
	require.NoError(t, os.WriteFile(own+"/packed.py", nil, 0o600))
	command(t, "tar", "-C", env, "-czf", dir+"/env.tar.gz", ".")
	require.NoError(t, os.RemoveAll(env))
	command(t, python, "-m", "zipfile", "-c", dir+"/lib.zip", writeFile(t, "zipped.py", ""))

	script := writeFile(t, "uses.py", `import helper, packed, shutil, sys, yarntf, zipped
import tensorflow.compat.v1 as tf
assert shutil.which("python") == sys.executable
cluster, server = yarntf.createClusterServer()
assert cluster == yarntf.createClusterSpec("host:1", "application_1_1", "worker", 0)
with tf.Graph().as_default(), tf.Session(server.target) as session:
    print(sys.prefix, cluster.num_tasks("ps"), session.run(tf.constant(6) * 7))
`)
	stdout, _ := submit(t, yarn(t), fmt.Sprintf("--pses 0 --archives %s/env.tar.gz#env --python env/bin/python --files %[1]s/lib.zip,%s --main %s",
		dir, writeFile(t, "helper.py", ""), script)).ends(0)
	require.Regexp(t, `/container_\w+/env 0 42\n$`, stdout)
}

func TestTensorBoardAndTheStatusPageBehindTheProxy(t *testing.T) {
	c := yarn(t)
	j := submit(t, c, mirrored+" --tensorboard --args --steps 100000 --pause 0.1")
	j.await(&j.stdout, "step 10:")
	proxy := "/proxy/" + j.id()
	for path, want := range map[string]string{"/": "<html", "/status.json": j.container("worker[1]"), "/metrics": `role="worker"`} {
		var page string
		c.REST(t, http.MethodGet, proxy+path, nil, &page)
		assert.Contains(t, page, want)
	}
	var boards []string
	c.REST(t, http.MethodGet, proxy+"/tensorboard", nil, &boards)
	require.Equal(t, []string{j.await(&j.stderr, `TensorBoard: http://(\S+)`)}, boards)
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		reply, err := http.Get("http://" + boards[0] + "/data/plugin/scalars/scalars?run=.&tag=loss")
		require.NoError(t, err)
		defer reply.Body.Close()
		require.Equal(t, http.StatusOK, reply.StatusCode)
	}, time.Minute, 500*time.Millisecond)

	require.NoError(t, j.cmd.Process.Signal(os.Interrupt))
	_, stderr := j.ends(2)
	require.Equal(t, 2, strings.Count(stderr, "]: starting"), "all fit in the default memory")
}

func TestOnASecureClusterWithNoGPUs(t *testing.T) {
	c := cluster.Get(t, cluster.Config{Kerberos: true, HDFS: true, Timeline: true, LogAggregation: true, Nodes: []cluster.Node{{}}})
	login := "--keytab " + c.KDC.Keytab("alice") + " --main " + writeFile(t, "tokens.py", `import os
tokens = open(os.environ["HADOOP_TOKEN_FILE_LOCATION"], "rb").read()
print(os.environ["YARNTF_HOME_DIR"], b"HDFS_DELEGATION" in tokens, b"YARN_AM_RM_TOKEN" in tokens)
`)
	j := submit(t, c, login+" --pses 0 --domain secure --create --view_acls bob")
	stdout, _ := j.ends(0)
	require.Equal(t, c.DefaultFS+"/user/alice True False\n", stdout)
	checkTimeline(t, c, j, "secure", map[string]float64{"worker[0]": 0})

	_, stderr := submit(t, c, login+" --gpus 1").ends(2)
	require.Contains(t, stderr, "--gpus 1 is refused: the cluster has no yarn.io/gpu")
}

func TestLocal(t *testing.T) {
	stdout, _ := submit(t, nil, mirrored).ends(0)
	require.Contains(t, stdout, trained)
}

func TestLocalScriptsFailIfAWorkerHasNoData(t *testing.T) {
	starve := writeFile(t, "starve.py", `import runpy, sys
import tensorflow as tf, tensorflow.compat.v1 as v1
one_hot = tf.one_hot
tf.one_hot = v1.one_hot = lambda index, depth: one_hot(index, depth) * [1, 0]
runpy.run_path(sys.argv.pop(1), run_name="__main__")
`)
	for script, flags := range map[string]string{
		"mirrored.py":         "--strategy mirrored --retries 0 --args mirrored.py",
		"parameter_server.py": "--strategy parameter-server --args parameter_server.py --patience 1",
		"between_graph.py":    "--args between_graph.py --patience 5",
	} {
		t.Run(script, func(t *testing.T) {
			_, stderr := submit(t, nil, "--workers 2 --main "+starve+" --files "+scripts+script+" "+flags).ends(2)
			require.Contains(t, stderr, "workers [1] did not contribute")
		})
	}
}
