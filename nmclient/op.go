package nmclient

import (
	"strconv"

	"github.com/spindle-yarn/spindle/internal/wire"
)

// Op names a kind of call.
type Op uint8

// There is an Op for each of [Client]'s calls on a container.
const (
	OpStart Op = iota + 1
	OpStop
	OpStatus
	OpUpdate
	OpLocalizations
	OpSignal
	OpLocalize
	OpReinitialize
	OpUpgrade
	OpRestart
	OpRollback
	OpCommit
)

var ops = [...]struct {
	name, method string
	batched      bool
	// once marks a call whose repeat a node would carry out again, or refuse in
	// words that do not tell whether the first arrived.
	once bool
}{
	OpStart:         {name: "start", method: wire.NodeStart, batched: true},
	OpStop:          {name: "stop", method: wire.NodeStop, batched: true},
	OpStatus:        {name: "status", method: wire.NodeStatus, batched: true},
	OpUpdate:        {name: "update", method: wire.NodeUpdate, batched: true},
	OpLocalizations: {name: "localizations", method: wire.NodeLocalizations, batched: true},
	OpSignal:        {name: "signal", method: wire.NodeSignal, once: true},
	OpLocalize:      {name: "localize", method: wire.NodeLocalize},
	OpReinitialize:  {name: "reinitialize", method: wire.NodeReinitialize, once: true},
	OpUpgrade:       {name: "upgrade", method: wire.NodeReinitialize, once: true},
	OpRestart:       {name: "restart", method: wire.NodeRestart, once: true},
	OpRollback:      {name: "rollback", method: wire.NodeRollback, once: true},
	OpCommit:        {name: "commit", method: wire.NodeCommit},
}

func (op Op) String() string {
	if op == 0 || int(op) >= len(ops) {
		return "op " + strconv.Itoa(int(op))
	}
	return ops[op].name
}
