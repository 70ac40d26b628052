package webclient

import (
	"net/url"
	"slices"
	"strings"

	"github.com/spindle-yarn/spindle/conf"
)

const timelinePrefix = "yarn.timeline-service."

// TimelineEnabled reports whether the cluster runs version 1 or 1.5 of the Timeline Service.
func TimelineEnabled(c *conf.Config) bool {
	versions := c.Strings(timelinePrefix + "versions")
	if len(versions) == 0 {
		versions = c.Strings(timelinePrefix + "version")
	}
	return c.Bool(timelinePrefix+"enabled") && slices.ContainsFunc(versions, func(v string) bool { return strings.HasPrefix(v, "1") })
}

// TimelineWantsTokens is false for version 2, whose tokens come with heartbeats.
func TimelineWantsTokens(c *conf.Config) bool {
	return TimelineEnabled(c) && c.Trimmed(timelinePrefix+"http-authentication.type") == "kerberos"
}

// TimelineURL is the root of version 1 of the Timeline Service's web API.
func TimelineURL(c *conf.Config) url.URL {
	scheme, key := YARNScheme(c), "webapp.address"
	if scheme == "https" {
		key = "webapp.https.address"
	}
	return url.URL{Scheme: scheme, Host: c.Trimmed(timelinePrefix + key), Path: "/ws/v1/timeline/"}
}
