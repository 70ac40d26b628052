package fleet

import (
	"slices"
	"time"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/records"
)

// role is a declared role and its tasks. Count is the current size; tasks
// beyond it were scaled away, and are kept so that an index never runs twice.
type role struct {
	Role
	gang                        *gang
	afterStarted, afterFinished []*role
	awaited                     bool // another role waits for this one to start
	alone                       bool // the end of one of its tasks does not restart its gang
	scaled                      bool // by this attempt of the AM, which overrides the journal

	tasks           []task
	states          [stateCount]int
	blocks          [][stateCount]int16 // states of each blockSize tasks, so that Select can pass over them
	begun, finished int                 // among the first Count tasks

	again []int // Waiting tasks that go first; some may have moved on
	fresh int   // no other task before this index is Waiting

	returning map[int]*homeward // Waiting tasks that have an ask of their own

	ask      *amrm.Ask
	total    int       // what ask was last sized to
	answered int       // grants and rejections seen
	starved  time.Time // since when a grant has been awaited, or zero
	held     []*run    // Allocated; some may have ended
	failures []int64
}

const blockSize = 1024

// task is small, since there are millions, and points only to what never
// changes, so that a copy is a snapshot.
type task struct {
	container *records.Container // held now
	node      *node              // with number and amAttempt, the last container started
	number    int64
	since     int64 // Unix nanoseconds
	past      *past
	amAttempt int32
	attempt   int32
	state     State
	begun     bool // it has had a process, or needs none
	adopted   bool
}

// past is what a task remembers of runs that did not succeed.
type past struct {
	failures []int64 // Unix milliseconds
	setbacks int     // short runs in a row that ended through no fault of the task
	exit     records.ExitStatus
	reason   string
}

func (t *task) history() past {
	if t.past == nil {
		return past{exit: records.StatusUnset}
	}
	return *t.past
}

func (r *role) tally(i, sign int) {
	t := &r.tasks[i]
	r.states[t.state] += sign
	r.blocks[i/blockSize][t.state] += int16(sign)
	if i < r.Count && t.begun {
		r.begun += sign
	}
	if i < r.Count && (t.state == Succeeded || t.state == Failed) {
		r.finished += sign
	}
}

// set moves a task to a state and tells the subscribers.
func (f *Fleet) set(r *role, i int, state State) {
	t := &r.tasks[i]
	r.forgoLastNode(i)
	r.tally(i, -1)
	t.state, t.since = state, time.Now().UnixNano()
	t.begun = t.begun || state == Running || state == Succeeded || state == Failed
	r.tally(i, 1)
	if len(f.subscribers) > 0 {
		f.publish(TaskChanged{f.view(r.Name, i, t)})
	}
	if f.cfg.Master != nil {
		f.noteNews(f.view(r.Name, i, t))
	}
}

// requeue makes a task that holds no container wait for one, after a pause.
func (f *Fleet) requeue(r *role, i int, pause time.Duration) {
	switch {
	case f.ending != nil || i >= r.Count:
		f.set(r, i, Stopped)
	case pause > 0:
		f.set(r, i, BackingOff)
		attempt := r.tasks[i].attempt
		f.later(pause, func() {
			if t := &r.tasks[i]; t.state == BackingOff && t.attempt == attempt {
				f.requeue(r, i, 0)
			}
		})
	default:
		f.set(r, i, Waiting)
		r.again = append(r.again, i)
		f.awaitLastNode(r, i)
	}
}

// resize changes Count, and stops or revives the tasks in between.
func (f *Fleet) resize(r *role, count int) {
	old, known := r.Count, len(r.tasks)
	from, to := min(old, count), min(max(old, count), known)
	for i := from; i < to; i++ {
		r.tally(i, -1)
	}
	r.Count = count
	for i := from; i < to; i++ {
		r.tally(i, 1)
		switch t := &r.tasks[i]; {
		case i >= count && t.container != nil:
			f.end(f.runs[t.container.ID], dismissed("the role was scaled down"))
		case i >= count && t.state <= BackingOff, i < count && t.state == Stopped:
			f.requeue(r, i, 0)
		}
	}
	r.tasks = slices.Grow(r.tasks, max(count-known, 0))
	for now := time.Now().UnixNano(); len(r.tasks) < count; r.tally(len(r.tasks)-1, 1) {
		if len(r.tasks)%blockSize == 0 {
			r.blocks = append(r.blocks, [stateCount]int16{})
		}
		r.tasks = append(r.tasks, task{since: now})
	}
}

// nextWaiting returns the task whose turn it is. There must be one.
func (r *role) nextWaiting() int {
	for len(r.again) > 0 {
		i := r.again[0]
		if r.again = r.again[1:]; r.takesAnyNode(i) {
			return i
		}
	}
	for !r.takesAnyNode(r.fresh) {
		r.fresh++
	}
	return r.fresh
}

// live counts the tasks that hold a container.
func (r *role) live() (n int) {
	for _, count := range r.states[Recovering : Stopping+1] {
		n += count
	}
	return n
}

func (r *role) waitsFor() []*role { return slices.Concat(r.afterStarted, r.afterFinished) }

// blocked reports whether r waits for a role that is not in the gang except.
func (r *role) blocked(except *gang) bool {
	return slices.ContainsFunc(r.afterStarted, func(o *role) bool { return o.begun < o.Count && (except == nil || o.gang != except) }) ||
		slices.ContainsFunc(r.afterFinished, func(o *role) bool { return o.finished < o.Count })
}

// wanted is how many more containers r can use now.
func (f *Fleet) wanted(r *role) int {
	switch {
	case f.ending != nil, r.gang == nil && r.blocked(nil), r.gang != nil && !r.gang.asking():
		return 0
	case r.MaxRunning > 0:
		return max(min(r.states[Waiting], r.MaxRunning-r.live()), 0)
	}
	return r.states[Waiting] - len(r.returning)
}

// restate sizes the role's one ask. Stating a total, not a difference, stays
// right while grants are on their way to the fleet.
func (f *Fleet) restate(r *role) {
	wanted := f.wanted(r)
	if wanted == 0 {
		r.starved = time.Time{}
	} else if r.starved.IsZero() {
		r.starved = time.Now()
	}
	total := r.answered + wanted
	if total == r.total {
		return
	}
	var err error
	if r.total = total; r.ask == nil {
		request := r.Request
		request.Count = total
		r.ask, err = f.rm.Ask(request)
	} else {
		err = r.ask.Resize(total)
	}
	if err != nil && f.rm.Err() == nil {
		r.total = r.answered
		f.refuse(r, err)
	}
}

// refuse fails the tasks that wait for containers which the RM will never grant.
func (f *Fleet) refuse(r *role, err error) {
	for f.ending == nil && r.states[Waiting] > len(r.returning) {
		i := r.nextWaiting()
		f.remember(r, i, failed(err))
		f.giveUp(r, i, err)
	}
	f.poke()
}
