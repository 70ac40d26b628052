package nmclient

import (
	"errors"
	"fmt"

	"github.com/spindle-yarn/spindle/records"
)

// What to do about a failed start: if it matches [ErrUnusable], release the
// container and ask for another; if it matches [records.ErrInvalidLaunch], no
// container can run that launch. The other sentinels give detail, as do
// [records.ErrUnreachable] and the node's own [*records.RemoteError].
var (
	// ErrUnusable means that a start failed through its container or its node.
	ErrUnusable = errors.New("the container cannot be used")
	// ErrTokenExpired means that the container was not started or updated in time.
	ErrTokenExpired = errors.New("the container's token has expired")
	// ErrAlreadyStarted means that an earlier call started the container.
	ErrAlreadyStarted = errors.New("the container was started before")
	// ErrUnknownContainer means that the node does not have the container: it
	// was never started there, or has ended.
	ErrUnknownContainer = errors.New("the node does not have the container")
	// ErrUncertain means that a call which failed may still have taken effect.
	ErrUncertain = errors.New("the call may have taken effect")
	// ErrClosed means that the client was closed.
	ErrClosed = errors.New("the client is closed")
)

// Error is the failure of one call on one container.
type Error struct {
	Op        Op
	Container records.ContainerID
	Node      records.NodeID
	Err       error

	unusable, uncertain bool
}

func (e *Error) Error() string {
	text := fmt.Sprintf("nmclient: %s %s on %s: %v", e.Op, e.Container, e.Node, e.Err)
	if e.uncertain {
		text += " (" + ErrUncertain.Error() + ")"
	}
	return text
}

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }

// Is matches [ErrUnusable] and [ErrUncertain] where they apply.
func (e *Error) Is(target error) bool {
	return e.unusable && errors.Is(ErrUnusable, target) || e.uncertain && errors.Is(ErrUncertain, target)
}

// because gives cause a sentinel.
func because(sentinel, cause error) error { return fmt.Errorf("%w: %w", sentinel, cause) }
