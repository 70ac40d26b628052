package records_test

import (
	"fmt"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/records"
)

func TestRemoteErrorsMatchSentinelsThroughCauses(t *testing.T) {
	cause := &records.RemoteError{Class: "org.apache.hadoop.security.token.SecretManager$InvalidToken", Message: "expired"}
	err := fmt.Errorf("call: %w", &records.RemoteError{Class: "org.apache.hadoop.yarn.exceptions.YarnException", Message: "no", Cause: cause})
	require.ErrorIs(t, err, records.ErrInvalidToken)
	require.NotErrorIs(t, err, records.ErrStandby)
	require.EqualError(t, err, "call: YarnException: no: InvalidToken: expired")
}

func TestACauseThatTheMessageQuotesIsNotRepeated(t *testing.T) {
	err := &records.RemoteError{Class: "a.B", Message: "c.D: gone", Cause: &records.RemoteError{Class: "c.D", Message: "gone"}}
	require.EqualError(t, err, "B: c.D: gone")
}

func TestARefusalToShowAnApplicationIsAccessDenied(t *testing.T) {
	err := &records.RemoteError{Class: "org.apache.hadoop.yarn.exceptions.YarnException", Message: "User bob does not have privilege to see this attempt"}
	require.ErrorIs(t, err, records.ErrAccessDenied)
	require.ErrorIs(t, err, fs.ErrPermission)
	err.Message = "something else"
	require.NotErrorIs(t, err, fs.ErrPermission)
}
