package capacity

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spindle-yarn/spindle/records"
)

// Settings are one queue's, with the defaults of yarntest.Queue.
type Settings struct {
	Name                       string
	Capacity, MaxCapacity      float64
	UserLimit, UserLimitFactor float64
	MaxAMPercent               float64
	MaxAllocation              resource
	SubmitACL                  string
	Labels                     []string
	DefaultLabel               string
	Stopped                    bool
	Children                   []Settings
}

// Tree is a hierarchy of queues over a cluster whose nodes are partitioned by label.
type Tree struct {
	Calculator
	Root   *Queue
	Leaves []*Queue

	totals map[string]resource
	byName map[string]*Queue // nil for a short name that is ambiguous
}

// Queue is a node of a Tree.
type Queue struct {
	Settings
	Path   string
	Parent *Queue
	Below  []*Queue

	tree             *Tree
	absolute, absMax float64
	usage            map[string]*usage // by label
	active           map[string]int    // for each user, the applications that want containers
	masters          resource
	lastLimit        resource // in the default partition, when the scheduler last looked
}

// usage is what a queue holds in one partition. Reservations count.
type usage struct {
	used   resource
	byUser map[string]resource
}

// NewTree builds the tree below root.
func NewTree(calc Calculator, queues []Settings) (*Tree, error) {
	t := &Tree{Calculator: calc, totals: map[string]resource{}, byName: map[string]*Queue{}}
	if len(queues) == 0 {
		queues = []Settings{{Name: "default"}}
	}
	var err error
	t.Root, err = t.add(nil, Settings{Name: "root", Capacity: 100, Labels: []string{"*"}, Children: queues})
	return t, err
}

func (t *Tree) add(parent *Queue, s Settings) (*Queue, error) {
	q := &Queue{Settings: s, Path: s.Name, Parent: parent, tree: t, absolute: 1, absMax: 1, usage: map[string]*usage{}, active: map[string]int{}}
	if err := q.inherit(); err != nil {
		return nil, err
	}
	if _, twice := t.byName[q.Path]; twice {
		return nil, fmt.Errorf("queue %s is defined twice", q.Path)
	}
	if _, taken := t.byName[q.Name]; !taken {
		t.byName[q.Name] = q
	} else if q.Name != "root" {
		t.byName[q.Name] = nil
	}
	t.byName[q.Path] = q
	if len(s.Children) == 0 {
		t.Leaves = append(t.Leaves, q)
		return q, nil
	}
	var sum float64
	for _, child := range s.Children {
		sum += child.Capacity
	}
	if sum != 0 && math.Abs(sum-100) > 0.05 {
		return nil, fmt.Errorf("the capacities of the queues in %s add up to %v, not 100", q.Path, sum)
	}
	for _, child := range s.Children {
		if sum == 0 {
			child.Capacity = 100 / float64(len(s.Children))
		}
		below, err := t.add(q, child)
		if err != nil {
			return nil, err
		}
		q.Below = append(q.Below, below)
	}
	return q, nil
}

// inherit fills in defaults and what comes from the parent.
func (q *Queue) inherit() error {
	for _, field := range []*float64{&q.MaxCapacity, &q.UserLimit} {
		if *field == 0 {
			*field = 100
		}
	}
	if q.UserLimitFactor == 0 {
		q.UserLimitFactor = 1
	}
	p := q.Parent
	if p == nil {
		return nil
	}
	q.Path = p.Path + "." + q.Name
	switch {
	case q.Name == "" || strings.Contains(q.Name, "."):
		return fmt.Errorf("queue name %q in %s is empty or has a dot: nest queues with Children", q.Name, p.Path)
	case q.Capacity < 0 || q.MaxCapacity < 0 || q.MaxCapacity > 100 || q.UserLimit < 0 || q.UserLimit > 100:
		return fmt.Errorf("queue %s has a percentage outside 0 to 100", q.Path)
	}
	q.absolute, q.absMax = p.absolute*q.Capacity/100, p.absMax*q.MaxCapacity/100
	q.Stopped = q.Stopped || p.Stopped
	if q.Labels == nil {
		q.Labels = p.Labels
	}
	if q.DefaultLabel == "" {
		q.DefaultLabel = p.DefaultLabel
	}
	if q.MaxAllocation == (resource{}) {
		q.MaxAllocation = p.MaxAllocation
	}
	return nil
}

// Find returns the queue with this path or short name, or nil.
func (t *Tree) Find(name string) (q *Queue, ambiguous bool) {
	q, known := t.byName[name]
	return q, known && q == nil
}

// Grow adds r, which may be negative, to a partition.
func (t *Tree) Grow(label string, r resource) {
	t.totals[label] = t.totals[label].Add(r)
	for _, q := range t.Leaves {
		q.lastLimit = q.limit("")
	}
}

// Total is the size of a partition.
func (t *Tree) Total(label string) records.Resource { return t.totals[label] }

// CanUse reports whether the queue has access to a partition.
func (q *Queue) CanUse(label string) bool {
	return label == "" || slices.Contains(q.Labels, label) || slices.Contains(q.Labels, "*")
}

func (q *Queue) in(label string) *usage {
	u := q.usage[label]
	if u == nil {
		u = &usage{byUser: map[string]resource{}}
		q.usage[label] = u
	}
	return u
}

// Used is what the queue and those below it hold in a partition.
func (q *Queue) Used(label string) records.Resource { return q.in(label).used }

// Charge adds r, which may be negative, to what a user holds in a leaf.
func (q *Queue) Charge(user, label string, r resource) {
	users := q.in(label).byUser
	if users[user] = users[user].Add(r); users[user] == (resource{}) {
		delete(users, user)
	}
	for ; q != nil; q = q.Parent {
		u := q.in(label)
		u.used = u.used.Add(r)
	}
}

// Activate counts one more, or with -1 one fewer, of a user's applications as wanting containers.
func (q *Queue) Activate(user string, n int) {
	if q.active[user] += n; q.active[user] == 0 {
		delete(q.active, user)
	}
}

// Guaranteed is the queue's capacity in a partition.
func (q *Queue) Guaranteed(label string) records.Resource { return q.part(label, q.absolute) }

func (q *Queue) ceiling(label string) resource { return q.part(label, q.absMax) }

func (q *Queue) part(label string, fraction float64) resource {
	return scale(q.tree.totals[label], fraction*(1+1e-12)) // 70% of 10 is 7, whatever the float says
}

// Load is what the queue holds over its capacity. The least loaded is served first.
func (q *Queue) Load(label string) float32 {
	if q.absolute == 0 {
		return math.MaxFloat32
	}
	return q.tree.Ratio(q.Used(label), q.Guaranteed(label))
}
