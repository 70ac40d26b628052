package fleet

import (
	"iter"
	"slices"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

// Summary is a fleet's state in totals.
type Summary struct {
	// Progress is what the RM is told: the share of Batch tasks that have
	// succeeded or, with no Batch role, of Service tasks that run.
	Progress float64
	Roles    []RoleSummary
	// Excluded are the nodes left out for now, oldest first.
	Excluded []NodeExcluded
	// Status and Diagnostics are the outcome. Status is Undefined until there is one.
	Status      records.FinalStatus
	Diagnostics string
}

// RoleSummary is one role's state in totals.
type RoleSummary struct {
	Name     string
	Kind     Kind
	Count    int
	Resource records.Resource
	// States counts tasks by state, including those that were scaled away.
	States map[State]int
}

// Summary costs the same however many tasks there are.
func (f *Fleet) Summary() Summary {
	f.mu.Lock()
	defer f.mu.Unlock()
	var s Summary
	s.Progress, _ = f.progress()
	for _, r := range f.roles {
		states := map[State]int{}
		for state, n := range r.states {
			if n > 0 {
				states[State(state)] = n
			}
		}
		s.Roles = append(s.Roles, RoleSummary{r.Name, r.Kind, r.Count, r.Request.Resource, states})
	}
	for _, e := range f.excluded {
		s.Excluded = append(s.Excluded, NodeExcluded{e.name, e.until})
	}
	if f.ending != nil {
		s.Status, s.Diagnostics = f.ending.status, f.ending.diagnostics
	}
	return s
}

// Tasks is a snapshot of the named roles' tasks, or of all, in the order of
// declaration and index. It is taken at the call and costs 56 bytes a task.
func (f *Fleet) Tasks(roles ...string) iter.Seq[Task] {
	f.mu.Lock()
	defer f.mu.Unlock()
	copies := make([][]task, len(f.roles))
	for n, r := range f.roles {
		if len(roles) == 0 || slices.Contains(roles, r.Name) {
			copies[n] = slices.Clone(r.tasks)
		}
	}
	return func(yield func(Task) bool) {
		for n, tasks := range copies {
			for i := range tasks {
				if !yield(f.view(f.roles[n].Name, i, &tasks[i])) {
					return
				}
			}
		}
	}
}

// Selection picks a page of tasks for [Fleet.Select].
type Selection struct {
	// Role and States narrow the tasks. Empty means all.
	Role   string
	States []State
	// Offset is how many of those to pass over, and Limit the most to return.
	Offset, Limit int
}

// Select returns a page of the tasks in the order of [Fleet.Tasks], and how many
// match in all. Unlike Tasks, it copies only those that it returns.
func (f *Fleet) Select(s Selection) (page []Task, matching int) {
	var wanted [stateCount]bool
	for state := range stateCount {
		wanted[state] = len(s.States) == 0 || slices.Contains(s.States, state)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range f.roles {
		if s.Role != "" && s.Role != r.Name {
			continue
		}
		for b, block := range r.blocks {
			before := matching
			for state, n := range &block {
				if wanted[state] {
					matching += int(n)
				}
			}
			if matching <= s.Offset {
				continue
			}
			for i := b * blockSize; before < matching && len(page) < s.Limit; i++ {
				if t := &r.tasks[i]; wanted[t.state] {
					if before++; before > s.Offset {
						page = append(page, f.view(r.Name, i, t))
					}
				}
			}
		}
	}
	return page, matching
}

// Application is the one whose roles the fleet runs.
func (f *Fleet) Application() records.ApplicationID { return f.application }

// view reads nothing that changes besides t, so a copy of t needs no lock.
func (f *Fleet) view(role string, index int, t *task) Task {
	p := t.history()
	v := Task{
		Role: role, Index: index, Attempt: int(t.attempt), State: t.state, Since: time.Unix(0, t.since),
		Adopted: t.adopted, Failures: len(p.failures), ExitStatus: p.exit, Reason: p.reason, nm: f.nm,
	}
	if t.state == Succeeded {
		v.ExitStatus, v.Reason = 0, ""
	}
	if t.container != nil {
		v.Container = *t.container
	} else if t.node != nil {
		attempt := records.AttemptID{Application: f.application, Number: t.amAttempt}
		v.Container = records.Container{ID: records.ContainerID{Attempt: attempt, Number: t.number}, Node: t.node.id, NodeHTTPAddress: t.node.http}
	}
	return v
}
