package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/spindle-yarn/spindle/fleet/internal/journal"
	"github.com/spindle-yarn/spindle/records"
)

// recover takes up where the journal ends, and claims the containers that the
// RM listed at registration.
func (f *Fleet) recover(ctx context.Context) error {
	if f.cfg.Journal != "" {
		if err := f.openJournal(ctx); err != nil {
			return fmt.Errorf("open the journal: %w", err)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.journal != nil {
		for _, r := range f.roles {
			f.restore(r, f.journal.State()[r.Name])
		}
	}
	f.onRecovered(f.rm.Containers())
	for _, g := range f.gangs {
		if g.started = g.sum((*role).live) > 0; g.sum(func(r *role) int { return r.states[Waiting] }) > 0 {
			if g.started || g.sum(func(r *role) int { return r.finished }) > 0 {
				f.restart(g, nil, "its gang was not whole when the AM restarted")
			}
		}
	}
	wait := f.cfg.AdoptTimeout
	if f.rm.Config().NoKeptContainers {
		wait = 0
	}
	f.later(wait, f.forgetUnreported)
	return nil
}

func (f *Fleet) restore(r *role, saved journal.Role) {
	count := r.Count
	if saved.Count != nil && !r.scaled {
		count = *saved.Count
	}
	f.resize(r, max(count, saved.Extent())) // tasks that were scaled away have a past too
	defer f.resize(r, count)
	for i := range r.Count {
		if saved.IsDone(i) {
			f.set(r, i, Succeeded)
		}
	}
	for _, i := range slices.Sorted(maps.Keys(saved.Tasks)) {
		t, entry := &r.tasks[i], saved.Tasks[i]
		if t.attempt = int32(entry.Attempt); len(entry.Failures) > 0 {
			t.past = &past{failures: slices.Clone(entry.Failures), exit: records.StatusUnset}
		}
		if entry.Container != (records.ContainerID{}) && f.runs[entry.Container] == nil {
			u := f.bind(r, i, records.Container{ID: entry.Container}, Recovering)
			u.committed, u.sent = true, true
		}
	}
}

// onRecovered adopts the survivors that the journal names, and stops the rest.
// Nothing starts while such a stray runs, since it could be any task.
func (f *Fleet) onRecovered(survivors []records.Container) {
	for _, c := range survivors {
		u := f.runs[c.ID]
		if _, held := f.rm.Container(c.ID); u == nil && held {
			u = &run{container: &c, sent: true}
			f.runs[c.ID] = u
			f.strays++
			f.end(u, dismissed("no task is known for it"))
		}
		if u == nil || u.reported() {
			continue
		}
		t := u.task()
		u.container, t.container, t.adopted = &c, &c, true
		f.markSent(u)
		if u.outcome != nil {
			f.onceRecorded(func() { f.stop(u) })
			continue
		}
		f.set(u.role, u.index, Starting)
		f.nm.StatusAsync(c) // the earlier AM may have died before it started this one
	}
}

func (f *Fleet) forgetUnreported() {
	for _, u := range f.runs {
		if !u.reported() {
			u.sent = false
			f.end(u, interrupted("its container did not survive the AM's restart"))
		}
	}
}
