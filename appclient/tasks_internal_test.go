package appclient

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzTaskLine(f *testing.F) {
	f.Add([]byte(`{"name":"a","state":"b","container":"container_e01_1_0001_01_000002","node":"n:1","web":"n:2","diagnostics":"x"}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		task, err := decodeTask(line)
		if err != nil || len(task.Status.Diagnostics) > maxDiagnostics {
			return
		}
		line, err = encodeTask(task)
		require.NoError(t, err)
		again, err := decodeTask(line)
		require.NoError(t, err)
		require.Equal(t, task, again)
	})
}
