package capacity

import "github.com/spindle-yarn/spindle/records"

// offered is what the queues above leave to q: its own use and whatever they have free.
func (q *Queue) offered(label string) resource {
	t, p := q.tree, q.Parent
	if p == nil {
		return t.totals[label]
	}
	limit := t.smaller(t.totals[label], p.offered(label), p.ceiling(label))
	return t.roundDown(limit.Sub(p.Used(label)).Add(q.Used(label)))
}

// limit is the most that q can hold now.
func (q *Queue) limit(label string) resource {
	t := q.tree
	return t.smaller(t.totals[label], t.roundDown(q.ceiling(label)), q.offered(label))
}

// userLimit is what each active user may hold, as UsersManager computes it:
// an even share of what the active users hold or UserLimit percent of the queue,
// whichever is more, up to UserLimitFactor times the queue's capacity.
func (q *Queue) userLimit(label string) resource {
	t := q.tree
	total, guaranteed := t.totals[label], q.Guaranteed(label)
	capacity := t.larger(total, guaranteed, t.Min)

	var ratio float64 // summed wide, so that the order of users does not show
	var byActive resource
	for user, used := range q.in(label).byUser {
		ratio += float64(t.Ratio(used, total))
		if q.active[user] > 0 {
			byActive = byActive.Add(used)
		}
	}
	current := capacity
	if consumed := t.scaleUp(total, float32(ratio)); t.compare(total, consumed, capacity) >= 0 {
		current = consumed.Add(t.Min)
	}
	share := t.larger(total,
		t.divideUp(byActive.Add(t.Min), len(q.active)),
		t.divideUp(scale(current, float64(float32(q.UserLimit))), 100))

	most := scale(capacity, float64(float32(q.UserLimitFactor)))
	if q.UserLimitFactor < 0 || guaranteed == (resource{}) {
		most = t.roundDown(q.ceiling(label))
	}
	return t.roundUp(t.smaller(total, share, most))
}

// Admits reports whether a user may have another container of this size, not
// counting spare, which the caller would give back. As in Hadoop, a user who
// has not passed the user limit gets one more container, however large.
func (q *Queue) Admits(user, label string, size, spare resource) bool {
	t, u := q.tree, q.in(label)
	return t.Fits(size, q.limit(label).Sub(u.used).Add(spare)) &&
		t.compare(t.totals[label], u.byUser[user].Sub(spare), q.userLimit(label)) <= 0
}

// Visit is the scheduler coming to a leaf that wants containers. Only then, and
// when nodes come or go, does the leaf's headroom learn what other queues hold.
func (q *Queue) Visit() {
	if limit := q.limit(""); q.tree.compare(q.tree.totals[""], q.Used(""), limit) < 0 {
		q.lastLimit = limit
	}
}

// Headroom is what the RM tells a user's applications that they could still get.
func (q *Queue) Headroom(user, label string) records.Resource {
	t, u := q.tree, q.in(label)
	limit := q.ceiling(label)
	if label == "" {
		limit = q.lastLimit
	}
	room := q.userLimit(label).Sub(u.byUser[user]).Min(limit.Sub(u.used)).Max(resource{})
	total := t.totals[label]
	room = t.smaller(total, total.Sub(t.Root.Used(label)), t.roundDown(room))
	room.MemoryMB = max(room.MemoryMB, 0)
	return room
}

// AdmitMaster counts an AM against the queue's limit for AMs, if it fits or is the first.
func (q *Queue) AdmitMaster(label string, size resource) (limit records.Resource, ok bool) {
	t := q.tree
	if q.MaxAMPercent > 0 && q.masters != (resource{}) {
		usable := q.Guaranteed(label)
		if current := q.limit(label); label == "" && t.Fits(usable, current) {
			usable = current
		}
		limit = t.scaleUp(usable, float32(q.MaxAMPercent/100))
		if !t.Fits(q.masters.Add(size), limit) {
			return limit, false
		}
	}
	q.masters = q.masters.Add(size)
	return limit, true
}

// DismissMaster undoes AdmitMaster.
func (q *Queue) DismissMaster(size resource) { q.masters = q.masters.Sub(size) }
