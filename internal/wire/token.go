package wire

import (
	"bytes"

	"github.com/spindle-yarn/spindle/records"
)

// AppendToken appends the body of a TokenProto, all of whose fields are required.
func AppendToken(b []byte, t records.Token) []byte {
	b = AppendBytes(AppendBytes(b, 1, t.Identifier), 2, t.Password.Reveal())
	return AppendBytes(AppendBytes(b, 3, t.Kind), 4, t.Service)
}

// Token reads a TokenProto.
func (r Reader) Token() (t records.Token) {
	for r.Next() {
		switch r.Field() {
		case 1:
			if id := r.Bytes(); len(id) > 0 {
				t.Identifier = bytes.Clone(id)
			}
		case 2:
			t.Password = records.NewSecret(r.Bytes())
		case 3:
			if t.Kind = records.ContainerTokenKind; string(r.Bytes()) != t.Kind { // spares the commonest a copy
				t.Kind = r.Text()
			}
		case 4:
			t.Service = r.Text()
		}
	}
	return t
}
