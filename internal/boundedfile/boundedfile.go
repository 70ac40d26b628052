// Package boundedfile reads whole files whose size has a stated limit.
package boundedfile

import (
	"fmt"
	"io"
	"os"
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
