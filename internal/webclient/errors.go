package webclient

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/spindle-yarn/spindle/records"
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

// Refusal turns a failed response into an error that holds no token: an
// [ExceptionError] if the daemon describes one, and else a [StatusError].
func Refusal(resp *http.Response) error {
	text := ErrorText(resp)
	var reply struct {
		RemoteException struct{ JavaClassName, Message string }
	}
	if json.Unmarshal([]byte(text), &reply) != nil || reply.RemoteException.JavaClassName == "" {
		return StatusError(resp, text)
	}
	message, _, _ := strings.Cut(reply.RemoteException.Message, "\n\tat ")
	return ExceptionError{&records.RemoteError{Class: reply.RemoteException.JavaClassName, Message: strings.TrimSpace(message)}}
}

// An ExceptionError is a remote error that also matches the errors of package fs.
type ExceptionError struct{ *records.RemoteError }

func (e ExceptionError) Unwrap() error { return e.RemoteError }

// Is matches by the class of the exception.
func (e ExceptionError) Is(target error) bool {
	is := func(class string) bool {
		// What goes wrong while the caller is identified comes as a SecurityException.
		return strings.HasSuffix(e.Class, class) || strings.HasSuffix(e.Class, "SecurityException") && strings.Contains(e.Message, class)
	}
	switch target {
	case fs.ErrNotExist:
		return is(".FileNotFoundException")
	case fs.ErrExist:
		return is(".FileAlreadyExistsException")
	case fs.ErrPermission:
		return is(".AccessControlException") || is(".AuthorizationException")
	case records.ErrInvalidToken:
		return is("$InvalidToken")
	}
	return false
}
