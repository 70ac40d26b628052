//go:build hadoop

package interop_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/interop/relay"
	"github.com/spindle-yarn/spindle/records"
)

// rpcFrames splits a stream into frames, and those into messages.
func rpcFrames(t *testing.T, stream []byte) (frames [][][]byte) {
	for len(stream) > 0 {
		end := 4 + binary.BigEndian.Uint32(stream)
		var messages [][]byte
		for rest := stream[4:end]; len(rest) > 0; {
			message, n := protowire.ConsumeBytes(rest)
			require.Positive(t, n)
			messages, rest = append(messages, message), rest[n:]
		}
		frames, stream = append(frames, messages), stream[end:]
	}
	return frames
}

// rpcLastString gives, in the text format, the last value of a bytes field that is random.
func rpcLastString(message []byte, field protowire.Number) string {
	var value []byte
	for len(message) > 0 {
		num, _, n := protowire.ConsumeField(message)
		if num == field {
			value, _ = protowire.ConsumeBytes(message[1:])
		}
		message = message[n:]
	}
	var text strings.Builder
	for _, b := range value {
		fmt.Fprintf(&text, `\x%02x`, b)
	}
	return `"` + text.String() + `"`
}

// The RPC layer's messages are written by hand, so what it sends is read with Hadoop's descriptors.
func TestDescriptorsOfRPCMessagesCore(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer rpc.Serve(l, rpc.ServerConfig{
		Protocol: "P", Simple: true, Protection: rpcLevels, Password: func(id []byte) ([]byte, error) { return id, nil },
		Methods: map[string]rpc.Handler{"m": func(context.Context, *rpc.Incoming) ([]byte, error) {
			return nil, &records.RemoteError{Class: "C", Message: "text"}
		}},
	}).Close()
	record := func(creds rpc.Credentials) (requests, replies [][][]byte) {
		r := relay.New(t)
		_, err := rpcClient(t, rpc.Config{Protocol: "P", Addresses: []string{l.Addr().String()}, Dial: r.Dial, Protection: rpcLevels[1:]}, creds).Call(t.Context(), "m", nil)
		require.ErrorContains(t, err, "C: text")
		const preambleSize = 7
		return rpcFrames(t, r.Recordings()[0].Requests[preambleSize:]), rpcFrames(t, r.Recordings()[0].Replies)
	}
	const common = "hadoop.common."
	const call = "rpcKind: RPC_PROTOCOL_BUFFER rpcOp: RPC_FINAL_PACKET "

	requests, replies := record(rpc.Credentials{User: "gateway", ProxyUser: "alice"})
	id := rpcLastString(requests[3][0], 4)
	requireWire(t, common+"RpcRequestHeaderProto", requests[0][0], call+`callId: -33 clientId: "" retryCount: -1`)
	requireWire(t, common+"RpcSaslProto", requests[0][1], `state: NEGOTIATE`)
	requireWire(t, common+"IpcConnectionContextProto", requests[2][1], `userInfo {effectiveUser: "alice" realUser: "gateway"} protocol: "P"`)
	requireWire(t, common+"RpcRequestHeaderProto", requests[3][0], call+`callId: 1 retryCount: 0 clientId: `+id)
	requireWire(t, common+"RequestHeaderProto", requests[3][1], `methodName: "m" declaringClassProtocolName: "P" clientProtocolVersion: 1`)
	requireWire(t, common+"RpcResponseHeaderProto", replies[0][0], `callId: 4294967263 status: SUCCESS serverIpcVersionNum: 9 clientId: "" retryCount: -1`)
	requireWire(t, common+"RpcResponseHeaderProto", replies[1][0], `callId: 1 status: ERROR serverIpcVersionNum: 9
		exceptionClassName: "C" errorMsg: "text" errorDetail: ERROR_APPLICATION retryCount: 0 clientId: `+id)

	requireWire(t, common+"RpcRequestHeaderProto", requests[2][0], call+`callId: -3 retryCount: -1 clientId: `+id)
	const digest = `method: "TOKEN" mechanism: "DIGEST-MD5" protocol: "" serverId: "default"`
	offers := wire.NewReader(replies[0][1], &err)
	require.True(t, offers.Next(), "the state")
	require.True(t, offers.Next(), "the first offer")
	requireWire(t, common+"RpcSaslProto", replies[0][1],
		`state: NEGOTIATE auths {`+digest+` challenge: `+rpcLastString(offers.Bytes(), 5)+`} auths {method: "SIMPLE" mechanism: ""}`)

	requests, replies = record(rpc.Credentials{Token: &rpc.Token{Identifier: []byte("id"), Password: []byte("id")}})
	requireWire(t, common+"RpcSaslProto", requests[1][1],
		`state: INITIATE auths {`+digest+`} token: `+rpcLastString(requests[1][1], 3))
	requireWire(t, common+"RpcSaslProto", replies[1][1], `state: SUCCESS token: `+rpcLastString(replies[1][1], 3))
	requireWire(t, common+"RpcSaslProto", requests[2][1], `state: WRAP token: `+rpcLastString(requests[2][1], 3))
}
