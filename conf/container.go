package conf

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

// ErrNotInContainer means that no NodeManager started this process.
var ErrNotInContainer = errors.New("not running in a YARN container: CONTAINER_ID is not set")

// Container is what a NodeManager tells the process that it starts. A field
// whose variable is not set is zero.
type Container struct {
	// ID is the container's own; ID.Attempt is the application attempt.
	ID records.ContainerID
	// Node is the NodeManager, and NodeHTTPPort the port of its web interface.
	Node         records.NodeID
	NodeHTTPPort int
	// User is the account that the process runs for.
	User string
	// WorkDir holds the links to the container's files.
	WorkDir string
	// LocalDirs are the application's scratch directories, one for each disk.
	LocalDirs []string
	// LogDirs hold the files that YARN serves and aggregates as the container's logs.
	LogDirs []string

	// WebProxyBase is the path under which the ResourceManager shows an
	// ApplicationMaster's web pages, such as /proxy/application_1_0001.
	WebProxyBase string
	// SubmitTime is when the application was submitted. Like WebProxyBase, only
	// an ApplicationMaster is told it.
	SubmitTime time.Time
}

// ContainerFromEnv describes the container that this process runs in. Outside
// one, the error is [ErrNotInContainer].
func ContainerFromEnv() (Container, error) {
	text := os.Getenv("CONTAINER_ID")
	if text == "" {
		return Container{}, fmt.Errorf("conf: %w", ErrNotInContainer)
	}
	id, err := records.ParseContainerID(text)
	if err != nil {
		return Container{}, fmt.Errorf("conf: CONTAINER_ID: %w", err)
	}
	number := func(name string, bits int) uint64 {
		text := os.Getenv(name)
		n, parseErr := strconv.ParseUint(text, 10, bits)
		if text != "" && parseErr != nil {
			err = fmt.Errorf("conf: %s is %q, which is not a number from 0 to %d", name, text, uint64(1)<<bits-1)
		}
		return n
	}
	list := func(name string) []string {
		if os.Getenv(name) == "" {
			return nil
		}
		return strings.Split(os.Getenv(name), ",")
	}
	c := Container{
		ID:           id,
		Node:         records.NodeID{Host: os.Getenv("NM_HOST"), Port: int32(number("NM_PORT", 16))},
		NodeHTTPPort: int(number("NM_HTTP_PORT", 16)),
		User:         os.Getenv("USER"),
		WorkDir:      os.Getenv("PWD"),
		LocalDirs:    list("LOCAL_DIRS"),
		LogDirs:      list("LOG_DIRS"),
		WebProxyBase: os.Getenv("APPLICATION_WEB_PROXY_BASE"),
	}
	if ms := number("APP_SUBMIT_TIME_ENV", 63); ms > 0 {
		c.SubmitTime = time.UnixMilli(int64(ms))
	}
	if err != nil {
		return Container{}, err
	}
	return c, nil
}
