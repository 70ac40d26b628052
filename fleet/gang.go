package fleet

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// startMargin is how long a gang's container tokens must still be valid when it starts.
const startMargin = 5 * time.Second

type gang struct {
	Gang
	roles    []*role
	started  bool      // it was filled, and members still hold containers
	resting  bool      // it asks for nothing, after a timeout or a restart
	collapse *collapse // set while its members are stopped for a restart
	deadline *time.Timer
	tries    int
	setbacks int       // short-lived starts in a row that the cluster broke up
	began    time.Time // when it last started
}

// collapse is a gang's restart as a whole.
type collapse struct {
	cause   *run // the member that ended first; nil if the fleet chose to restart
	excused bool // the cluster took a member away, which explains the others' failures
}

func (g *gang) has(r *role) bool { return r.gang == g }

func (g *gang) asking() bool {
	return g.collapse == nil && !g.resting && !slices.ContainsFunc(g.roles, func(r *role) bool { return r.blocked(g) })
}

func (g *gang) excuse() {
	if g.collapse != nil {
		g.collapse.excused = true
	}
}

func (g *gang) sum(of func(*role) int) (n int) {
	for _, r := range g.roles {
		n += of(r)
	}
	return n
}

// members yields each task of the gang.
func (g *gang) members(yield func(*role, int) bool) {
	for _, r := range g.roles {
		for i := range r.Count {
			if !yield(r, i) {
				return
			}
		}
	}
}

func (r *role) unfilled() int { return r.Count - r.finished - r.states[Allocated] }

// advance moves a gang on as far as it can go.
func (f *Fleet) advance(g *gang) {
	if f.ending != nil {
		return
	}
	live := g.sum((*role).live)
	if live == 0 {
		g.started = false
		if g.collapse != nil {
			f.regroup(g)
		}
	}
	filling := !g.started && g.asking()
	if filling && g.sum((*role).unfilled) == 0 {
		f.dropHeld(g, "its token expired while the gang filled", func(u *run) bool {
			return !u.expiry.IsZero() && time.Until(u.expiry) < startMargin
		})
		if g.sum((*role).unfilled) == 0 {
			g.start(live > 0)
			filling = false
		}
	}
	if filling && g.deadline == nil {
		var timer *time.Timer
		timer = f.later(g.Timeout, func() {
			if g.deadline == timer {
				f.onGangTimeout(g)
			}
		})
		g.deadline = timer
	} else if !filling && g.deadline != nil {
		g.deadline.Stop()
		g.deadline = nil
	}
}

func (g *gang) start(hasWork bool) {
	g.started, g.tries, g.began = hasWork, 0, time.Now()
	if !hasWork || !g.RestartTogether {
		return
	}
	var last int32
	for r, i := range g.members {
		last = max(last, r.tasks[i].attempt)
	}
	for r, i := range g.members {
		r.tasks[i].attempt = last
	}
}

// dropHeld releases some of the containers that wait for the gang to start.
func (f *Fleet) dropHeld(g *gang, reason string, drop func(*run) bool) {
	for _, r := range g.roles {
		r.held = slices.DeleteFunc(r.held, func(u *run) bool {
			if u.outcome == nil && drop(u) {
				f.end(u, dismissed(reason))
			}
			return u.outcome != nil
		})
	}
}

func (f *Fleet) onGangTimeout(g *gang) {
	var missing []string
	for _, r := range g.roles {
		if n := r.unfilled(); n > 0 {
			missing = append(missing, fmt.Sprintf("%d of %d %s at %v each", n, r.Count, r.Name, r.Request.Resource))
		}
	}
	g.deadline, g.tries = nil, g.tries+1
	err := fmt.Errorf("%w in %v (try %d): missing %s; the headroom was %v",
		ErrGangUnfilled, g.Timeout, g.tries, strings.Join(missing, ", "), f.rm.Cluster().Headroom)
	if g.tries == g.MaxTries {
		f.fail(err)
		return
	}
	f.log.Warn("gang lets go and will try again", "error", err)
	f.dropHeld(g, "the gang was not filled in time", func(*run) bool { return true })
	f.rest(g, rand.N(g.Timeout))
}

func (f *Fleet) rest(g *gang, pause time.Duration) {
	g.resting = true
	f.later(pause, func() { g.resting = false })
}

// breakGang restarts u's gang if u's outcome calls for that.
func (f *Fleet) breakGang(u *run) {
	g := u.role.gang
	if g != nil && g.started && !u.role.alone && u.outcome.blame >= onCluster {
		f.restart(g, u, "its gang restarts because "+f.view(u.role.Name, u.index, u.task()).String()+" ended")
	}
}

// Restart stops and restarts the gang of the named role, at no cost in retries.
// The gang must have [Gang.RestartTogether]. If it has not started, or is
// restarting already, nothing happens. The reason becomes each [Task.Reason].
func (f *Fleet) Restart(role, reason string) error {
	r := f.byName[role]
	if r == nil || r.gang == nil || !r.gang.RestartTogether {
		return fmt.Errorf("fleet: there is no role %q in a gang that restarts together", role)
	}
	err := ErrEnded
	f.locked(func() {
		if f.ending == nil {
			if err = nil; r.gang.started {
				f.restart(r.gang, nil, reason)
			}
		}
	})
	return err
}

// restart stops all members of a gang that restarts together.
func (f *Fleet) restart(g *gang, cause *run, reason string) {
	if !g.RestartTogether || g.collapse != nil || f.ending != nil {
		return
	}
	g.started, g.collapse = false, &collapse{cause: cause}
	for r, i := range g.members {
		if t := &r.tasks[i]; t.container == nil {
			f.requeue(r, i, 0)
			f.record(r, i)
		} else if u := f.runs[t.container.ID]; u != cause {
			f.end(u, dismissed(reason))
		}
	}
}

// regroup lays the blame for a restart once every member has ended, by when it
// is known whether the cluster had a hand in it.
func (f *Fleet) regroup(g *gang) {
	c := g.collapse
	g.collapse = nil
	for r, i := range g.members {
		r.tally(i, -1)
		r.tasks[i].begun = false
		r.tally(i, 1)
	}
	u := c.cause
	if u == nil {
		return
	}
	if g.setbacks++; time.Since(g.began) >= steadyRun {
		g.setbacks = 0
	}
	if o := u.outcome; !o.hopeless && (c.excused && !u.role.Retry.CountLosses || o.blame != onTask && !o.persists(g.setbacks)) {
		f.rest(g, u.role.Retry.pause(g.setbacks-1))
		return
	}
	g.setbacks = 0
	pause, ok := f.charge(u.role, u.index, *u.outcome)
	if !ok {
		f.giveUp(u.role, u.index, u.outcome.err)
		return
	}
	for r, i := range g.members {
		if r != u.role || i != u.index {
			f.countFailure(r, i)
		}
		f.record(r, i)
	}
	f.rest(g, pause)
}
