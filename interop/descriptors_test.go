//go:build hadoop

package interop_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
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

// hadoopDescriptor looks a message or enum up in Hadoop's jars.
func hadoopDescriptor(t *testing.T, name string) protoreflect.Descriptor {
	t.Helper()
	if loadedDescriptors == nil {
		engine := "org.apache.hadoop.ipc.protobuf.ProtobufRpcEngineProtos"
		if cluster.AtLeast(3, 3) {
			engine = "org.apache.hadoop.ipc.protobuf.ProtobufRpcEngine2Protos"
		}
		var set descriptorpb.FileDescriptorSet
		require.NoError(t, proto.Unmarshal([]byte(cluster.Output(t, cluster.Java(t, "Descriptors",
			"org.apache.hadoop.yarn.proto.YarnServiceProtos",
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
func requireWire(t *testing.T, message string, encoded []byte, want string) {
	t.Helper()
	got := parseWire(t, message, "")
	require.NoError(t, proto.Unmarshal(encoded, got), message)
	require.True(t, proto.Equal(parseWire(t, message, want), got), "%s is\n%v", message, prototext.Format(got))
}

// requireCodec checks both directions of a hand-written codec against want.
func requireCodec[T any](t *testing.T, message string, value T, write func([]byte, T) []byte, read func(wire.Reader) T, want string) {
	t.Helper()
	requireWire(t, message, write(nil, value), want)
	encoded, err := proto.Marshal(parseWire(t, message, want))
	require.NoError(t, err)
	decoded, err := wire.Decode(encoded, read)
	require.NoError(t, err)
	require.Equal(t, value, decoded)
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
		theirs, ok := c.theirs(ours).(protoreflect.MessageDescriptor)
		require.True(c.t, ok, ours.FullName())
		for j := range ours.Fields().Len() {
			field := ours.Fields().Get(j)
			if match := theirs.Fields().ByNumber(field.Number()); assert.NotNil(c.t, match, field.FullName()) {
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
