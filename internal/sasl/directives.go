package sasl

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxMessage is RFC 2831's bound on a response, which the JDK enforces. Challenges are smaller.
const maxMessage = 4096

const space = " \t\r\n"

// directives is a DIGEST-MD5 message: a comma list of key=token and key="string".
type directives map[string]string

// single lists the directives that RFC 2831 allows once. A challenge may have
// several realms, and whatever is unknown is to be ignored.
var single = []string{
	"algorithm", "authzid", "charset", "cipher", "cnonce", "digest-uri", "maxbuf",
	"nc", "nonce", "qop", "response", "rspauth", "stale", "username",
}

// parseDirectives keeps the first value of a key that may be repeated. Its errors
// quote nothing from the message, which may hold a proof.
func parseDirectives(message []byte) (directives, error) {
	if len(message) > maxMessage {
		return nil, fmt.Errorf("a DIGEST-MD5 message has %d bytes; the limit is %d", len(message), maxMessage)
	}
	d := make(directives, 12)
	rest := string(message)
	for {
		if rest = strings.TrimLeft(rest, space+","); rest == "" {
			return d, nil
		}
		key, tail, ok := strings.Cut(rest, "=")
		key = strings.ToLower(strings.TrimRight(key, space))
		if !ok || key == "" || strings.ContainsAny(key, space+`,"`) {
			return nil, errors.New("a DIGEST-MD5 directive is not key=value")
		}
		value, tail, ok := cutValue(strings.TrimLeft(tail, space))
		if rest = strings.TrimLeft(tail, space); !ok || rest != "" && rest[0] != ',' {
			return nil, errors.New("a DIGEST-MD5 directive has a malformed value")
		}
		if _, seen := d[key]; !seen {
			d[key] = value
		} else if slices.Contains(single, key) {
			return nil, errors.New("a DIGEST-MD5 directive is repeated")
		}
	}
}

func cutValue(s string) (value, rest string, ok bool) {
	if !strings.HasPrefix(s, `"`) {
		end := strings.IndexAny(s, space+`,"`)
		if end < 0 {
			end = len(s)
		}
		return s[:end], s[end:], true
	}
	var unescaped []byte
	start := 1
	for i := start; i < len(s); i++ {
		switch s[i] {
		case '"':
			return string(unescaped) + s[start:i], s[i+1:], true
		case '\\':
			unescaped = append(unescaped, s[start:i]...)
			i++
			start = i
		}
	}
	return "", "", false
}

func quote(s string) string {
	return `"` + strings.ReplaceAll(strings.ReplaceAll(s, `\`, `\\`), `"`, `\"`) + `"`
}

// lists reports whether the value of key, a comma list, holds word.
func (d directives) lists(key, word string) bool {
	for item := range strings.SplitSeq(d[key], ",") {
		if strings.EqualFold(strings.Trim(item, space), word) {
			return true
		}
	}
	return false
}
