package wire_test

import (
	"bytes"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/spindle-yarn/spindle/internal/wire"
)

func decoder[T any](read func(wire.Reader) T) func([]byte) error {
	return func(b []byte) error {
		_, err := wire.Decode(b, read)
		return err
	}
}

func decodeNodeReply(b []byte) error {
	_, err := wire.DecodeNodeReply(wire.NodeStop, b, nil)
	return err
}

// nested is 100,000 messages, each in the same field of the one around it.
func nested(field protowire.Number) []byte {
	var reversed []byte
	for range 100_000 {
		head := protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.BytesType), uint64(len(reversed)))
		slices.Reverse(head)
		reversed = append(reversed, head...)
	}
	slices.Reverse(reversed)
	return reversed
}

func requireCheapRefusal(t *testing.T, name string, decode func([]byte) error, b []byte) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := decode(b)
	runtime.ReadMemStats(&after)
	require.ErrorIs(t, err, wire.ErrMalformed, name)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(8<<20), name)
}

func TestHostileLengthsAreRefusedCheaply(t *testing.T) {
	for name, decode := range map[string]func([]byte) error{
		"allocate reply": decoder(wire.Reader.AllocateReply), "allocate request": decoder(wire.Reader.AllocateRequest),
		"register reply": decoder(wire.Reader.RegisterReply), "application report": decoder(wire.Reader.ApplicationReport),
		"launch context": decoder(wire.Reader.LaunchContext), "token": decoder(wire.Reader.Token), "node reply": decodeNodeReply,
	} {
		for _, length := range []uint64{1 << 30, 1 << 32, 1<<63 - 1, 1<<64 - 1} {
			requireCheapRefusal(t, name, decode, append(protowire.AppendVarint([]byte{0x0a}, length), "short"...))
		}
	}
}

func TestDeepNestingIsRefusedCheaply(t *testing.T) {
	requireCheapRefusal(t, "causes", decoder(wire.Reader.Exception), nested(4))
	requireCheapRefusal(t, "queues", decoder(wire.Reader.QueueReport), nested(6))
	requireCheapRefusal(t, "constraints", decoder(wire.Reader.Constraint), nested(2))
}

func TestANodesReplyOfMillionsOfEmptyOutcomesIsRefusedCheaply(t *testing.T) {
	requireCheapRefusal(t, "outcomes", decodeNodeReply, bytes.Repeat([]byte{0x0a, 0}, 2_000_000))
}
