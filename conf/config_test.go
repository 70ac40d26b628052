package conf_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/records"
)

type values = map[string]string

func TestANilConfigHoldsTheDefaults(t *testing.T) {
	var c *conf.Config
	require.Equal(t, "0.0.0.0:8032", c.Get("yarn.resourcemanager.address"))
	_, ok := c.Lookup("yarn.resourcemanager.principal")
	require.False(t, ok)
	require.True(t, c.Racks().Flat())
	_, err := c.File("ssl-client.xml")
	require.ErrorIs(t, err, conf.ErrNotFound)
}

func TestWithLeavesTheOriginalAndReplacesFinalValues(t *testing.T) {
	c := files{"core-site.xml": site(finalProp("a", "1"), prop("b", "${a}"))}.load(t)
	next := c.With(values{"a": "2", "fs.default.name": "old", "fs.defaultFS": ""})
	require.Equal(t, []string{"1", "2", ""}, []string{c.Get("b"), next.Get("b"), next.Get("fs.defaultFS")})
}

func TestTypedValues(t *testing.T) {
	set := func(value string) *conf.Config { return conf.New(values{"k": value, "ipc.client.ping": value}) }
	for text, want := range map[string]int{" 010\n": 10, "+7": 7, "0X1f": 31, "-0x10": -16} { //nolint:gocritic // the spaces are meant
		n, err := set(text).Int("k")
		require.NoError(t, err)
		require.Equal(t, want, n, text)
	}
	for text, want := range map[string]time.Duration{
		"5": 5 * time.Millisecond, "-1": -time.Millisecond, "0x1d": 29 * time.Millisecond, "5us": 5000, " 5S ": 5 * time.Second, //nolint:gocritic // the spaces are meant
		"5m": 5 * time.Minute, "2d": 48 * time.Hour, "9223372036854775807": math.MaxInt64,
	} {
		d, err := set(text).Duration("k", time.Millisecond)
		require.NoError(t, err)
		require.Equal(t, want, d, text)
	}
	require.True(t, set(" TRUE ").Bool("k"))
	require.False(t, set("yes").Bool("k"))
	require.True(t, set("no").Bool("ipc.client.ping"), "the default")
	require.Equal(t, []string{"a b", "c", "d"}, set(" a b ,, c\n d,").Strings("k"))
}

func TestABadValueIsReportedWhereItWasSet(t *testing.T) {
	c := files{"yarn-site.xml": site("", prop("k", "1,000"), prop("big", "99999999999999999999"))}.load(t)
	_, err := c.Int("k")
	require.ErrorContains(t, err, `yarn-site.xml:3: k is "1,000", which is not a whole number`)
	_, err = c.Duration("big", time.Second)
	require.ErrorContains(t, err, "yarn-site.xml:4: big is")
}

func TestAConfigPrintsNoValue(t *testing.T) {
	c := conf.New(values{"password": "hunter2"})
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%d", "%x"} {
		require.NotContains(t, fmt.Sprintf(verb, c), "hunter2", verb)
	}
}

func FuzzVariables(f *testing.F) {
	f.Add("${b}${b}", "${a${c}}", "${env.X:-}")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		got := conf.New(values{"a": a, "b": b, "c": c}).Get("a")
		require.LessOrEqual(t, len(got), max(len(a), 1<<20))
		if !strings.Contains(a, "${") {
			require.Equal(t, a, got)
		}
	})
}

func TestContainerFromEnv(t *testing.T) {
	env := values{
		"CONTAINER_ID": "container_e02_1700000000000_0007_03_000001", "NM_HOST": "node", "NM_PORT": "8041", "NM_HTTP_PORT": "8042",
		"USER": "ada", "PWD": "/work", "LOCAL_DIRS": "/a,/b", "LOG_DIRS": "/logs",
		"APPLICATION_WEB_PROXY_BASE": "/proxy/x", "APP_SUBMIT_TIME_ENV": "1700000000123",
	}
	parse := func() (conf.Container, error) {
		for name, value := range env {
			t.Setenv(name, value)
		}
		return conf.ContainerFromEnv()
	}
	id, err := records.ParseContainerID(env["CONTAINER_ID"])
	require.NoError(t, err)
	got, err := parse()
	require.NoError(t, err)
	require.Equal(t, conf.Container{
		ID: id, Node: records.NodeID{Host: "node", Port: 8041}, NodeHTTPPort: 8042, User: "ada", WorkDir: "/work",
		LocalDirs: []string{"/a", "/b"}, LogDirs: []string{"/logs"}, WebProxyBase: "/proxy/x", SubmitTime: time.UnixMilli(1700000000123),
	}, got)

	for _, name := range []string{"NM_PORT", "CONTAINER_ID"} {
		env[name] = "70000"
		_, err = parse()
		require.ErrorContains(t, err, name)
	}
	env["CONTAINER_ID"] = ""
	_, err = parse()
	require.ErrorIs(t, err, conf.ErrNotInContainer)
}
