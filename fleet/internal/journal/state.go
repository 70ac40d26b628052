package journal

import (
	"fmt"

	"github.com/spindle-yarn/spindle/records"
)

// MaxTasks bounds the tasks of one role.
const MaxTasks = 20_000_000

// Entry states what is now true of one task or, if Count is set, of its role's size.
type Entry struct {
	Role  string `json:"role"`
	Count *int   `json:"count,omitempty"`
	Index int    `json:"index,omitempty"`
	Done  bool   `json:"done,omitempty"`
	Task
}

// Task is what must be remembered of a task that is not done.
type Task struct {
	Attempt int `json:"attempt,omitempty"`
	// Container runs the task, or is about to.
	Container records.ContainerID `json:"container,omitzero"`
	// Failures are times in Unix milliseconds.
	Failures []int64 `json:"failures,omitempty"`
}

// Role is what the entries for one role add up to.
type Role struct {
	// Count is the size that the role was last scaled to, if any.
	Count *int `json:"count,omitempty"`
	// Done has one bit for each task, lowest first.
	Done  []byte       `json:"done,omitempty"`
	Tasks map[int]Task `json:"tasks,omitempty"`
}

// IsDone reports whether the task has succeeded.
func (r Role) IsDone(index int) bool {
	return index/8 < len(r.Done) && r.Done[index/8]&(1<<(index%8)) != 0
}

// Extent is one more than the highest index of which anything is known.
func (r Role) Extent() int {
	n := len(r.Done) * 8
	for n > 0 && !r.IsDone(n-1) {
		n--
	}
	for index := range r.Tasks {
		n = max(n, index+1)
	}
	return n
}

// State is what all entries add up to, by role.
type State map[string]Role

func (s State) apply(e Entry) {
	r := s[e.Role]
	switch {
	case e.Count != nil:
		r.Count = e.Count
	case e.Done:
		r.Done = append(r.Done, make([]byte, max(0, e.Index/8+1-len(r.Done)))...)
		r.Done[e.Index/8] |= 1 << (e.Index % 8)
		delete(r.Tasks, e.Index)
	default:
		if r.IsDone(e.Index) {
			r.Done[e.Index/8] &^= 1 << (e.Index % 8)
		}
		if r.Tasks == nil {
			r.Tasks = map[int]Task{}
		}
		r.Tasks[e.Index] = e.Task
	}
	s[e.Role] = r
}

// checkRange refuses an index or count that no fleet can have written.
func checkRange(index int, count *int) error {
	if index < 0 || index >= MaxTasks || count != nil && (*count < 0 || *count > MaxTasks) {
		return fmt.Errorf("an index or count is outside 0 to %d", MaxTasks)
	}
	return nil
}
