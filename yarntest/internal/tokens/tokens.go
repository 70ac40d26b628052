// Package tokens issues and verifies the fake's tokens. Identifiers are
// Hadoop's own messages, since its Java clients read them.
package tokens

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"hash"
	"sync"
	"time"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// passwordSize is that of Hadoop's passwords.
const passwordSize = 20

// Signer makes the tokens of one kind. An identifier holds the number of its
// master key, so keys are rolled by choosing which numbers to accept.
type Signer struct {
	kind string
	macs sync.Pool // of hash.Hash, all with one secret
}

// NewSigner returns a Signer with a random secret.
func NewSigner(kind string) *Signer {
	secret := []byte(rand.Text())
	return &Signer{kind: kind, macs: sync.Pool{New: func() any { return hmac.New(sha256.New, secret) }}}
}

// Password is the signature of an identifier.
func (s *Signer) Password(identifier []byte) []byte {
	mac, _ := s.macs.Get().(hash.Hash)
	defer s.macs.Put(mac)
	mac.Reset()
	mac.Write(identifier)
	return mac.Sum(make([]byte, 0, sha256.Size))[:passwordSize]
}

// Sign makes a token.
func (s *Signer) Sign(identifier []byte, service string) records.Token {
	return records.Token{Kind: s.kind, Service: service, Identifier: identifier, Password: records.NewSecret(s.Password(identifier))}
}

// Verify reports whether s made t.
func (s *Signer) Verify(t records.Token) bool {
	return hmac.Equal(s.Password(t.Identifier), []byte(t.Password.Reveal()))
}

// AMRM is an AMRMTokenIdentifierProto.
type AMRM struct {
	Attempt records.AttemptID
	Key     int32
}

// Bytes encodes the identifier.
func (id AMRM) Bytes() []byte {
	return wire.AppendInt(wire.AppendMessage(nil, 1, wire.AppendAttemptID, id.Attempt), 2, id.Key)
}

// ParseAMRM is the inverse of [AMRM.Bytes].
func ParseAMRM(b []byte) (id AMRM, err error) {
	for r := wire.NewReader(b, &err); r.Next(); {
		switch r.Field() {
		case 1:
			id.Attempt = r.Message().AttemptID()
		case 2:
			id.Key = r.Int32()
		}
	}
	return id, err
}

// NM is an NMTokenIdentifierProto.
type NM struct {
	Attempt records.AttemptID
	Node    records.NodeID
	User    string
	Key     int32
}

// Bytes encodes the identifier.
func (id NM) Bytes() []byte {
	b := wire.AppendMessage(nil, 1, wire.AppendAttemptID, id.Attempt)
	b = wire.AppendMessage(b, 2, wire.AppendNodeID, id.Node)
	return wire.AppendInt(wire.AppendBytes(b, 3, id.User), 4, id.Key)
}

// ParseNM is the inverse of [NM.Bytes].
func ParseNM(b []byte) (id NM, err error) {
	for r := wire.NewReader(b, &err); r.Next(); {
		switch r.Field() {
		case 1:
			id.Attempt = r.Message().AttemptID()
		case 2:
			id.Node = r.Message().NodeID()
		case 3:
			id.User = r.Text()
		case 4:
			id.Key = r.Int32()
		}
	}
	return id, err
}

// Container is a ContainerTokenIdentifierProto.
type Container struct {
	records.Container
	Address, User, Label string
	Created, Expiry      time.Time
	Key                  int32
	// RM tells one run of the ResourceManager from the next.
	RM     int64
	Master bool
}

// Bytes encodes the identifier.
func (id *Container) Bytes() []byte {
	const master, task = 1, 2
	kind := task
	if id.Master {
		kind = master
	}
	b := wire.AppendMessage(make([]byte, 0, 128), 1, wire.AppendContainerID, id.ID)
	b = wire.AppendBytes(wire.AppendBytes(b, 2, id.Address), 3, id.User)
	b = wire.AppendMessage(b, 4, wire.AppendResource, id.Resource)
	b = wire.AppendInt(wire.AppendInt(wire.AppendInt(b, 5, wire.Millis(id.Expiry)), 6, id.Key), 7, id.RM)
	b = wire.AppendMessage(b, 8, wire.AppendPriority, id.Priority)
	b = wire.AppendBytes(wire.AppendInt(b, 9, wire.Millis(id.Created)), 11, id.Label)
	b = wire.AppendExecutionType(wire.AppendInt(b, 12, kind), 13, id.ExecutionType)
	b = wire.AppendInt(wire.AppendInt(b, 14, id.Version), 15, id.AllocationRequestID)
	for _, tag := range id.Tags {
		b = wire.AppendBytes(b, 16, tag)
	}
	return b
}

// ParseContainer reads the fields that a node checks.
func ParseContainer(b []byte) (id Container, err error) {
	for r := wire.NewReader(b, &err); r.Next(); {
		switch r.Field() {
		case 1:
			id.ID = r.Message().ContainerID()
		case 2:
			id.Address = r.Text()
		case 4:
			id.Resource = r.Message().Resource()
		case 5:
			id.Expiry = wire.Time(r.Int64())
		case 6:
			id.Key = r.Int32()
		case 7:
			id.RM = r.Int64()
		case 13:
			id.ExecutionType = r.ExecutionType()
		case 14:
			id.Version = r.Int32()
		}
	}
	return id, err
}

// Delegation is a YARNDelegationTokenIdentifierProto.
type Delegation struct {
	Owner           string
	Issued, MaxDate time.Time
}

// Bytes encodes the identifier.
func (id Delegation) Bytes() []byte {
	b := wire.AppendBytes(nil, 1, id.Owner)
	return wire.AppendInt(wire.AppendInt(b, 4, wire.Millis(id.Issued)), 5, wire.Millis(id.MaxDate))
}

// Owner reads the owner from a [Delegation].
func Owner(b []byte) (owner string, err error) {
	for r := wire.NewReader(b, &err); r.Next(); {
		if r.Field() == 1 {
			owner = r.Text()
		}
	}
	return owner, err
}
