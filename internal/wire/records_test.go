package wire

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/records"
)

var (
	fullSize = records.Resource{MemoryMB: 1 << 33, VCores: 4}.With(records.GPU, 2).WithQuantity("disk", records.Quantity{Value: 3, Unit: "Gi"})
	fullID   = records.ContainerID{Attempt: records.AttemptID{Application: records.ApplicationID{ClusterTimestamp: 1700000000000, Number: 7}, Number: 2}, Number: 1<<40 | 3}

	fullContainer = records.Container{
		ID: fullID, Node: records.NodeID{Host: "h", Port: 8041}, NodeHTTPAddress: "h:8042", Resource: fullSize,
		Priority: -1, Version: 3, ExecutionType: records.Opportunistic, AllocationRequestID: -1, Tags: []string{"a", "b"},
		Token: records.Token{Kind: records.ContainerTokenKind, Service: "h:8041", Identifier: bytes.Repeat([]byte{9}, 200), Password: records.NewSecret("p")},
	}
	fullStatus = records.ContainerStatus{
		ID: fullID, State: records.ContainerComplete, SubState: records.SubStateDone, ExitStatus: -104, Resource: fullSize,
		Diagnostics: strings.Repeat("é", 10_000), Host: "h", IPs: []string{"127.0.0.1", "::1"},
	}
	fullNode = records.NodeReport{
		ID: records.NodeID{Host: "h", Port: 1}, HTTPAddress: "h:2", Rack: "/r", State: records.NodeDecommissioning, Capacity: fullSize,
		Containers: 2, Labels: []string{"l"}, Attributes: map[string]string{"rm.yarn.io/os": "x"}, HealthReport: "ok",
		HealthTime: time.UnixMilli(5), DecommissionTimeout: time.Minute,
	}
	errFull = &records.RemoteError{Class: "A", Message: "m", Trace: "t", Cause: &records.RemoteError{Class: "B"}}
)

func requireRoundTrip[T any](t *testing.T, value T, write func([]byte, T) []byte, read func(Reader) T) {
	t.Helper()
	encoded := write(nil, value)
	decoded, err := Decode(encoded, read)
	require.NoError(t, err)
	clear(encoded) // the result must not share it
	require.Equal(t, value, decoded)
}

func TestRecordsRoundTrip(t *testing.T) {
	requireRoundTrip(t, fullContainer, AppendContainer, Reader.Container)
	requireRoundTrip(t, fullStatus, AppendContainerStatus, Reader.ContainerStatus)
	requireRoundTrip(t, fullNode, AppendNodeReport, Reader.NodeReport)
	requireRoundTrip(t, errFull, AppendException, Reader.Exception)
}

func TestAbsentFieldsTakeHadoopsDefaults(t *testing.T) {
	c, err := Decode(nil, Reader.Container)
	require.NoError(t, err)
	require.Equal(t, records.Container{AllocationRequestID: -1}, c)
	s, err := Decode(nil, Reader.ContainerStatus)
	require.NoError(t, err)
	require.Equal(t, records.ContainerStatus{ExitStatus: -1000}, s)
}

func TestALaunchThatAStopInterruptedReadsAsStopped(t *testing.T) {
	const failure = "[12:07:30.669]Unable to get local resources when Container c is at KILLING\n"
	for diagnostics, want := range map[string]records.ExitStatus{
		"[12:07:30.658]Container killed by the ApplicationMaster.\n" + failure: records.StatusKilledByAM,
		failure: -1,
	} {
		s, err := Decode(AppendContainerStatus(nil, records.ContainerStatus{ExitStatus: -1, Diagnostics: diagnostics}), Reader.ContainerStatus)
		require.NoError(t, err)
		require.Equal(t, want, s.ExitStatus)
	}
}

func TestUnknownFieldsAreSkipped(t *testing.T) {
	b := AppendFixed32(AppendBytes(AppendInt(nil, 99, -1), 14, "x"), 15, 1)
	c, err := Decode(AppendContainer(b, fullContainer), Reader.Container)
	require.NoError(t, err)
	require.Equal(t, fullContainer, c)
}

func TestMalformedRecordsAreRefused(t *testing.T) {
	whole := AppendContainer(nil, fullContainer)
	deep := &records.RemoteError{}
	for range 2 * maxDepth {
		deep = &records.RemoteError{Cause: deep}
	}
	_, err := Decode(AppendException(nil, deep), Reader.Exception)
	require.ErrorIs(t, err, ErrMalformed)
	for name, b := range map[string][]byte{
		"cut short":       whole[:len(whole)-1],
		"hostile length":  {0x1a, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01},
		"wrong wire type": AppendInt(nil, 3, 1),
		"field zero":      {0, 0},
		"nested fault":    AppendBytes(nil, 1, []byte{0x12, 5}),
		"many resources":  AppendBytes(nil, 4, bytes.Repeat([]byte{0x1a, 0}, maxNamedResources+1)),
	} {
		_, err := Decode(b, Reader.Container)
		require.ErrorIs(t, err, ErrMalformed, name)
	}
}

func FuzzRecords(f *testing.F) {
	f.Add(AppendContainer(nil, fullContainer))
	f.Add(AppendContainerStatus(nil, records.ContainerStatus{ID: fullID, Host: "h", IPs: []string{"a"}}))
	f.Add(AppendNodeReport(nil, fullNode))
	f.Add(AppendException(nil, errFull))
	f.Fuzz(func(t *testing.T, b []byte) {
		requireStable(t, b, AppendContainer, Reader.Container)
		requireStable(t, b, AppendContainerStatus, Reader.ContainerStatus)
		requireStable(t, b, AppendNodeReport, Reader.NodeReport)
		requireStable(t, b, AppendException, Reader.Exception)
	})
}

// requireStable checks that whatever decodes can be written and then read back as written.
func requireStable[T any](t *testing.T, b []byte, write func([]byte, T) []byte, read func(Reader) T) {
	value, err := Decode(b, read)
	if err != nil {
		require.ErrorIs(t, err, ErrMalformed)
		return
	}
	value, err = Decode(write(nil, value), read)
	require.NoError(t, err)
	requireRoundTrip(t, value, write, read)
}

func BenchmarkReadContainer(b *testing.B) {
	plain := fullContainer
	plain.Resource, plain.Tags = records.Resource{MemoryMB: 1024, VCores: 1}, nil
	encoded := AppendContainer(nil, plain)
	for b.Loop() {
		if _, err := Decode(encoded, Reader.Container); err != nil {
			b.Fatal(err)
		}
	}
}
