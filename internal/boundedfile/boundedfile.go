// Package boundedfile reads whole files whose size has a stated limit.
package boundedfile

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns the contents of the file at path, or an error that names the
// file if it holds more than limit bytes.
func Read(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d bytes", path, limit)
	}
	return data, nil
}

// ReadText is like Read, for a regular file or the null device. A file with a
// byte order mark comes back as UTF-8 without it, and marked is true.
func ReadText(path string, limit int64) (text []byte, marked bool, err error) {
	// Opening a pipe could block for ever.
	if info, err := os.Stat(path); err != nil {
		return nil, false, err
	} else if !info.Mode().IsRegular() && path != os.DevNull {
		return nil, false, fmt.Errorf("%s is not a regular file", path)
	}
	data, err := Read(path, limit)
	if err != nil {
		return nil, false, err
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, false, fmt.Errorf("%s: %w", path, err)
	}
	return text, !bytes.Equal(text, data), nil
}
