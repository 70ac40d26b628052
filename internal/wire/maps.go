package wire

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/spindle-yarn/spindle/records"
)

// AppendPair appends one entry of a StringStringMapProto or StringBytesMapProto field.
func AppendPair(b []byte, field protowire.Number, key, value string) []byte {
	b, body := Begin(b, field)
	return End(AppendBytes(AppendBytes(b, 1, key), 2, value), body)
}

// Pair reads an entry of a map from strings to strings, bytes or messages. Both
// results share memory with the input.
func (r Reader) Pair() (key, value []byte) {
	for r.Next() {
		switch r.Field() {
		case 1:
			key = r.Bytes()
		case 2:
			value = r.Bytes()
		}
	}
	return key, value
}

// Values of ApplicationAccessTypeProto.
const (
	accessView   = 1
	accessModify = 2
)

// ACLEntries gives the ApplicationACLMapProto bodies for the ACLs that are set.
func ACLEntries(acls records.ACLs) (entries [][]byte) {
	if acls.View != "" {
		entries = append(entries, AppendBytes(AppendInt(nil, 1, accessView), 2, acls.View))
	}
	if acls.Modify != "" {
		entries = append(entries, AppendBytes(AppendInt(nil, 1, accessModify), 2, acls.Modify))
	}
	return entries
}

// ACLEntry reads an ApplicationACLMapProto into acls.
func (r Reader) ACLEntry(acls *records.ACLs) {
	var access int32
	var acl string
	for r.Next() {
		switch r.Field() {
		case 1:
			access = r.Int32()
		case 2:
			acl = r.Text()
		}
	}
	switch access {
	case accessView:
		acls.View = acl
	case accessModify:
		acls.Modify = acl
	}
}
