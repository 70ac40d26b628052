package records

import "time"

// Launch says what a container runs. Set either Args or Shell.
type Launch struct {
	// Args is the program and its arguments. They arrive byte for byte.
	Args []string
	// Shell is text for bash, in which YARN first expands <LOG_DIR>, <CPS> and {{VAR}}.
	Shell string

	// Env holds variables whose values arrive byte for byte. They are written
	// into the launch script, which can end up in the logs: use Secrets for secrets.
	Env map[string]string
	// ExpandedEnv holds variables in whose values YARN and the shell expand
	// <LOG_DIR>, <CPS>, {{VAR}} and $VAR.
	ExpandedEnv map[string]string

	// Files are fetched by the node and linked into the working directory,
	// each under its key.
	Files map[string]LocalResource

	// Stdout and Stderr name files in the container's log directory.
	// Empty means "stdout" and "stderr".
	Stdout, Stderr string

	// Tokens and Secrets are added to the credentials that the container gets.
	// An AMRM token is never passed on.
	Tokens  []Token
	Secrets map[string]Secret

	// ServiceData goes to the node's auxiliary services, by name.
	ServiceData map[string]Secret
	// ACLs say who may read the logs.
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
	// Interval is the pause before each retry.
	Interval time.Duration
	// Window is how long a failure counts against Max. Zero means for ever.
	Window time.Duration
}

// LocalResource is a file that a node fetches for a container.
type LocalResource struct {
	// URL is where the file is, such as hdfs://cluster/apps/model.zip.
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
