package conf

import (
	"fmt"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/spindle-yarn/spindle/internal/boundedfile"
)

// readText reads a regular file of at most limit bytes. A file with a byte order
// mark comes back as UTF-8 without it, and marked is true.
func readText(path string, limit int64) (text []byte, marked bool, err error) {
	// Opening a pipe could block for ever.
	if info, err := os.Stat(path); err != nil {
		return nil, false, err
	} else if !info.Mode().IsRegular() {
		return nil, false, fmt.Errorf("%s is not a regular file", path)
	}
	data, err := boundedfile.Read(path, limit)
	if err != nil {
		return nil, false, err
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, false, fmt.Errorf("%s: %w", path, err)
	}
	return text, string(text) != string(data), nil
}
