package launch_test

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/spindle-yarn/spindle/internal/launch"
	"github.com/spindle-yarn/spindle/internal/launch/launchtest"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

var modTime = time.UnixMilli(1700000000123)

func roundTrip(t require.TestingT, l records.Launch) records.Launch {
	decoded, err := launch.Decode(sent(t, l))
	require.NoError(t, err)
	return decoded
}

func TestDecodeUndoesEncode(t *testing.T) {
	full := records.Launch{
		Shell: "run \"$@\"", Args: launchtest.Awkward(),
		Env:         map[string]string{"A": `"$`, "HOME": "/h", "PATH": "/p"},
		ExpandedEnv: map[string]string{"B": "$A<CPS>x", "USER": "{{A}}"},
		Files: map[string]records.LocalResource{
			"a b":      {URL: "hdfs://cluster/x/a%20b%23", ModTime: modTime, Size: 3},
			"lib/é.so": {URL: "abfs://box@account:443/y.zip", ModTime: modTime, Type: records.Archive, Visibility: records.PublicVisibility},
			"jars/*":   {URL: "file:///z.jar", ModTime: modTime, Type: records.PatternArchive, Pattern: "lib/.*", Visibility: records.PrivateVisibility},
		},
		Stdout: "out $1", Stderr: "/dev/null",
		Tokens:      []records.Token{{Kind: "K", Service: "s", Identifier: []byte("i"), Password: records.NewSecret("p")}},
		Secrets:     map[string]records.Secret{"key": records.NewSecret("k")},
		ServiceData: map[string]records.Secret{"shuffle": records.NewSecret([]byte{0, 1})},
		ACLs:        records.ACLs{View: "*", Modify: "alice"},
		Retry:       records.Retry{Max: -1, ExitCodes: []int{2, 3}, Interval: time.Second, Window: time.Minute},
	}
	for _, l := range []records.Launch{
		full,
		{Args: []string{"true"}, Env: map[string]string{"HOME": "/h"}},
		{Shell: "true", Retry: records.Retry{Max: 2}},
		{Raw: []string{"{{JAVA_HOME}}/bin/java", "Main", "1><LOG_DIR>/stdout"}, ExpandedEnv: map[string]string{"CLASSPATH": "{{PWD}}<CPS>*"}},
		{Raw: []string{"sleep 1"}},
	} {
		require.Equal(t, l, roundTrip(t, l))
	}
}

func TestDecodeUndoesEncodeForAnyText(t *testing.T) {
	texts := rapid.SliceOfN(launchtest.Text(), 1, 20)
	for seed := range 500 {
		args := texts.Example(seed)
		l := launchtest.Echo(args, launchtest.AsEnv(args))
		require.Equal(t, l, roundTrip(t, l))
	}
}

func FuzzLaunch(f *testing.F) {
	for _, text := range launchtest.Awkward() {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		foreign := wire.LaunchContext{Command: []string{text}, Env: []wire.Variable{{Name: "V", Value: text}}}
		_, err := launch.Decode(foreign)
		require.NoError(t, err)
		require.True(t, utf8.ValidString(launch.Script(foreign, launch.Site{})))

		if !strings.Contains(text, "\x00") && len(text) < 100_000 {
			l := launchtest.Echo([]string{text}, map[string]string{"V": text})
			require.Equal(t, l, roundTrip(t, l))
			require.True(t, utf8.ValidString(sent(t, l).Command[0]))
		}
	})
}

func TestContainersNeverGetTheAMRMToken(t *testing.T) {
	token := func(kind, service string) records.Token {
		return records.Token{Kind: kind, Service: service, Identifier: []byte(kind), Password: records.NewSecret("p")}
	}
	var inherited security.Credentials
	inherited.AddToken(token(records.AMRMTokenKind, ""))
	inherited.AddToken(token(records.HDFSTokenKind, "a"))
	for _, own := range [][]records.Token{nil, {token(records.AMRMTokenKind, "rm")}} {
		c, err := launch.Encode(records.Launch{Shell: "true", Tokens: own}, &inherited)
		require.NoError(t, err)
		l, err := launch.Decode(c)
		require.NoError(t, err)
		require.Equal(t, []records.Token{token(records.HDFSTokenKind, "a")}, l.Tokens)
	}
	require.Len(t, inherited.Tokens(), 2)
}

func TestBadLaunchesAreRefusedByCause(t *testing.T) {
	const secret = "hunter2"
	run := []string{"run"}
	env := func(name, value string) records.Launch {
		return records.Launch{Args: run, Env: map[string]string{name: value}}
	}
	file := func(url string, names ...string) records.Launch {
		l := records.Launch{Args: run, Files: map[string]records.LocalResource{}}
		for _, name := range names {
			l.Files[name] = records.LocalResource{URL: strings.ReplaceAll(url, "NAME", name), ModTime: modTime}
		}
		return l
	}
	long := strings.Repeat("x", 128<<10)
	for _, test := range []struct {
		launch records.Launch
		says   string
	}{
		{records.Launch{}, "no command"},
		{records.Launch{Args: []string{""}}, "no command"},
		{records.Launch{Args: run, Raw: run}, "cannot have Args"},
		{records.Launch{Args: []string{"run", secret + "\x00"}}, "argument 1 holds a NUL"},
		{records.Launch{Args: []string{"run", long}}, "argument 1 takes 131072 bytes"},
		{records.Launch{Args: strings.Fields(strings.Repeat("x ", 110_000))}, "more than 1048576 bytes"},
		{records.Launch{Shell: long}, "Shell script takes"},
		{records.Launch{Raw: []string{"\xff"}}, "not UTF-8"},
		{records.Launch{Raw: run, Env: map[string]string{"HOME": "/"}}, "overwritten by the node"},
		{records.Launch{Args: run, Stdout: "../out"}, "output file"},
		{records.Launch{Args: run, Retry: records.Retry{Max: -2}}, "out of range"},
		{records.Launch{Args: run, Retry: records.Retry{ExitCodes: []int{1}}}, "no effect"},
		{records.Launch{Args: run, Env: map[string]string{"HOME": ""}, ExpandedEnv: map[string]string{"HOME": ""}}, "in both"},
		{env("A", secret+"\x00"), `"A" holds a NUL`},
		{env("A", long[2:]), `"A" takes 131072 bytes`},
		{env("A", strings.Repeat(`"`, 64<<10)), `"A" takes 131074 bytes`},
		{records.Launch{Args: run, ExpandedEnv: map[string]string{"A": strings.Repeat("<LOG_DIR>", 200)}}, `"A" takes`},
		{env("A="+secret, ""), "needs a name"},
		{env("a.b", ""), "needs a name"},
		{env("1a", ""), "needs a name"},
		{env("", ""), "needs a name"},
		{env("CONTAINER_ID", ""), "set by the node"},
		{env("NM_AUX_SERVICE_shuffle", ""), "set by the node"},
		{env("YARN_CONTAINER_RUNTIME_DOCKER_RUN_OVERRIDE_DISABLE", "true"), "takes only Raw"},
		{env("UID", ""), "belongs to bash"},
		{file("file:///a", "/abs"), "relative path"},
		{file("file:///a", "../up"), "relative path"},
		{file("file:///a", "$(x)"), "must be UTF-8 without"},
		{file("file:///a", "a b/c"), "its directory"},
		{file("file:///a", "container_tokens"), "uses that name"},
		{file("file:///NAME", "a", "a/b/c"), `directory "a" is a file`},
		{file("file:///a", "x", "y"), "links a file only once"},
		{file("file:///$a", "a"), "the name in its URL"},
		{file("/a", "a"), "needs a scheme"},
		{file("file:///a#b", "a"), "%23"},
		{file("s3a://me:"+secret+"@host/%zz", "a"), "does not parse"},
		{file("hdfs://host:70000/a", "a"), "port"},
		{records.Launch{Args: run, Files: map[string]records.LocalResource{"a": {URL: "file:///a"}}}, "no ModTime"},
	} {
		_, err := launch.Encode(test.launch, nil)
		require.ErrorIs(t, err, records.ErrInvalidLaunch, test.says)
		require.ErrorContains(t, err, test.says)
		require.NotContains(t, err.Error(), secret)
	}
}

func BenchmarkEncode(b *testing.B) {
	for name, repeats := range map[string]int{"small": 1, "large": 2000} {
		text := strings.Repeat(`{"cluster":{"worker":["host1:2222","host2:2222"]}}`, repeats)
		l := records.Launch{Args: []string{"python", "train.py", text}, Env: map[string]string{"TF_CONFIG": text, "RANK": "3"}}
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(2 * len(text)))
			for b.Loop() {
				if _, err := launch.Encode(l, nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
