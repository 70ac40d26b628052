package nmclient

import (
	"net/url"
	"strings"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// LogURL is the address of the page on which a container's node shows its logs.
// It is empty if the container has no NodeHTTPAddress.
func (c *Client) LogURL(container records.Container) string {
	if container.NodeHTTPAddress == "" || c.cfg.NMTokens == nil {
		return ""
	}
	token, _ := c.cfg.NMTokens.Get(container.Node)
	u := url.URL{
		Scheme: "http", Host: container.NodeHTTPAddress,
		Path: "/node/containerlogs/" + container.ID.String() + "/" + wire.NMTokenUser(token),
	}
	if strings.EqualFold(c.cfg.Conf.Trimmed("yarn.http.policy"), "HTTPS_ONLY") {
		u.Scheme = "https"
	}
	return u.String()
}
