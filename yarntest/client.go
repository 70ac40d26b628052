package yarntest

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/security"
)

// defaultUser owns applications unless another is named.
const defaultUser = "tester"

// ClientConfig is the configuration of a client that submits to the cluster as the user "tester".
func (c *Cluster) ClientConfig() appclient.Config { return c.ClientConfigFor(defaultUser) }

// ClientConfigFor is [Cluster.ClientConfig] for any user. Its identity is a
// token, and files are staged in a temporary directory that Close removes.
func (c *Cluster) ClientConfigFor(user string) appclient.Config {
	var credentials security.Credentials
	credentials.AddToken(c.server.ClientToken(user))
	dir, err := c.tempDir()
	c.must(err)
	return appclient.Config{
		Conf: c.conf, Identity: security.TokenIdentity(&credentials), Dial: c.Dial,
		StagingDir: filepath.ToSlash(filepath.Join(dir, "staging")), Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
}

func (c *Cluster) tempDir() (dir string, err error) {
	if c.host != nil {
		return c.host.Dir(), nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.scratch == "" && c.ctx.Err() == nil {
		c.scratch, err = os.MkdirTemp("", "yarntest-")
	}
	return c.scratch, err
}
