package security

import (
	"sync"

	"github.com/spindle-yarn/spindle/records"
)

// NMTokenCache holds the token that an AM presents to each NM. The RM sends a
// node's token once for each attempt, not with each container, and again only
// when its key has rolled, so the RM's client and the NMs' client share one
// cache. It is safe for concurrent use; the zero value is empty.
type NMTokenCache struct {
	tokens sync.Map // records.NodeID to records.Token
}

// Set stores the token for node. The caller must not modify its identifier later.
func (c *NMTokenCache) Set(node records.NodeID, t records.Token) { c.tokens.Store(node, t) }

// Get returns the latest token for node. The caller must not modify its identifier.
func (c *NMTokenCache) Get(node records.NodeID) (records.Token, bool) {
	v, _ := c.tokens.Load(node)
	t, ok := v.(records.Token)
	return t, ok
}
