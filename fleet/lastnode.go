package fleet

import (
	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/records"
)

// homeward is one Waiting task's ask for the node of its last run.
type homeward struct {
	role  *role
	index int
	ask   *amrm.Ask
}

// awaitLastNode takes a Waiting task out of its role's ask for [Role.LastNodeWait].
// The ask is strict, since a scheduler gives up on a preference within moments.
func (f *Fleet) awaitLastNode(r *role, i int) {
	t := &r.tasks[i]
	if r.LastNodeWait == 0 || t.node == nil || t.history().exit == records.StatusAborted || r.gang != nil && !r.gang.started {
		return
	}
	h := &homeward{role: r, index: i}
	request := r.Request
	request.Hosts, request.Racks, request.Strict = []string{f.schedulerName(t.node.id)}, nil, true
	request.ID, request.Value = 0, h
	var err error
	if h.ask, err = f.rm.Ask(request); err != nil {
		return // as with a constraint, which takes no hosts
	}
	r.returning[i] = h
	f.later(r.LastNodeWait, func() {
		if r.returning[i] == h {
			r.forgoLastNode(i)
			r.again = append(r.again, i)
		}
	})
}

func (r *role) forgoLastNode(i int) {
	if h := r.returning[i]; h != nil {
		h.ask.Cancel()
		delete(r.returning, i)
	}
}

func (r *role) takesAnyNode(i int) bool { return r.tasks[i].state == Waiting && r.returning[i] == nil }
