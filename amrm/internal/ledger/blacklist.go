package ledger

import (
	"maps"
	"slices"
	"strings"

	"github.com/spindle-yarn/spindle/records"
)

// SetBlacklisted puts a host or rack on the blacklist, or takes it off.
func (l *Ledger) SetBlacklisted(name string, listed bool) {
	if l.blacklist[name] == listed {
		return
	}
	step := 1
	if listed {
		l.blacklist[name] = true
	} else {
		delete(l.blacklist, name)
		step = -1
	}
	if strings.HasPrefix(name, "/") {
		l.blacklistsRacks += step
	}
	l.hasPorts = l.hasPorts || strings.Contains(name, ":")
	l.blacklistChanged(name)
}

func (l *Ledger) blacklistChanged(name string) {
	if l.changedBlacklist == nil {
		l.changedBlacklist = map[string]bool{}
	}
	l.changedBlacklist[name] = true
}

// Blacklist lists what is on it, in order.
func (l *Ledger) Blacklist() []string { return slices.Sorted(maps.Keys(l.blacklist)) }

func (l *Ledger) blacklisted(node records.NodeID, rack string) bool {
	return len(l.blacklist) > 0 && (l.blacklist[node.Host] || l.blacklist[rack] || l.hasPorts && l.blacklist[node.String()])
}
