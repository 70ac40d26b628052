package conf_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/conf"
)

func TestRacksAskOnceInBatchesAndKeepABoundedCache(t *testing.T) {
	var batches []int
	racks := conf.NewRacks(func(_ context.Context, hosts []string) ([]string, error) {
		batches = append(batches, len(hosts))
		for i, host := range hosts {
			hosts[i] = "//rack-" + host + "/"
		}
		return hosts, nil
	})
	require.False(t, racks.Flat())
	for range 2 {
		got, err := racks.Resolve(t.Context(), []string{"a", "b", "a"})
		require.NoError(t, err)
		require.Equal(t, []string{"/rack-a", "/rack-b", "/rack-a"}, got)
	}
	require.Equal(t, []int{2}, batches)

	hosts := make([]string, 70_000)
	for i := range hosts {
		hosts[i] = fmt.Sprint(i)
	}
	got, err := racks.Resolve(t.Context(), hosts)
	require.NoError(t, err)
	require.Len(t, batches, 1+70)
	cached := 0
	for i, host := range hosts {
		require.Equal(t, "/rack-"+host, got[i])
		if _, ok := racks.Cached(host); ok {
			cached++
		}
	}
	require.InDelta(t, 1<<16-1, cached, 1)
}

func TestAFailedLookupGivesTheDefaultRackAndIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release, broken := make(chan struct{}), errors.New("broken")
		defer close(release)
		steps := make(chan func() ([]string, error), 1)
		racks := conf.NewRacks(func(context.Context, []string) ([]string, error) { return (<-steps)() })
		for want, step := range map[string]func() ([]string, error){
			"broken":                  func() ([]string, error) { return nil, broken },
			"got 2 racks for 1 hosts": func() ([]string, error) { return []string{"/a", "/b"}, nil },
			"deadline exceeded":       func() ([]string, error) { <-release; return nil, nil },
		} {
			steps <- step
			began := time.Now()
			got, err := racks.Resolve(t.Context(), []string{"h"})
			require.ErrorContains(t, err, want)
			require.Equal(t, []string{conf.DefaultRack}, got)
			require.LessOrEqual(t, time.Since(began), 30*time.Second)
		}
	})
}

func scriptRacks(t *testing.T, script string) *conf.Racks {
	path := filepath.Join(t.TempDir(), "racks.sh")
	require.NoError(t, os.WriteFile(path, []byte("#!/usr/bin/env bash\n"+script), 0o700))
	return conf.New(values{"topology.script.file.name": path, "net.topology.script.number.args": "2"}).Racks()
}

func TestRackScript(t *testing.T) {
	got, err := scriptRacks(t, `for h; do printf '/%s/of%s\r\n' "$h" $#; done`).
		Resolve(t.Context(), []string{"10.0.0.1", "--help", "10.0.0.2:8041", "a b", "$(id)", "10.0.0.3"})
	require.NoError(t, err)
	require.Equal(t, []string{"/10.0.0.1/of2", conf.DefaultRack, "/10.0.0.2/of2", conf.DefaultRack, conf.DefaultRack, "/10.0.0.3/of1"}, got)

	for script, want := range map[string]string{
		"echo oops >&2; exit 3": `exit status 3: "oops"`,
		"echo /a /b":            "printed 2 racks for 1 hosts",
		"yes /a":                "rack script",
	} {
		got, err := scriptRacks(t, script).Resolve(t.Context(), []string{"10.0.0.1"})
		require.ErrorContains(t, err, want)
		require.Equal(t, []string{conf.DefaultRack}, got)
	}
}

func tableRacks(t testing.TB, table string) *conf.Racks {
	return conf.New(values{
		"net.topology.node.switch.mapping.impl": "org.apache.hadoop.net.TableMapping",
		"net.topology.table.file.name":          filepath.Join(files{"racks.txt": table}.write(t), "racks.txt"),
	}).Racks()
}

func TestRackTableAsPeopleSaveIt(t *testing.T) {
	const table = "10.0.0.1 /a\n\n # comment\n  10.0.0.2\t/b \n"
	for _, saved := range []string{table, "\ufeff" + table, strings.ReplaceAll(table, "\n", "\r\n"), strings.ReplaceAll(table, "\n", "\r")} {
		got, err := tableRacks(t, saved).Resolve(t.Context(), []string{"10.0.0.1", "10.0.0.2", "10.0.0.3"})
		require.NoError(t, err)
		require.Equal(t, []string{"/a", "/b", conf.DefaultRack}, got)
	}
	got, err := tableRacks(t, table+"10.0.0.3,/c\n").Resolve(t.Context(), []string{"10.0.0.1", "10.0.0.3"})
	require.ErrorContains(t, err, "racks.txt:5: the line is ignored")
	require.Equal(t, []string{"/a", conf.DefaultRack}, got)
}

func TestAJavaRackMappingIsNamed(t *testing.T) {
	_, err := conf.New(values{"net.topology.node.switch.mapping.impl": "com.example.Racks"}).Racks().Resolve(t.Context(), []string{"h"})
	require.ErrorContains(t, err, "com.example.Racks")
}

func FuzzRackTable(f *testing.F) {
	f.Add("10.0.0.1 /a\r\n#\n\xff\xfe")
	f.Fuzz(func(t *testing.T, table string) {
		got, _ := tableRacks(t, table+"\n").Resolve(t.Context(), []string{"10.0.0.1"})
		require.NotEmpty(t, got[0])
	})
}
