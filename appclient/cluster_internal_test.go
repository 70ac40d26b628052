package appclient

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/records"
)

func TestQueuesHavePathsWhereTheRMGivesOnlyNames(t *testing.T) {
	named := func(name string, children ...records.QueueReport) records.QueueReport {
		return records.QueueReport{Name: name, Path: name, Children: children}
	}
	fetch := func(name string) (records.QueueReport, error) {
		batch := named("batch", named("nightly"))
		if name == "root" {
			return named("root", named("default"), batch), nil
		}
		return batch, nil
	}
	for name, want := range map[string][]string{
		"root":       {"root", "root.default", "root.batch", "root.batch.nightly"},
		"batch":      {"root.batch", "root.batch.nightly"},
		"root.batch": {"root.batch", "root.batch.nightly"},
	} {
		queue, err := withPaths(name, fetch)
		require.NoError(t, err)
		var paths []string
		walkQueues(queue, func(q records.QueueReport, _ error) bool { paths = append(paths, q.Path); return true })
		require.Equal(t, want, paths)
	}
}
