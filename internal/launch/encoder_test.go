package launch_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/launch"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

func TestAnEncoderNoticesEveryChangeBetweenLaunches(t *testing.T) {
	var encoder launch.Encoder
	var credentials security.Credentials
	secret := records.NewSecret("s")
	l := records.Launch{
		Args: []string{"a"}, Env: map[string]string{"A": "1", "PATH": "/p"}, ExpandedEnv: map[string]string{"B": "$A"},
		Files: map[string]records.LocalResource{"f": {URL: "file:///f", ModTime: modTime}},
	}
	received := func(c wire.LaunchContext, err error) records.Launch {
		require.NoError(t, err)
		c, err = wire.Decode(wire.AppendLaunchContext(nil, c), wire.Reader.LaunchContext)
		require.NoError(t, err)
		got, err := launch.Decode(c)
		require.NoError(t, err)
		return got
	}
	for i, change := range []func(){
		func() {},
		func() { l.Args[0] = "b" },
		func() { l.Env["A"] = "2" },
		func() { l.ExpandedEnv["B"] = "$C" },
		func() { l.Files["f"] = records.LocalResource{URL: "file:///g", ModTime: modTime} },
		func() { credentials.SetSecretKey("inherited", secret) },
		func() { l.Secrets = map[string]records.Secret{"own": secret} },
		func() { l.Secrets = nil },
		func() { delete(l.Env, "PATH") },
	} {
		change()
		require.Equal(t, received(launch.Encode(l, &credentials)), received(encoder.Encode(&l, &credentials)), "change %d", i)
	}

	l.Env["HOME"] = "/"
	first, err := encoder.Encode(&l, &credentials)
	require.NoError(t, err)
	second, err := encoder.Encode(&l, &credentials)
	require.NoError(t, err)
	require.Same(t, &first.Shared[0], &second.Shared[0])
	l.Args, l.Raw = nil, l.Args
	_, err = encoder.Encode(&l, &credentials)
	require.ErrorContains(t, err, "overwritten by the node")
}
