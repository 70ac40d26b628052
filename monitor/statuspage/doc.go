// Package statuspage serves a read-only page at an application's tracking URL:
// roles and tasks, outstanding asks, headroom, blacklist, links to logs, and a
// chart of containers over time.
//
//	page, err := statuspage.Start(rm, statuspage.Config{Fleet: f})
//	if err != nil {
//		return err
//	}
//	defer page.Close()
//
// The page refreshes itself and loads nothing from elsewhere. Its data is at
// /status.json, which docs/monitoring.md describes. It shows no command,
// environment or credentials, and nothing of an ask's Value.
//
// # Who can see it
//
// In the AM's container, the page answers the RM's web proxy and sends every
// other visitor there, as Hadoop's AmIpFilter does. So it is open to whoever may
// use the proxy or has an account on the proxy's host. Anywhere else, as in a
// test or an unmanaged AM, it listens on loopback alone.
package statuspage
