package amrm

import (
	"fmt"

	"github.com/spindle-yarn/spindle/records"
)

// Containers lists those that the AM holds, by ID. It includes any whose event has
// not been read yet, so the survivors of earlier attempts are in it from the start.
func (c *Client) Containers() []records.Container {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.containers()
}

func (c *Client) containers() []records.Container {
	holdings := c.ledger.Holdings()
	containers := make([]records.Container, len(holdings))
	for i, h := range holdings {
		containers[i] = c.ledger.Container(h)
	}
	return containers
}

// Container returns a container that the AM holds, as last updated.
func (c *Client) Container(id records.ContainerID) (records.Container, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if h := c.ledger.Holding(id); h != nil {
		return c.ledger.Container(h), true
	}
	return records.Container{}, false
}

// Release gives containers back, and the RM kills any that run. Each yields its
// [Completed] event at once, with Released set. Those that are not held are ignored.
func (c *Client) Release(ids ...records.ContainerID) {
	c.mu.Lock()
	defer c.unlock()
	status := records.ContainerStatus{State: records.ContainerComplete, ExitStatus: records.StatusAborted, Diagnostics: "Released by the AM"}
	for _, status.ID = range ids {
		if c.err == nil {
			c.ledger.Release(&status, true)
		}
	}
}

// ReleaseAs releases a container whose end the AM learned of before the RM did,
// as when it could not be started. Its [Completed] event carries status, with
// Released unset, and so takes the AM's usual path for a container that has ended.
func (c *Client) ReleaseAs(status records.ContainerStatus) {
	c.mu.Lock()
	defer c.unlock()
	if status.State = records.ContainerComplete; c.err == nil {
		c.ledger.Release(&status, false)
	}
}

// Blacklist keeps new containers off hosts or racks, named as in a [Request]. One
// that was granted there and has not yet been matched is released and asked for
// again. If any name is invalid, none is added.
func (c *Client) Blacklist(names ...string) error {
	for _, name := range names {
		if !isPlace(name) {
			return fmt.Errorf("amrm: blacklist: %.100q is not the name of a host or rack", name)
		}
	}
	c.setBlacklisted(names, true)
	return nil
}

// Unblacklist undoes [Client.Blacklist]. For each name the last call wins.
func (c *Client) Unblacklist(names ...string) { c.setBlacklisted(names, false) }

func (c *Client) setBlacklisted(names []string, listed bool) {
	c.mu.Lock()
	defer c.unlock()
	for _, name := range names {
		c.ledger.SetBlacklisted(name, listed)
	}
}

// Increase asks for a held container to grow to size, which must be no smaller in
// any resource. The answer is an [Updated] or [UpdateFailed] event, and waits for
// room on the node. A newer update of the container replaces an unanswered one.
// Only the CapacityScheduler resizes containers.
func (c *Client) Increase(id records.ContainerID, size records.Resource) error {
	return c.update(records.ContainerUpdate{ID: id, Type: records.Increase, Resource: size})
}

// Decrease asks for a held container to shrink to size. See [Client.Increase].
func (c *Client) Decrease(id records.ContainerID, size records.Resource) error {
	return c.update(records.ContainerUpdate{ID: id, Type: records.Decrease, Resource: size})
}

// Promote asks for an opportunistic container to become guaranteed. See [Client.Increase].
func (c *Client) Promote(id records.ContainerID) error {
	return c.update(records.ContainerUpdate{ID: id, Type: records.Promote})
}

// Demote asks for a guaranteed container to become opportunistic. See [Client.Increase].
func (c *Client) Demote(id records.ContainerID) error {
	return c.update(records.ContainerUpdate{ID: id, Type: records.Demote})
}

func (c *Client) update(update records.ContainerUpdate) error {
	c.mu.Lock()
	defer c.unlock()
	if err := c.refusal(); err != nil {
		return err
	}
	if err := c.registration.checkSize(update.Resource); err != nil {
		return updateError(update, fmt.Errorf("%w: %w", ErrInvalidUpdate, err))
	}
	if err := schedulerAnswers(c.cfg.Conf, update.Type); err != nil {
		return updateError(update, err)
	}
	// Such a scheduler would drop the change, and then find nothing to grant or to answer.
	if h := c.ledger.Holding(update.ID); h != nil && update.Type == records.Increase && c.registration.countsMemoryAlone() &&
		update.Resource.MemoryMB == c.ledger.Container(h).Resource.MemoryMB {
		return updateError(update, fmt.Errorf("%w: the memory is unchanged, and the scheduler counts nothing else", ErrInvalidUpdate))
	}
	if err := c.ledger.Update(update); err != nil {
		return updateError(update, err)
	}
	return nil
}

func updateError(update records.ContainerUpdate, err error) error {
	return fmt.Errorf("amrm: %v of %v: %w", update.Type, update.ID, err)
}

func (r *Registration) countsMemoryAlone() bool { return !r.Lost && !r.SchedulesVCores }
