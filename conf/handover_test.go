package conf_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/spindle-yarn/spindle/conf"
)

// onNode returns what an AM reads on a node whose configuration directory is dir.
func onNode(t *testing.T, submitter *conf.Config, dir string, extraKeys ...string) *conf.Config {
	t.Helper()
	env, err := submitter.ForContainers(extraKeys...)
	require.NoError(t, err)
	env["HADOOP_CONF_DIR"] = dir
	setEnv(t, env)
	c, err := conf.FromEnv()
	require.NoError(t, err)
	return c
}

func TestAMasterNeedsNoDirectory(t *testing.T) {
	t.Setenv("SPINDLE_TEST_HOST", "rm2.example")
	submitter := conf.New(values{
		"yarn.resourcemanager.ha.rm-ids":                "rm1,rm2",
		"yarn.resourcemanager.hostname.rm1":             "${my.host}",
		"yarn.resourcemanager.hostname.rm2":             "${env.SPINDLE_TEST_HOST}",
		"dfs.namenode.https-address.ns.nn1":             "nn:1",
		"yarn.log-aggregation.IFile.remote-app-log-dir": "/logs",
		"my.host": "rm1.example", "my.setting": "mine", "yarn.resourcemanager.principal.password": "hunter2",
	})
	c := onNode(t, submitter, filepath.Join(t.TempDir(), "none"), "my.setting", "unset")
	t.Setenv("SPINDLE_TEST_HOST", "another value on the node")
	for key, want := range (values{
		"yarn.resourcemanager.ha.rm-ids": "rm1,rm2", "yarn.resourcemanager.hostname.rm1": "rm1.example",
		"yarn.resourcemanager.hostname.rm2": "rm2.example", "dfs.namenode.https-address.ns.nn1": "nn:1",
		"yarn.log-aggregation.IFile.remote-app-log-dir": "/logs",
		"my.setting": "mine", "my.host": "", "yarn.resourcemanager.principal.password": "",
	}) {
		require.Equal(t, want, c.Get(key), key)
	}
	require.Equal(t, "0.0.0.0:8032", onNode(t, nil, t.TempDir()).Get("yarn.resourcemanager.address"))
}

func TestTheSubmittersViewWinsOverAStaleDirectory(t *testing.T) {
	stale := files{
		"core-site.xml": site(prop("net.topology.script.file.name", "/node/racks"), prop("other", "node's")),
		"yarn-site.xml": site(finalProp("yarn.resourcemanager.address", "old:1"), prop("yarn.resourcemanager.ha.enabled", "true")),
	}.write(t)
	submitter := conf.New(values{"yarn.resourcemanager.hostname": "new", "net.topology.script.file.name": "/laptop/racks"})
	c := onNode(t, submitter, stale)
	require.Equal(t, "new:8032", c.Get("yarn.resourcemanager.address"))
	require.False(t, c.Bool("yarn.resourcemanager.ha.enabled"))
	require.Equal(t, "node's", c.Get("other"))
	require.Equal(t, "/node/racks", c.Get("net.topology.script.file.name"))
	require.Equal(t, "/laptop/racks", onNode(t, submitter, t.TempDir()).Get("net.topology.script.file.name"))
}

func TestSecretsAreNotHandedOver(t *testing.T) {
	t.Setenv("SPINDLE_TEST_TOKEN", "hunter2")
	base := conf.New(values{"db.password": "hunter2", "hadoop.security.sensitive-config-keys": "(?<=java)only,\n^vault"})
	for key, value := range (values{
		"ssl.client.truststore.password": "hunter2",
		"fs.s3a.secret.key":              "hunter2",
		"vault.thing":                    "hunter2",
		"my.url":                         "x${db.password}",
		"my.header":                      "${env.SPINDLE_TEST_TOKEN:-none}",
		"fs.defaultFS":                   "s3a://key:hunter2@bucket",
	}) {
		_, err := base.With(values{key: value}).ForContainers(key)
		require.ErrorContains(t, err, key+" cannot go into a container's environment")
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestHandoverLimits(t *testing.T) {
	_, err := conf.New(values{"k": strings.Repeat("x", 200<<10)}).ForContainers("k")
	require.ErrorContains(t, err, "the limit is")
	setEnv(t, values{"SPINDLE_CONF": "a=%", "HADOOP_CONF_DIR": t.TempDir()})
	_, err = conf.FromEnv()
	require.ErrorContains(t, err, "SPINDLE_CONF is malformed")
}

func TestAnyValueSurvivesTheHandover(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(r *rapid.T) {
		submitter := conf.New(values{"k": string(rapid.SliceOf(rapid.Byte()).Draw(r, "value"))})
		require.Equal(r, submitter.Get("k"), onNode(t, submitter, dir, "k").Get("k"))
	})
}

func FuzzHandover(f *testing.F) {
	f.Add("?fs.defaultFS=hdfs%3A%2F%2Fnn&a=${a}&net.topology.script.file.name=")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if text == "" || strings.ContainsRune(text, 0) {
			return // no variable holds it
		}
		setEnv(t, map[string]string{"HADOOP_CONF_DIR": dir, "SPINDLE_CONF": text})
		c, err := conf.FromEnv()
		if err != nil {
			require.ErrorContains(t, err, "SPINDLE_CONF is malformed")
			return
		}
		require.LessOrEqual(t, len(c.Get("fs.defaultFS")), max(len(text), 1<<20))
	})
}
