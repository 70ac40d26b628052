package launch

import (
	"encoding/hex"
	"strings"
	"unicode/utf8"
)

// seam is nothing to bash, but keeps apart the characters on either side of it.
const seam = `""`

// The node reads the context as UTF-8 and replaces what is not, so such a byte
// travels in bash's $'\xff' form, outside the double quotes.
const (
	byteOpen  = `"$'\x`
	byteClose = `'"`
)

// live holds the characters that mean something to bash inside double quotes.
const live = "\"$`\\"

var needsCare = func() (table [256]bool) {
	for c := range table {
		table[c] = c >= utf8.RuneSelf || strings.IndexByte(live+"{}<", byte(c)) >= 0
	}
	return table
}()

// plainPrefix returns how many bytes at the start of s stand for themselves.
func plainPrefix(s string) int {
	for i := range len(s) {
		if needsCare[s[i]] {
			return i
		}
	}
	return len(s)
}

// escape returns text that, put between double quotes by a node, means s.
func escape(s string) string {
	if plainPrefix(s) == len(s) {
		return s
	}
	var b strings.Builder
	b.Grow(len(s) + len(s)/4)
	writeEscaped(&b, s)
	return b.String()
}

func writeEscaped(b *strings.Builder, s string) {
	for {
		n := plainPrefix(s)
		b.WriteString(s[:n])
		if s = s[n:]; s == "" {
			return
		}
		r, size := utf8.DecodeRuneInString(s)
		char, rest := s[:size], s[size:]
		switch {
		case r == utf8.RuneError && size == 1:
			b.WriteString(byteOpen + hex.EncodeToString([]byte(char)) + byteClose)
		case size == 1 && strings.Contains(live, char):
			b.WriteByte('\\')
			b.WriteString(char)
		default:
			b.WriteString(char)
			if rest != "" && joins(r, rest[0]) {
				b.WriteString(seam)
			}
		}
		s = rest
	}
}

// joins reports whether r and the byte after it could be read as one thing:
// by the node as a marker, or, in a locale such as GBK, by bash as a character
// that swallows the backslash which escapes next.
func joins(r rune, next byte) bool {
	switch r {
	case '{', '}':
		return rune(next) == r
	case '<':
		return 'A' <= next && next <= 'Z'
	}
	return strings.IndexByte(live, next) >= 0
}

// unescape undoes escape as far as a closing quote or the end of s, and returns
// the rest. It fails where the node or bash would expand something.
func unescape(s string) (text, rest string, ok bool) {
	var b strings.Builder
	for s != "" {
		switch {
		case strings.HasPrefix(s, seam):
			s = s[len(seam):]
		case strings.HasPrefix(s, byteOpen):
			digits, after, _ := strings.Cut(s[len(byteOpen):], byteClose)
			raw, err := hex.DecodeString(digits)
			if err != nil || len(raw) != 1 {
				return "", "", false
			}
			b.Write(raw)
			s = after
		case s[0] == '"':
			return b.String(), s, true
		case s[0] == '\\' && len(s) > 1 && strings.IndexByte(live, s[1]) >= 0:
			b.WriteByte(s[1])
			s = s[2:]
		case strings.IndexByte(live, s[0]) >= 0 || startsWithMarker(s):
			return "", "", false
		default:
			b.WriteByte(s[0])
			s = s[1:]
		}
	}
	return b.String(), "", true
}

// contain escapes only what would end the double quotes round s, and leaves
// its expansions live.
func contain(s string) string {
	if !strings.ContainsAny(s, `"\`) {
		return s
	}
	var b strings.Builder
	escaped := false
	for i := range len(s) {
		if s[i] == '"' && !escaped {
			b.WriteByte('\\')
		}
		b.WriteByte(s[i])
		escaped = s[i] == '\\' && !escaped
	}
	if escaped {
		b.WriteByte('\\')
	}
	return b.String()
}
