package records

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
)

// RemoteError is an exception that a Hadoop daemon threw. It matches this
// package's sentinels through [errors.Is].
type RemoteError struct {
	// Class is the Java class with its package.
	Class string
	// Message is the daemon's text without the stack trace.
	Message string
	// Trace is the stack trace, if one came.
	Trace string
	// Cause is the exception that led to this one, if one came.
	Cause *RemoteError
}

// Error gives the class without its package, the message, and causes that say more.
func (e *RemoteError) Error() string {
	text := e.name()
	if e.Message != "" {
		text += ": " + e.Message
	}
	if e.Cause != nil {
		if cause := e.Cause.Error(); e.Cause.Message == "" || !strings.Contains(text, e.Cause.Message) {
			text += ": " + cause
		}
	}
	return text
}

// Unwrap returns Cause.
func (e *RemoteError) Unwrap() error {
	if e.Cause == nil {
		return nil
	}
	return e.Cause
}

// Is reports whether target is the sentinel for e's class.
func (e *RemoteError) Is(target error) bool {
	if errors.Is(target, fs.ErrPermission) {
		target = ErrAccessDenied
	}
	s, ok := errors.AsType[*sentinel](target)
	return ok && slices.Contains(s.classes, e.kind())
}

// kind is e's class, unless that says too little: ClientRMService refuses a
// user who may not view an application with a plain YarnException.
func (e *RemoteError) kind() string {
	if e.name() == "YarnException" && strings.Contains(e.Message, "does not have privilege to see") {
		return "AccessControlException"
	}
	return e.name()
}

func (e *RemoteError) name() string { return e.Class[strings.LastIndexAny(e.Class, ".$")+1:] }

type sentinel struct {
	text    string
	classes []string
}

func (s *sentinel) Error() string { return s.text }

func remote(text string, classes ...string) error { return &sentinel{text, classes} }

// Sentinels for the exceptions that callers act on. Java's subclasses are
// listed with their parents.
var (
	// ErrNotRegistered means that the RM restarted and the AM must register again.
	ErrNotRegistered = remote("the AM is not registered", "ApplicationMasterNotRegisteredException")
	// ErrInvalidAMRequest means a second registration, or a heartbeat out of sequence.
	ErrInvalidAMRequest = remote("the AM's request is out of order", "InvalidApplicationMasterRequestException")

	// ErrApplicationNotFound means that the RM never had the application, or has forgotten it.
	ErrApplicationNotFound = remote("no such application", "ApplicationNotFoundException")
	// ErrAttemptNotFound means that the RM never had the attempt, or takes it to be over.
	ErrAttemptNotFound = remote("no such attempt", "ApplicationAttemptNotFoundException")
	// ErrContainerNotFound means that the RM never had the container, or that it has completed.
	ErrContainerNotFound = remote("no such container", "ContainerNotFoundException")

	// ErrInvalidRequest means that the RM refuses an ask, a release or a blacklist entry.
	ErrInvalidRequest = remote("invalid request",
		"InvalidResourceRequestException", "InvalidLabelResourceRequestException",
		"SchedulerInvalidResourceRequestException", "InvalidResourceBlacklistRequestException",
		"InvalidContainerReleaseException", "InvalidAllocationTagsQueryException", "ResourceNotFoundException")
	// ErrFeatureDisabled means that the cluster has the feature turned off.
	ErrFeatureDisabled = remote("the feature is disabled on this cluster",
		"YARNFeatureNotEnabledException", "ResourceProfilesNotEnabledException")
	// ErrUnsupported means that the daemon's release lacks the call.
	ErrUnsupported = remote("not supported by this Hadoop release",
		"RpcNoSuchMethodException", "RpcNoSuchProtocolException", "UnsupportedOperationException")

	// ErrInvalidContainer means that a node refuses a grant or an update, as one from before an RM restart.
	ErrInvalidContainer = remote("invalid container", "InvalidContainerException")
	// ErrInvalidAuxService means that service data names a service that the node lacks.
	ErrInvalidAuxService = remote("no such auxiliary service", "InvalidAuxServiceException")

	// ErrInvalidToken means a token that is unknown, expired or cancelled.
	ErrInvalidToken = remote("invalid token", "InvalidToken")
	// ErrAuthentication means that the SASL exchange failed, as with a wrong password.
	ErrAuthentication = remote("authentication failed", "SaslException", "AuthenticationException")
	// ErrAccessDenied means that the caller may not do this. Such an error also matches [fs.ErrPermission].
	ErrAccessDenied = remote("access denied", "AccessControlException", "AuthorizationException")

	// ErrStandby means that the daemon is not the active one.
	ErrStandby = remote("the daemon is in standby", "StandbyException", "ObserverRetryOnActiveException")
	// ErrNotReady means that the daemon asks for the call to be made again later.
	ErrNotReady = remote("the daemon is not ready", "RetriableException", "NMNotYetReadyException")
)

// ErrUnreachable means that a daemon did not answer before the retries ran out.
var ErrUnreachable = errors.New("unreachable")
