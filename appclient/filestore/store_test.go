package filestore_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-yarn/spindle/appclient/filestore"
	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/storetest"
	"github.com/spindle-yarn/spindle/security"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestLocalKeepsTheContract(t *testing.T) {
	storetest.Run(t, filestore.Local(), filepath.ToSlash(t.TempDir()))
}

type settings = map[string]string

func TestOpenFindsTheStoreAndThePath(t *testing.T) {
	for _, tc := range []struct{ defaultFS, location, path, url string }{
		{"file:///", "/a b/%41", "/a b/%41", "file:///a%20b/%2541"},
		{"local", "", "/", "file:///"},
		{"hdfs://nn.invalid:9000/", "/a", "/a", "hdfs://nn.invalid:9000/a"},
		{" nn.invalid:9000\n", "hdfs:///a%20b", "/a b", "hdfs://nn.invalid:9000/a%20b"},
		{"hdfs://nn.invalid", "file:/a", "/a", "file:///a"},
		{"viewfs://all", "hdfs://other.invalid", "/", "hdfs://other.invalid/"},
	} {
		cfg := filestore.Config{Conf: conf.New(settings{"fs.defaultFS": tc.defaultFS}), Identity: security.SimpleIdentity("ada")}
		store, path, err := filestore.Open(cfg, tc.location)
		require.NoError(t, err, tc.location)
		require.Equal(t, []string{tc.path, tc.url}, []string{path, store.URL(path)})
	}
}

func TestOpenRefusesWithTheCause(t *testing.T) {
	for _, tc := range []struct {
		location string
		settings settings
		want     string
	}{
		{"a/b", nil, "neither an absolute path nor a URL"},
		{"hdfs:///a", nil, "names no NameNode"},
		{"file://tmp/a", nil, "three slashes"},
		{"hdfs://nn.invalid/a#b", nil, "%23"},
		{"s3a://key:hunter2@bucket/a", nil, "s3a://bucket/a: the s3a file system is not supported"},
		{"/a", settings{"fs.defaultFS": "viewfs://all"}, "the viewfs file system is not supported"},
		{"hdfs://ns", settings{"dfs.ha.namenodes.ns": "a,b"}, "dfs.namenode.rpc-address.ns.a"},
		{"hdfs://nn.invalid", settings{"dfs.http.policy": "HTTPS"}, `dfs.http.policy is "HTTPS"`},
		{"hdfs://nn.invalid", settings{"hadoop.rpc.protection": "privacy"}, "in the clear"},
		{"hdfs://nn.invalid", settings{"dfs.encrypt.data.transfer": "true"}, "in the clear"},
		{"webhdfs://nn.invalid:9870", settings{"dfs.data.transfer.protection": "Privacy"}, "use swebhdfs://"},
	} {
		_, _, err := filestore.Open(filestore.Config{Conf: conf.New(tc.settings), Identity: security.SimpleIdentity("ada")}, tc.location)
		require.ErrorContains(t, err, tc.want)
	}
}
