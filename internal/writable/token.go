package writable

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/spindle-yarn/spindle/records"
)

// AppendToken appends t's identifier, password, kind and service.
func AppendToken(b []byte, t records.Token) []byte {
	b = AppendBytes(b, t.Identifier)
	b = AppendBytes(b, t.Password.Reveal())
	b = AppendBytes(b, t.Kind)
	return AppendBytes(b, t.Service)
}

// Token reads what AppendToken wrote.
func (r *Reader) Token() records.Token {
	return records.Token{Identifier: r.Bytes(), Password: records.NewSecret(r.Bytes()), Kind: r.Text(), Service: r.Text()}
}

// EncodeToken returns t in the form that Hadoop's web services take. The
// result holds the password: keep it out of logs and errors.
func EncodeToken(t records.Token) string {
	return base64.RawURLEncoding.EncodeToString(AppendToken(nil, t))
}

// DecodeToken is the inverse of EncodeToken.
func DecodeToken(s string) (records.Token, error) {
	b, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(s, "="))
	if err != nil {
		return records.Token{}, fmt.Errorf("decode token: %w", err)
	}
	r := NewReader(b)
	t := r.Token()
	if err := r.Err(); err != nil {
		return records.Token{}, fmt.Errorf("decode token: %w", err)
	}
	return t, nil
}
