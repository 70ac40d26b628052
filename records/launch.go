package records

import (
	"errors"
	"time"
)

// ErrInvalidLaunch marks a launch that can never start as it is written:
// another container would not help.
var ErrInvalidLaunch = errors.New("invalid launch")

// Launch says what a container runs. Set Args, Shell or Raw.
//
// No text may hold a NUL byte. As Linux demands, each argument, variable and
// script must be shorter than 128 KiB, a variable with its quoting included;
// together they may take 1 MiB. They are written into the node's launch script,
// which can end up in the logs: use Secrets for secrets.
type Launch struct {
	// Args is the program and its arguments. They arrive byte for byte, and
	// the program is the container's own process, so signals reach it.
	Args []string
	// Shell is a bash script, which arrives byte for byte. Args, if any, are
	// its "$@". The log directory is "${LOG_DIRS%%,*}".
	Shell string
	// Raw is a command as Hadoop's Java client sends it. The node expands
	// <LOG_DIR>, <CPS> and {{VAR}}, joins the words with spaces, and has bash
	// parse the text twice. Nothing is quoted and output is not redirected.
	// A Docker image's own entry point takes its arguments only from Raw.
	Raw []string

	// Env holds variables whose values arrive byte for byte. Names are those
	// that a shell allows, less the ones that bash or the node must set
	// themselves, such as UID, PWD and CONTAINER_ID.
	Env map[string]string
	// ExpandedEnv holds variables in whose values the node expands <LOG_DIR>,
	// <CPS> and {{VAR}} and deletes any other "}}". Then bash reads each as it
	// does text in double quotes, as in "$PWD/bin:$PATH". Values may mention
	// each other, but HOME, USER, LOGNAME, PATH and any variable that mentions
	// itself stand for the node's values there.
	ExpandedEnv map[string]string

	// Files are fetched by the node and linked into the working directory,
	// each under its key: a relative path such as "model" or "lib/app.so".
	// A node links a file only once, so two keys may not name the same one.
	// A key whose last part is "*" has it link each entry of a directory or
	// archive, straight into the working directory.
	Files map[string]LocalResource

	// Stdout and Stderr name files in the container's log directory, or
	// elsewhere if they start with a slash. Empty means "stdout" and "stderr".
	// They are appended to, so a retry or a restart keeps earlier output.
	Stdout, Stderr string

	// Tokens and Secrets are added to the credentials that the container gets.
	// An AMRM token is never passed on.
	Tokens  []Token
	Secrets map[string]Secret

	// ServiceData goes to the node's auxiliary services, by name.
	ServiceData map[string]Secret
	// ACLs say who may read the logs; zero means the application's own. A node
	// keeps those of the first container that the application starts on it.
	ACLs ACLs
	// Retry lets the node run the command again in the same container.
	Retry Retry
}

// Retry says when a node runs a failed command again in place. The zero value
// never does. Exit codes 0, 137 and 143 are never retried.
type Retry struct {
	// Max is the number of retries; -1 means no limit.
	Max int
	// ExitCodes restricts retries to these codes. Empty means any.
	ExitCodes []int
	// Interval is the pause before each retry. A node raises it to its own
	// minimum, by default a second.
	Interval time.Duration
	// Window is how long a failure counts against Max. Zero means for ever.
	// It needs Hadoop 3.1.
	Window time.Duration
}

// LocalResource is a file that a node fetches for a container.
type LocalResource struct {
	// URL is where the file is, such as hdfs://cluster/apps/model.zip, escaped
	// as net/url does.
	URL string
	// ModTime must equal the file's modification time to the millisecond, or
	// the node refuses the file.
	ModTime    time.Time
	Size       int64
	Type       LocalResourceType
	Visibility Visibility
	// Pattern is a regular expression for the entries of a PatternArchive to unpack.
	Pattern string
}

// LocalResourceType says whether a node unpacks a file.
type LocalResourceType uint8

const (
	// File is linked as it is.
	File LocalResourceType = iota
	// Archive is unpacked if its URL ends in .jar, .zip, .tar, .tar.gz or .tgz.
	Archive
	// PatternArchive is a jar that is kept and also unpacked in part.
	PatternArchive
)

func (t LocalResourceType) String() string { return enumName(t, "FILE", "ARCHIVE", "PATTERN") }

// Visibility says who shares a node's copy of a file.
type Visibility uint8

const (
	// ApplicationVisibility shares it within the application.
	ApplicationVisibility Visibility = iota
	// PrivateVisibility shares it among one user's applications.
	PrivateVisibility
	// PublicVisibility shares it with everyone. The file and the directories
	// above it must be open to all.
	PublicVisibility
)

func (v Visibility) String() string { return enumName(v, "APPLICATION", "PRIVATE", "PUBLIC") }

// Localization is a node's progress with one of a container's files.
type Localization struct {
	// Name is the file's key in [Launch.Files].
	Name  string
	State LocalizationState
	// Diagnostics say why it failed.
	Diagnostics string
}

// LocalizationState says whether a node has fetched a file. Zero means not reported.
type LocalizationState uint8

// The states of a file.
const (
	LocalizationPending LocalizationState = iota + 1
	LocalizationCompleted
	LocalizationFailed
)

func (s LocalizationState) String() string {
	return enumName(s, "UNKNOWN", "PENDING", "COMPLETED", "FAILED")
}

// Signal is one of the three signals that a node sends to a container on request.
type Signal uint8

const (
	// SignalQuit is SIGQUIT, YARN's "thread dump". A JVM prints its stacks and
	// goes on; a Go program that does not handle it prints them and exits.
	// A container can inherit it blocked from the node, and a script then never sees it.
	SignalQuit Signal = iota + 1
	// SignalTerminate is SIGTERM, YARN's "graceful shutdown".
	SignalTerminate
	// SignalKill is SIGKILL, YARN's "forceful shutdown".
	SignalKill
)

func (s Signal) String() string { return enumName(s, "UNKNOWN", "SIGQUIT", "SIGTERM", "SIGKILL") }
