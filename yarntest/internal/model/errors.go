package model

import (
	"errors"
	"fmt"

	"github.com/spindle-yarn/spindle/records"
)

// ErrDown is the answer of a daemon that is not running: the connection is to be closed.
var ErrDown = errors.New("the daemon is down")

var errClosed = errors.New("the cluster is closed")

// exception is a Java class.
type exception string

const yarnPackage = "org.apache.hadoop.yarn.exceptions."

const (
	yarnException       exception = yarnPackage + "YarnException"
	notRegistered       exception = yarnPackage + "ApplicationMasterNotRegisteredException"
	invalidAMRequest    exception = yarnPackage + "InvalidApplicationMasterRequestException"
	applicationNotFound exception = yarnPackage + "ApplicationNotFoundException"
	attemptNotFound     exception = yarnPackage + "ApplicationAttemptNotFoundException"
	containerNotFound   exception = yarnPackage + "ContainerNotFoundException"
	invalidResource     exception = yarnPackage + "InvalidResourceRequestException"
	invalidLabel        exception = yarnPackage + "InvalidLabelResourceRequestException"
	invalidBlacklist    exception = yarnPackage + "InvalidResourceBlacklistRequestException"
	invalidRelease      exception = yarnPackage + "InvalidContainerReleaseException"
	invalidScheduling   exception = yarnPackage + "SchedulerInvalidResourceRequestException"
	invalidContainer    exception = yarnPackage + "InvalidContainerException"
	invalidAuxService   exception = yarnPackage + "InvalidAuxServiceException"
	invalidToken        exception = "org.apache.hadoop.security.token.SecretManager$InvalidToken"
	accessControl       exception = "org.apache.hadoop.security.AccessControlException"
	javaAccessControl   exception = "java.security.AccessControlException"
	illegalArgument     exception = "java.lang.IllegalArgumentException"
	nullPointer         exception = "java.lang.NullPointerException"
	ioException         exception = "java.io.IOException"
)

func (e exception) with(format string, args ...any) *records.RemoteError {
	return &records.RemoteError{Class: string(e), Message: fmt.Sprintf(format, args...)}
}

// wrapped is e inside a YarnException, as RPCUtil.getRemoteException makes it.
func (e exception) wrapped(format string, args ...any) *records.RemoteError {
	return yarnException.with("%s: %s", e, fmt.Sprintf(format, args...))
}
