//go:build hadoop

package interop_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	_ "github.com/spindle-yarn/spindle/internal/pb"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/interop/cluster"
)

var loadedDescriptors *protoregistry.Files

// lacking lists what we use and older releases do not have, as a message or a
// message and a field's number, with the oldest of the tested releases that has it.
// A daemon ignores such a field, so whoever sends one must check the release first.
var lacking = map[string][2]int{
	"QueueInfoProto 15": {3, 4},

	// Sent.
	"AllocateRequestProto 10": {3, 3}, "RegisterApplicationMasterRequestProto 4": {3, 3},
	"ContainerRetryContextProto 5": {3, 3}, "GetApplicationsRequestProto 12": {3, 3},
	"GetLocalizationStatusesRequestProto": {3, 3}, "CredentialsProto": {3, 3}, "CredentialsKVProto": {3, 3},
	"PlacementConstraintMapEntryProto": {3, 3}, "PlacementConstraintProto": {3, 3}, "PlacementConstraintTargetProto": {3, 3},
	"SimplePlacementConstraintProto": {3, 3}, "CompositePlacementConstraintProto": {3, 3},

	// Received.
	"AllocateResponseProto 17": {3, 3}, "AllocateResponseProto 18": {3, 3}, "RegisterApplicationMasterResponseProto 8": {3, 3},
	"ContainerProto 10": {3, 3}, "ContainerTokenIdentifierProto 15": {3, 3}, "NodeReportProto 15": {3, 3},
	"YarnClusterMetricsProto 7": {3, 3}, "YarnClusterMetricsProto 8": {3, 3},
	"GetLocalizationStatusesResponseProto": {3, 3}, "ResourceProfilesProto": {3, 3}, "ResourceProfileEntry": {3, 3},
	"NodeAttributeProto": {3, 3}, "NodeAttributeKeyProto": {3, 3},
}

// releaseLacks reports whether the release under test is known to lack a message, or one of its fields.
func releaseLacks(message string, field ...protoreflect.FieldNumber) bool {
	key := message[strings.LastIndexByte(message, '.')+1:]
	for _, number := range field {
		key += " " + strconv.Itoa(int(number))
	}
	since, listed := lacking[key]
	return listed && !cluster.AtLeast(since[0], since[1])
}

// dropLacking takes out of m the fields that the release lacks, and reports whether there were any.
func dropLacking(m protoreflect.Message) (dropped bool) {
	var kept []byte
	for rest := m.GetUnknown(); len(rest) > 0; {
		number, _, size := protowire.ConsumeField(rest)
		if releaseLacks(string(m.Descriptor().Name()), number) {
			dropped = true
		} else {
			kept = append(kept, rest[:size]...)
		}
		rest = rest[size:]
	}
	m.SetUnknown(kept)
	for field, value := range m.Range {
		switch {
		case field.Message() == nil:
		case field.IsList():
			for i := range value.List().Len() {
				dropped = dropLacking(value.List().Get(i).Message()) || dropped
			}
		default:
			dropped = dropLacking(value.Message()) || dropped
		}
	}
	return dropped
}

// hadoopDescriptor looks a message, enum or method up in Hadoop's jars.
func hadoopDescriptor(t *testing.T, name string) protoreflect.Descriptor {
	t.Helper()
	if loadedDescriptors == nil {
		engine := "org.apache.hadoop.ipc.protobuf.ProtobufRpcEngineProtos"
		if cluster.AtLeast(3, 3) {
			engine = "org.apache.hadoop.ipc.protobuf.ProtobufRpcEngine2Protos"
		}
		var set descriptorpb.FileDescriptorSet
		require.NoError(t, proto.Unmarshal([]byte(cluster.Output(t, cluster.Java(t, "Descriptors",
			"org.apache.hadoop.yarn.proto.ApplicationClientProtocol",
			"org.apache.hadoop.yarn.proto.ApplicationMasterProtocol",
			"org.apache.hadoop.yarn.proto.ContainerManagementProtocol",
			"org.apache.hadoop.yarn.proto.YarnSecurityTokenProtos",
			"org.apache.hadoop.ipc.protobuf.RpcHeaderProtos",
			"org.apache.hadoop.ipc.protobuf.IpcConnectionContextProtos",
			engine,
		))), &set))
		files, err := protodesc.NewFiles(&set)
		require.NoError(t, err)
		loadedDescriptors = files
	}
	d, err := loadedDescriptors.FindDescriptorByName(protoreflect.FullName(name))
	require.NoError(t, err, name)
	return d
}

// requireWire checks a hand-written encoder: read by Hadoop's own descriptor of
// the message, its output must be want, with no field unknown or missing.
// It reports whether the release under test has every field of it.
func requireWire(t *testing.T, message string, encoded []byte, want string) (whole bool) {
	t.Helper()
	if releaseLacks(message) {
		return false
	}
	got := parseWire(t, message, "")
	require.NoError(t, proto.Unmarshal(encoded, got), message)
	whole = !dropLacking(got.ProtoReflect())
	expected := got.ProtoReflect().New().Interface()
	require.NoError(t, prototext.UnmarshalOptions{AllowPartial: true, DiscardUnknown: !whole}.Unmarshal([]byte(want), expected), message)
	require.True(t, proto.Equal(expected, got), "%s is\n%v", message, prototext.Format(got))
	return whole
}

// requireCodec checks both directions of a hand-written codec against want.
func requireCodec[T any](t *testing.T, message string, value T, write func([]byte, T) []byte, read func(wire.Reader) T, want string) {
	t.Helper()
	if !requireWire(t, message, write(nil, value), want) {
		return
	}
	encoded, err := proto.Marshal(parseWire(t, message, want))
	require.NoError(t, err)
	decoded, err := wire.Decode(encoded, read)
	require.NoError(t, err)
	require.Equal(t, value, decoded)
}

func hadoopMethod(t *testing.T, protocol, name string) protoreflect.MethodDescriptor {
	t.Helper()
	method, ok := hadoopDescriptor(t, "hadoop.yarn."+protocol+"ProtocolService."+name).(protoreflect.MethodDescriptor)
	require.True(t, ok, name)
	return method
}

func parseWire(t *testing.T, message, text string) proto.Message {
	t.Helper()
	descriptor, ok := hadoopDescriptor(t, message).(protoreflect.MessageDescriptor)
	require.True(t, ok, message)
	m := dynamicpb.NewMessage(descriptor)
	require.NoError(t, prototext.UnmarshalOptions{AllowPartial: true}.Unmarshal([]byte(text), m), message)
	return m
}

var counterpartComment = regexp.MustCompile(`// Hadoop: ([\w.]+).*\n(?:\s*//.*\n)*\s*(?:message|enum) (\w+)`)

func TestDescriptorsOfOurProtoFilesCore(t *testing.T) {
	paths, err := filepath.Glob("../internal/pb/*.proto")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	counterparts := map[protoreflect.Name]string{}
	for _, path := range paths {
		source, err := os.ReadFile(path)
		require.NoError(t, err)
		for _, match := range counterpartComment.FindAllStringSubmatch(string(source), -1) {
			counterparts[protoreflect.Name(match[2])] = match[1]
		}
	}
	for _, path := range paths {
		file, err := protoregistry.GlobalFiles.FindFileByPath("spindle/" + filepath.Base(path))
		require.NoError(t, err)
		descriptorCheck{t, counterparts}.scope(file)
	}
}

type descriptorCheck struct {
	t            *testing.T
	counterparts map[protoreflect.Name]string
}

func (c descriptorCheck) theirs(ours protoreflect.Descriptor) protoreflect.Descriptor {
	require.Contains(c.t, c.counterparts, ours.Name(), "%s names no counterpart", ours.FullName())
	return hadoopDescriptor(c.t, c.counterparts[ours.Name()])
}

func (c descriptorCheck) scope(s interface {
	Messages() protoreflect.MessageDescriptors
	Enums() protoreflect.EnumDescriptors
},
) {
	for i := range s.Enums().Len() {
		ours := s.Enums().Get(i)
		theirs, ok := c.theirs(ours).(protoreflect.EnumDescriptor)
		require.True(c.t, ok, ours.FullName())
		for j := range ours.Values().Len() {
			value := ours.Values().Get(j)
			if match := theirs.Values().ByNumber(value.Number()); assert.NotNil(c.t, match, value.FullName()) {
				assert.Equal(c.t, bareName(match), bareName(value), value.FullName())
			}
		}
	}
	for i := range s.Messages().Len() {
		ours := s.Messages().Get(i)
		if releaseLacks(c.counterparts[ours.Name()]) {
			continue
		}
		theirs, ok := c.theirs(ours).(protoreflect.MessageDescriptor)
		require.True(c.t, ok, ours.FullName())
		for j := range ours.Fields().Len() {
			field := ours.Fields().Get(j)
			match := theirs.Fields().ByNumber(field.Number())
			if releaseLacks(string(theirs.Name()), field.Number()) {
				assert.Nil(c.t, match, field.FullName())
			} else if assert.NotNil(c.t, match, field.FullName()) {
				c.field(field, match)
			}
		}
		for j := range theirs.RequiredNumbers().Len() {
			assert.NotNil(c.t, ours.Fields().ByNumber(theirs.RequiredNumbers().Get(j)), "%s lacks a required field", ours.FullName())
		}
		c.scope(ours)
	}
}

func (c descriptorCheck) field(ours, theirs protoreflect.FieldDescriptor) {
	t, name := c.t, ours.FullName()
	assert.Equal(t, bareName(theirs), bareName(ours), name)
	assert.Equal(t, theirs.IsList(), ours.IsList(), name)
	assert.Equal(t, theirs.IsPacked(), ours.IsPacked(), name)
	switch {
	case ours.Kind() == protoreflect.BytesKind && (theirs.Kind() == protoreflect.MessageKind || theirs.Kind() == protoreflect.StringKind):
	case ours.Kind() == protoreflect.Int32Kind && theirs.Kind() == protoreflect.EnumKind:
		if ours.HasDefault() {
			assert.EqualValues(t, theirs.Default().Enum(), ours.Default().Int(), name)
		}
	case !assert.Equal(t, theirs.Kind(), ours.Kind(), name):
	case ours.Message() != nil:
		assert.Equal(t, theirs.Message().FullName(), c.theirs(ours.Message()).FullName(), name)
	case ours.Enum() != nil:
		assert.Equal(t, theirs.Enum().FullName(), c.theirs(ours.Enum()).FullName(), name)
		fallthrough
	case !ours.IsList():
		assert.Equal(t, theirs.Default().Interface(), ours.Default().Interface(), name)
	}
}

func bareName(d protoreflect.Descriptor) string {
	return strings.ToLower(strings.ReplaceAll(string(d.Name()), "_", ""))
}
