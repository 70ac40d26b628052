package rpc

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spindle-yarn/spindle/records"
)

// Why a call fails, other than by its context or the server's exception.
var (
	// ErrClosed means that the client was closed.
	ErrClosed = errors.New("the client is closed")
	// ErrUnreachable means that retries ran out.
	ErrUnreachable = records.ErrUnreachable
	// ErrConnectionLost means that a call which is not idempotent was sent and never answered.
	ErrConnectionLost = errors.New("no answer came, and the call cannot safely be repeated")
	// ErrTooLarge means that a request or a reply is past its limit.
	ErrTooLarge = errors.New("message too large")
	// ErrAuthentication means that either side refused the other, or that protected data failed its check.
	ErrAuthentication = records.ErrAuthentication
)

// Error is every error that a call returns.
type Error struct {
	Method string
	// Addresses is the server that answered, or else all that were tried.
	Addresses []string
	Attempts  int
	// MayHaveRun is set if some copy of the call was sent and never answered.
	// An exception in Err then answers a later copy.
	MayHaveRun bool
	// Handshake is set if Err arose in connecting or authenticating, and not from the method.
	Handshake bool
	Err       error
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s at %s: %v", e.Method, strings.Join(e.Addresses, ", "), e.Err)
}

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }

// MayHaveRun reports whether a failed call's fate is unknown. If not, it was never sent, or the server refused it.
func MayHaveRun(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.MayHaveRun
}

// networkError is a failure that another connection may not meet.
type networkError struct{ err error }

func (e *networkError) Error() string { return e.err.Error() }
func (e *networkError) Unwrap() error { return e.err }

func isNetwork(err error) bool {
	_, ok := err.(*networkError) //nolint:errorlint // One inside a final error, such as a mechanism's, does not count.
	return ok
}

// thrown reports whether err is an exception of the sentinel's class. Its
// causes do not count: an RM is not in standby because its NameNode is.
func thrown(err, sentinel error) bool {
	remote, ok := errors.AsType[*records.RemoteError](err)
	return ok && remote.Is(sentinel)
}

// transient reports whether trying again can mend err.
func transient(err error) bool {
	return isNetwork(err) || thrown(err, records.ErrStandby) || thrown(err, records.ErrNotReady)
}

const (
	traceStart = "\n\tat "
	causeStart = "\nCaused by: "
	maxCauses  = 8
)

// remoteError takes apart the text of an exception, which is Java's printed stack trace less the first class name.
func remoteError(class, text string) *records.RemoteError {
	top := &records.RemoteError{Class: class}
	for e, depth := top, 0; ; e, depth = e.Cause, depth+1 {
		message, _, traced := strings.Cut(text, traceStart)
		text = text[len(message):]
		if message = strings.TrimSpace(message); message != e.Class { // Java prints the class alone for no message.
			e.Message = strings.TrimPrefix(message, e.Class+": ")
		}
		if e == top {
			e.Trace = strings.Trim(text, "\r\n")
		}
		_, cause, caused := strings.Cut(text, causeStart)
		if !traced || !caused || depth == maxCauses {
			return top
		}
		text = strings.Replace(cause, "\n\t... ", traceStart, 1)
		e.Cause = &records.RemoteError{Class: text[:strings.IndexAny(text+"\n", ":\r\n")]}
	}
}

// exceptionText is the inverse of remoteError.
func exceptionText(e *records.RemoteError) string {
	text := e.Message
	if e.Trace != "" {
		return text + "\n" + e.Trace
	}
	for depth := 0; e.Cause != nil && depth < maxCauses; depth++ {
		e = e.Cause
		text += traceStart + "(no trace)" + causeStart + e.Class + ": " + e.Message
	}
	return text
}
