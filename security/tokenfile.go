package security

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/spindle-yarn/spindle/internal/boundedfile"
	"github.com/spindle-yarn/spindle/internal/pb"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/internal/writable"
	"github.com/spindle-yarn/spindle/records"
)

// A token file is the magic, a version byte, and then:
//
//	version 0   count, {alias, token}…, count, {alias, key}…, as Writables
//	version 1   one length-delimited protobuf message
const (
	fileMagic       = "HDTS"
	versionWritable = 0
	versionProtobuf = 1
	maxFileSize     = 4 << 20
)

const (
	envTokenFiles = "HADOOP_TOKEN_FILE_LOCATION"
	envTokens     = "HADOOP_TOKEN"
)

// CredentialsFromEnv reads what YARN gave this container: the files listed in
// HADOOP_TOKEN_FILE_LOCATION, then the encoded tokens listed in HADOOP_TOKEN.
// It fails if neither variable is set.
func CredentialsFromEnv() (*Credentials, error) {
	if !tokensInEnv() {
		return nil, errors.New("security: " + envTokenFiles + " is not set: this process was not started by YARN")
	}
	all := new(Credentials)
	for _, path := range envList(envTokenFiles) {
		c, err := LoadCredentials(path)
		if err != nil {
			return nil, err
		}
		all.Merge(c)
	}
	for _, encoded := range envList(envTokens) {
		t, err := writable.DecodeToken(encoded)
		if err != nil {
			return nil, fmt.Errorf("security: %s: %w", envTokens, err)
		}
		all.AddToken(t)
	}
	return all, nil
}

func tokensInEnv() bool { return len(envList(envTokenFiles))+len(envList(envTokens)) > 0 }

func envList(name string) []string {
	var items []string
	for item := range strings.SplitSeq(os.Getenv(name), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// LoadCredentials reads a token file, such as "hdfs fetchdt" writes.
func LoadCredentials(path string) (*Credentials, error) {
	data, err := boundedfile.Read(path, maxFileSize)
	if err != nil {
		return nil, fmt.Errorf("security: read token file: %w", err)
	}
	s, err := decodeFile(data)
	if err != nil {
		return nil, fmt.Errorf("security: read token file %s: %w", path, err)
	}
	return &Credentials{set: s}, nil
}

// MarshalBinary encodes c as version 0 of Hadoop's token file, which every
// release reads. Equal credentials give equal bytes. It never fails.
func (c *Credentials) MarshalBinary() ([]byte, error) { return c.snapshot().encode(), nil }

// UnmarshalBinary replaces c's contents with those of a token file of either
// version and at most 4 MiB. On an error c is unchanged.
func (c *Credentials) UnmarshalBinary(data []byte) error {
	decoded, err := decodeFile(data)
	if err != nil {
		return fmt.Errorf("security: decode credentials: %w", err)
	}
	c.update(func(s *credentialSet) { *s = decoded })
	return nil
}

func (s credentialSet) encode() []byte {
	b := append([]byte(fileMagic), versionWritable)
	b = writable.AppendInt(b, int64(len(s.tokens)))
	for _, alias := range slices.Sorted(maps.Keys(s.tokens)) {
		b = writable.AppendToken(writable.AppendBytes(b, alias), s.tokens[alias])
	}
	b = writable.AppendInt(b, int64(len(s.keys)))
	for _, alias := range slices.Sorted(maps.Keys(s.keys)) {
		b = writable.AppendBytes(writable.AppendBytes(b, alias), s.keys[alias].Reveal())
	}
	return b
}

func decodeFile(data []byte) (credentialSet, error) {
	if len(data) > maxFileSize {
		return credentialSet{}, fmt.Errorf("%d bytes exceed the limit of %d", len(data), maxFileSize)
	}
	body, ok := bytes.CutPrefix(data, []byte(fileMagic))
	if !ok || len(body) == 0 {
		return credentialSet{}, errors.New("not a Hadoop token file: it does not start with " + fileMagic + " and a version")
	}
	switch body[0] {
	case versionWritable:
		return decodeWritable(body[1:])
	case versionProtobuf:
		return decodeProtobuf(body[1:])
	default:
		return credentialSet{}, fmt.Errorf("unknown token file version %d", body[0])
	}
}

func decodeWritable(body []byte) (credentialSet, error) {
	s, r := newCredentialSet(), writable.NewReader(body)
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		alias := r.Text()
		s.tokens[alias] = r.Token()
	}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		alias := r.Text()
		s.keys[alias] = records.NewSecret(r.Bytes())
	}
	return s, r.Err()
}

func decodeProtobuf(body []byte) (credentialSet, error) {
	message, n := protowire.ConsumeBytes(body)
	if n < 0 {
		return credentialSet{}, protowire.ParseError(n)
	}
	var file pb.Credentials
	err := wire.Unmarshal(message, &file)
	s := newCredentialSet()
	for _, entry := range file.GetTokens() {
		s.tokens[entry.GetAlias()] = wire.NewReader(entry.GetToken(), &err).Token()
	}
	for _, entry := range file.GetSecrets() {
		s.keys[entry.GetAlias()] = records.NewSecret(entry.GetSecret())
	}
	return s, err
}
