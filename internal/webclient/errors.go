package webclient

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"regexp"
	"strings"
	"sync"
)

const maxErrorBytes = 64 << 10

var (
	// A token in URL form is a longer run of these characters than any name.
	encodedToken = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\w-]{80,}`) })
	htmlTag      = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`<[^>]*>`) })
)

// ErrorText reads the body of a failed response, less any token that the daemon repeats in it.
func ErrorText(resp *http.Response) string {
	data, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes)) // as much as came
	return encodedToken().ReplaceAllString(string(data), "[redacted]")
}

// StatusError describes a failed response on one line, given its [ErrorText].
// A refusal of the caller matches [fs.ErrPermission].
func StatusError(resp *http.Response, text string) error {
	if _, body, isPage := strings.Cut(text, "<body>"); isPage {
		text = htmlTag().ReplaceAllString(body, " ")
	}
	err := fmt.Errorf("HTTP status %d: %.400s", resp.StatusCode, strings.Join(strings.Fields(text), " "))
	if resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden {
		return fmt.Errorf("%w: %w", fs.ErrPermission, err)
	}
	return err
}
