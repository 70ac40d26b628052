package wire

import "github.com/spindle-yarn/spindle/records"

// AppendToken appends the body of a TokenProto, all of whose fields are required.
func AppendToken(b []byte, t records.Token) []byte {
	b = AppendBytes(AppendBytes(b, 1, t.Identifier), 2, t.Password.Reveal())
	return AppendBytes(AppendBytes(b, 3, t.Kind), 4, t.Service)
}

// Token reads a TokenProto.
func (r Reader) Token() (t records.Token) {
	r.token(&t, &slab{})
	return t
}

func (r Reader) token(t *records.Token, s *slab) {
	for r.Next() {
		switch r.Field() {
		case 1:
			t.Identifier = s.bytes(r.Bytes())
		case 2:
			t.Password = records.NewSecret(s.string(r.Bytes()))
		case 3:
			if t.Kind = records.ContainerTokenKind; string(r.Bytes()) != t.Kind { // spares the commonest a copy
				t.Kind = r.Text()
			}
		case 4:
			t.Service = s.string(r.Bytes())
		}
	}
}
