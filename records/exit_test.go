package records_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/records"
)

func TestEveryExitStatusHasAClass(t *testing.T) {
	for class, statuses := range map[records.ExitClass][]records.ExitStatus{
		records.ExitSucceeded:   {0},
		records.ExitFailed:      {1, 137, 143, 255, -1, -109, -1000, -110},
		records.ExitOutOfMemory: {-103, -104},
		records.ExitStopped:     {-105, -107},
		records.ExitLost:        {-100, -101, -106},
		records.ExitPreempted:   {-102, -108},
	} {
		for _, status := range statuses {
			require.Equal(t, class, status.Class(), status)
		}
		require.Equal(t, class == records.ExitFailed || class == records.ExitOutOfMemory, class.IsFailure())
	}
	require.Equal(t, "-102 (preempted)", records.StatusPreempted.String())
	require.Equal(t, "3", records.ExitStatus(3).String())
}
