package main

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/records"
)

// A hello is a wrapper's word of the ports that it holds. Its role, index and
// host are not its to say: they follow from its container.
type hello struct {
	Container       records.ContainerID
	Port            int
	TensorBoardPort int
}

// A clusterSpec gives each role's addresses by index, as in TF_CONFIG.
type clusterSpec map[string][]string

// A roster gathers the tasks' addresses, and hands them out once all are in.
type roster struct {
	fleet *fleet.Fleet
	job   *job
	tell  func(subject, news string)

	mu     sync.Mutex
	hellos map[records.ContainerID]hello // of tasks that run
	round  *round
}

// A round is one life of the cluster. It lasts while a task runs that was given its addresses.
type round struct {
	ready   chan struct{}
	spec    clusterSpec // set once, before ready is closed
	members map[records.ContainerID]bool
}

func newRoster(f *fleet.Fleet, j *job, tell func(subject, news string)) *roster {
	return &roster{fleet: f, job: j, tell: tell, hellos: map[records.ContainerID]hello{}, round: newRound()}
}

func newRound() *round {
	return &round{ready: make(chan struct{}), members: map[records.ContainerID]bool{}}
}

func isLive(t fleet.Task) bool { return t.State == fleet.Starting || t.State == fleet.Running }

func addressOf(t fleet.Task, port int) string {
	return net.JoinHostPort(t.Container.Node.Host, strconv.Itoa(port))
}

// join waits until every task has joined, and may be repeated.
func (r *roster) join(ctx context.Context, h hello) (clusterSpec, error) {
	round, err := r.enter(h)
	if err != nil {
		return nil, err
	}
	select {
	case <-round.ready:
		return round.spec, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(r.job.StartTimeout):
		r.mu.Lock()
		defer r.mu.Unlock()
		_, missing := r.gather(slices.Collect(r.fleet.Tasks()))
		return nil, fmt.Errorf("%s did not start within %v (see --start_timeout)", strings.Join(missing, ", "), r.job.StartTimeout)
	}
}

func (r *roster) enter(h hello) (*round, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	tasks := slices.Collect(r.fleet.Tasks())
	live := map[records.ContainerID]fleet.Task{}
	for _, t := range tasks {
		if isLive(t) {
			live[t.Container.ID] = t
		}
	}
	task, ok := live[h.Container]
	if !ok {
		return nil, fmt.Errorf("%v runs none of this attempt's tasks", h.Container)
	}
	if before, ok := r.hellos[h.Container]; ok && before != h {
		return nil, fmt.Errorf("%v has joined already, with other ports", task)
	} else if !ok && h.TensorBoardPort != 0 {
		defer r.tell("TensorBoard", "http://"+addressOf(task, h.TensorBoardPort))
	}
	r.hellos[h.Container] = h
	maps.DeleteFunc(r.hellos, func(id records.ContainerID, _ hello) bool { return !isLive(live[id]) })
	maps.DeleteFunc(r.round.members, func(id records.ContainerID, _ bool) bool { return !isLive(live[id]) })
	if r.round.spec != nil && len(r.round.members) == 0 {
		r.round = newRound()
	}

	switch address := addressOf(task, h.Port); {
	case task.Role == evaluator: // it has no address, and nobody waits for it
	case r.round.spec == nil:
		if spec, missing := r.gather(tasks); len(missing) == 0 {
			for id, t := range live {
				if t.Role != evaluator {
					r.round.members[id] = true
				}
			}
			r.round.spec = spec
			close(r.round.ready)
		}
	case r.round.spec[task.Role][task.Index] == address:
		r.round.members[h.Container] = true
	default: // a TensorFlow process never learns a new address
		reason := fmt.Sprintf("all tasks restart, since %v has moved to %s", task, address)
		r.tell(task.String(), reason)
		if err := r.fleet.Restart(task.Role, reason); err != nil {
			return nil, err
		}
		return newRound(), nil // it waits to be stopped like the others
	}
	return r.round, nil
}

func (r *roster) gather(tasks []fleet.Task) (spec clusterSpec, missing []string) {
	spec = clusterSpec{}
	for _, t := range tasks {
		if h, joined := r.hellos[t.Container.ID]; t.Role == evaluator {
			continue
		} else if joined && isLive(t) {
			spec[t.Role] = append(spec[t.Role], addressOf(t, h.Port))
		} else {
			missing = append(missing, t.String())
		}
	}
	return spec, missing
}

// lastPort is the port under which the others know a task, or 0 if they know none on its node.
func (r *roster) lastPort(t fleet.Task) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if addresses := r.round.spec[t.Role]; len(addresses) > 0 {
		if host, port, _ := net.SplitHostPort(addresses[t.Index]); host == t.Container.Node.Host {
			n, _ := strconv.Atoi(port) // addressOf wrote it
			return n
		}
	}
	return 0
}

// tensorBoards lists the addresses of those that run.
func (r *roster) tensorBoards() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	addresses := []string{}
	for t := range r.fleet.Tasks(r.job.lead()) {
		if port := r.hellos[t.Container.ID].TensorBoardPort; port != 0 && isLive(t) {
			addresses = append(addresses, addressOf(t, port))
		}
	}
	return addresses
}
