package amrm

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spindle-yarn/spindle/amrm/internal/ledger"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/records"
)

// Why an ask or an update is refused, at the call or in an event. Where the cluster
// lacks a feature, the error is [records.ErrFeatureDisabled] or [records.ErrUnsupported].
var (
	// ErrInvalidAsk means a request that the cluster could never serve.
	ErrInvalidAsk = errors.New("invalid ask")
	// ErrCancelled means a change to an ask that was cancelled.
	ErrCancelled = ledger.ErrCancelled
	// ErrNotPlaced means that the RM gave up on a request with a constraint.
	ErrNotPlaced = ledger.ErrNotPlaced
	// ErrInvalidUpdate means a change that the container cannot undergo.
	ErrInvalidUpdate = ledger.ErrInvalidUpdate
	// ErrNotHeld means a container that was never delivered, or has completed.
	ErrNotHeld = ledger.ErrNotHeld
)

// Why a client ends; see [Client.Err].
var (
	// ErrFinished means that [Client.Finish] was called.
	ErrFinished = errors.New("the AM has finished")
	// ErrClosed means that [Client.Close] was called.
	ErrClosed = errors.New("the client is closed")
	// ErrAttemptLost means that the RM has ended this attempt: it expired or was
	// killed, or another has taken its place. The AM should exit and leave its
	// containers and files for the next attempt.
	ErrAttemptLost = errors.New("the RM has ended this attempt")
	// ErrRegistrationLost is returned by [Register] when the RM's reply was lost
	// and may have listed containers of an earlier attempt. The RM does not repeat
	// it. The AM should exit, so that the next attempt gets the list.
	ErrRegistrationLost = errors.New("the reply to registration was lost, and with it any containers of earlier attempts")
)

// remoteSays reports whether err is an exception whose message holds text. The RM
// tells several failures apart in no other way.
func remoteSays(err error, text string) bool {
	remote, ok := errors.AsType[*records.RemoteError](err)
	return ok && strings.Contains(remote.Message, text)
}

func alreadyRegistered(err error) bool {
	return errors.Is(err, records.ErrInvalidAMRequest) && remoteSays(err, "already registered")
}

func placementDisabled(err error) bool { return remoteSays(err, "cannot handle placement constraints") }

// explain adds this package's sentinel to an error from the RM, if it has one.
func explain(err error) error {
	switch {
	case errors.Is(err, records.ErrAttemptNotFound), errors.Is(err, records.ErrApplicationNotFound), errors.Is(err, records.ErrInvalidToken),
		errors.Is(err, records.ErrInvalidAMRequest) && remoteSays(err, "doesn't exist in cache"):
		return fmt.Errorf("%w: %w", ErrAttemptLost, err)
	case placementDisabled(err):
		return fmt.Errorf("%w: %w", errPlacementDisabled, err)
	}
	return err
}

// thrown returns the exception with which the RM answered a call, if it did.
func thrown(err error) (*records.RemoteError, bool) {
	if call, ok := errors.AsType[*rpc.Error](err); ok && call.Handshake {
		return nil, false
	}
	return errors.AsType[*records.RemoteError](err)
}

// unanswered reports whether the call may not have reached the RM's handler, so
// that the same bytes must be sent again.
func unanswered(err error) bool {
	if errors.Is(err, records.ErrUnreachable) {
		return true
	}
	remote, ok := thrown(err)
	return ok && !errors.Is(err, records.ErrUnsupported) && (strings.HasPrefix(remote.Class, "org.apache.hadoop.ipc.") ||
		strings.HasPrefix(remote.Class, "java.io.") || strings.HasPrefix(remote.Class, "java.net."))
}

// rejection reports whether err can be due to an item in a heartbeat, and to what kind.
func rejection(err error) (ledger.Blame, bool) {
	remote, ok := thrown(err)
	for _, final := range []error{ErrAttemptLost, records.ErrInvalidAMRequest, records.ErrAccessDenied, records.ErrAuthentication, records.ErrUnsupported} {
		ok = ok && !errors.Is(err, final)
	}
	switch {
	case !ok || unanswered(err):
		return 0, false
	case placementDisabled(err):
		return ledger.Scheduling, true
	case strings.HasSuffix(remote.Class, ".InvalidResourceRequestException"), strings.HasSuffix(remote.Class, ".InvalidLabelResourceRequestException"):
		return ledger.Shape, true
	}
	return ledger.Anything, true
}
