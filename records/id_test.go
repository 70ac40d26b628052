package records_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/records"
)

var attempt = records.AttemptID{Application: records.ApplicationID{ClusterTimestamp: 1700000000000, Number: 7}, Number: 2}

func TestIDsPrintAndParseAsHadoopsDo(t *testing.T) {
	wide := records.AttemptID{Application: records.ApplicationID{ClusterTimestamp: 1, Number: 123456}, Number: 345}
	for text, id := range map[string]records.ContainerID{
		"container_1700000000000_0007_02_000003":     {Attempt: attempt, Number: 3},
		"container_e01_1700000000000_0007_02_000003": {Attempt: attempt, Number: 1<<40 | 3},
		"container_e117_1_123456_345_1099511627775":  {Attempt: wide, Number: 118<<40 - 1},
	} {
		require.Equal(t, text, id.String())
		parsed, err := records.ParseContainerID(text)
		require.NoError(t, err)
		require.Equal(t, id, parsed)
	}
	require.Equal(t, "appattempt_1700000000000_0007_000002", attempt.String())
	require.Equal(t, "application_1700000000000_0007", attempt.Application.String())
	require.Equal(t, "[::1]:8041", records.NodeID{Host: "::1", Port: 8041}.String())
}

func TestMalformedIDsAreRefusedByName(t *testing.T) {
	for _, text := range []string{
		"", "container_", "container_1_2_3", "container_1_2_3_4_5", "container_e_1_2_3_4", "container_e1_2_3_4",
		"container_1_2_3_-4", "container_1_2_3_4 ", "application_1_2", "container_1_2147483648_3_4",
		"container_1_2_3_1099511627776", "container_e8388608_1_2_3_4", "container_1_2_3_0x4",
	} {
		_, err := records.ParseContainerID(text)
		require.ErrorContains(t, err, `"`+text+`"`)
	}
	_, err := records.ParseApplicationID("application_1")
	require.Error(t, err)
	_, err = records.ParseAttemptID("appattempt_1_2_x")
	require.Error(t, err)
	_, err = records.ParseNodeID("host:65536")
	require.Error(t, err)
}

func TestIDsSurviveJSON(t *testing.T) {
	type ids struct {
		Application records.ApplicationID
		Attempt     records.AttemptID
		Unplaced    records.NodeID
		Nodes       map[records.ContainerID]records.NodeID
	}
	in := ids{attempt.Application, attempt, records.NodeID{}, map[records.ContainerID]records.NodeID{
		{Attempt: attempt, Number: 3}: {Host: "h", Port: 1},
	}}
	text, err := json.Marshal(in)
	require.NoError(t, err)
	require.Contains(t, string(text), `"container_1700000000000_0007_02_000003":"h:1"`)
	var out ids
	require.NoError(t, json.Unmarshal(text, &out))
	require.Equal(t, in, out)
}

func TestLaterEpochsSortLast(t *testing.T) {
	before, after := records.ContainerID{Attempt: attempt, Number: 900}, records.ContainerID{Attempt: attempt, Number: 1<<40 | 1}
	require.Negative(t, before.Compare(after))
	require.Equal(t, []int64{1, 1}, []int64{after.Epoch(), after.Sequence()})
}

func FuzzParseIDs(f *testing.F) {
	for _, seed := range []string{"container_e01_1_2_3_4", "container_1_2_3_4", "appattempt_1_2_3", "application_1_2", "[::1]:80"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		printsAsParsed(t, text, records.ParseContainerID)
		printsAsParsed(t, text, records.ParseAttemptID)
		printsAsParsed(t, text, records.ParseApplicationID)
		printsAsParsed(t, text, records.ParseNodeID)
	})
}

func printsAsParsed[ID interface{ String() string }](t *testing.T, text string, parse func(string) (ID, error)) {
	if id, err := parse(text); err == nil {
		again, err := parse(id.String())
		require.NoError(t, err)
		require.Equal(t, id, again)
	}
}
