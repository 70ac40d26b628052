package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spindle-yarn/spindle/fleet/internal/journal"
)

// maxRoles bounds the roles of one fleet.
const maxRoles = 10_000

// plan checks the declaration and builds the roles and gangs from it.
func (f *Fleet) plan() error {
	if len(f.cfg.Roles) > maxRoles {
		return fmt.Errorf("%d roles are more than the limit of %d", len(f.cfg.Roles), maxRoles)
	}
	if f.cfg.AdoptTimeout < 0 || f.cfg.StopTimeout < 0 || f.cfg.Exclusion.Duration < 0 {
		return errors.New("a timeout or duration is negative")
	}
	for _, declared := range f.cfg.Roles {
		if err := f.planRole(declared); err != nil {
			return fmt.Errorf("role %q: %w", declared.Name, err)
		}
	}
	if !slices.ContainsFunc(f.roles, func(r *role) bool { return r.Kind == Batch || r.Kind == Service }) {
		return errors.New("no role is a Batch or a Service")
	}
	for _, declared := range f.cfg.Gangs {
		if err := f.planGang(declared); err != nil {
			return fmt.Errorf("gang %q: %w", declared.Roles, err)
		}
	}
	for _, r := range f.roles {
		if err := f.planOrder(r); err != nil {
			return fmt.Errorf("role %q: %w", r.Name, err)
		}
	}
	// A gang asks for nothing until no member waits for an outsider, so it is one
	// step in the order; among its members, a second order holds.
	if err := f.refuseCycles(func(r *role) []*role { return r.waitsFor() }); err != nil {
		return err
	}
	return f.refuseCycles(func(r *role) []*role {
		if r.gang == nil {
			return r.waitsFor()
		}
		var outsiders []*role
		for _, member := range r.gang.roles {
			outsiders = append(outsiders, slices.DeleteFunc(member.waitsFor(), r.gang.has)...)
		}
		return outsiders
	})
}

func (f *Fleet) planRole(declared Role) error {
	retry := declared.Retry
	switch {
	case declared.Name == "" || !utf8.ValidString(declared.Name):
		return errors.New("the name is empty or not UTF-8")
	case f.byName[declared.Name] != nil:
		return errors.New("the name is used twice")
	case declared.Launch == nil:
		return errors.New("it has no Launch function")
	case declared.Kind > Sidecar:
		return fmt.Errorf("unknown kind %d", declared.Kind)
	case declared.Request.Count != 0 || declared.Request.Value != nil:
		return errors.New("the Request has a Count or Value: set the role's Count instead")
	case declared.MaxRunning < 0 || retry.MaxInRole < 0 || retry.Window < 0 || retry.Backoff < 0 || retry.MaxBackoff < 0:
		return errors.New("MaxRunning or a retry setting is negative")
	case declared.LastNodeWait < 0 || declared.LastNodeWait > 0 && declared.MaxRunning > 0:
		return errors.New("LastNodeWait is negative, or set along with MaxRunning")
	}
	if err := cmp.Or(checkCount(declared.Count), f.rm.Check(declared.Request)); err != nil {
		return err
	}
	r := &role{Role: declared, returning: map[int]*homeward{}}
	r.Retry = retry.withDefaults(r.Kind)
	r.Request.Hosts, r.Request.Racks, r.Request.Tags = slices.Clone(r.Request.Hosts), slices.Clone(r.Request.Racks), slices.Clone(r.Request.Tags)
	r.Request.Value, r.Count = r, 0
	f.resize(r, declared.Count)
	f.roles, f.byName[r.Name] = append(f.roles, r), r
	return nil
}

func checkCount(count int) error {
	if count < 0 || count > journal.MaxTasks {
		return fmt.Errorf("a count of %d is outside 0 to %d", count, journal.MaxTasks)
	}
	return nil
}

func (f *Fleet) planGang(declared Gang) (err error) {
	if len(declared.Roles) == 0 || declared.Timeout < 0 || declared.MaxTries < 0 {
		return errors.New("it has no roles, or a negative setting")
	}
	g := &gang{Gang: declared}
	g.Roles, g.Timeout = slices.Clone(g.Roles), cmp.Or(g.Timeout, 5*time.Minute)
	if g.roles, err = f.lookUp(g.Roles); err != nil {
		return err
	}
	for _, name := range g.ReplacedAlone {
		if !slices.Contains(g.Roles, name) {
			return fmt.Errorf("role %q is to be replaced alone, but is no member", name)
		}
	}
	for _, r := range g.roles {
		if r.gang != nil {
			return fmt.Errorf("role %q is in a gang already", r.Name)
		}
		if r.MaxRunning > 0 {
			return fmt.Errorf("role %q has a MaxRunning, but a gang runs all at once", r.Name)
		}
		r.gang, r.alone = g, r.Kind == Sidecar || slices.Contains(g.ReplacedAlone, r.Name)
	}
	f.gangs = append(f.gangs, g)
	return nil
}

func (f *Fleet) planOrder(r *role) (err error) {
	if r.afterStarted, err = f.lookUp(r.AfterStarted); err != nil {
		return err
	}
	if r.afterFinished, err = f.lookUp(r.AfterFinished); err != nil {
		return err
	}
	for _, other := range r.afterStarted {
		other.awaited = true
	}
	for _, other := range r.afterFinished {
		if other.Kind == Service {
			return fmt.Errorf("it waits for %q to finish, which is a service", other.Name)
		}
		if r.gang != nil && r.gang.has(other) {
			return fmt.Errorf("it waits for %q to finish, which is in the same gang", other.Name)
		}
	}
	return nil
}

func (f *Fleet) lookUp(names []string) ([]*role, error) {
	roles := make([]*role, len(names))
	for i, name := range names {
		if roles[i] = f.byName[name]; roles[i] == nil {
			return nil, fmt.Errorf("there is no role %q", name)
		}
	}
	return roles, nil
}

func (f *Fleet) refuseCycles(next func(*role) []*role) error {
	var path []string
	cleared := map[*role]bool{} // false while on the path
	var visit func(*role) error
	visit = func(r *role) error {
		if done, seen := cleared[r]; done {
			return nil
		} else if seen {
			cycle := path[slices.Index(path, r.Name):]
			return fmt.Errorf("roles wait for each other in a cycle: %s -> %s", strings.Join(cycle, " -> "), r.Name)
		}
		cleared[r], path = false, append(path, r.Name)
		for _, other := range next(r) {
			if err := visit(other); err != nil {
				return err
			}
		}
		cleared[r], path = true, path[:len(path)-1]
		return nil
	}
	for _, r := range f.roles {
		if err := visit(r); err != nil {
			return err
		}
	}
	return nil
}
