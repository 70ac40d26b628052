package nmclient

import (
	"context"

	"github.com/spindle-yarn/spindle/records"
)

// Start runs l in the container, with [Config.Credentials] and l's own. See
// [ErrUnusable] for what to do if it fails. A container whose token has expired
// is not sent to its node.
func (c *Client) Start(ctx context.Context, container records.Container, l records.Launch) (ServiceData, error) {
	res := c.wait(ctx, c.launchCall(OpStart, container, l))
	return res.ServiceData, res.Err
}

// StartAsync is [Client.Start] with its outcome on Results.
func (c *Client) StartAsync(container records.Container, l records.Launch) {
	c.submit(c.launchCall(OpStart, container, l))
}

// Stop has the node send SIGTERM and, by default a quarter of a second later,
// SIGKILL. It does not wait for that: the RM reports the container's end, as
// [records.StatusKilledByAM] unless the program catches SIGTERM and exits by itself.
// Stopping a container that has just ended succeeds.
func (c *Client) Stop(ctx context.Context, container records.Container) error {
	return c.wait(ctx, plainCall(OpStop, container)).Err
}

// StopAsync is [Client.Stop] with its outcome on Results.
func (c *Client) StopAsync(container records.Container) { c.submit(plainCall(OpStop, container)) }

// Status asks the node about a container. A node forgets a container soon after
// the RM has reported its end; the error is then [ErrUnknownContainer].
func (c *Client) Status(ctx context.Context, container records.Container) (records.ContainerStatus, error) {
	res := c.wait(ctx, plainCall(OpStatus, container))
	return res.Status, res.Err
}

// StatusAsync is [Client.Status] with its outcome on Results.
func (c *Client) StatusAsync(container records.Container) { c.submit(plainCall(OpStatus, container)) }

// Update gives the node the new size or execution type of a container, as
// amrm's Updated event carries it. It succeeds if the node already has that
// version, as when the RM passed it on by itself. If the node refuses the new
// token, the error is [records.ErrInvalidContainer].
func (c *Client) Update(ctx context.Context, container records.Container) error {
	return c.wait(ctx, plainCall(OpUpdate, container)).Err
}

// UpdateAsync is [Client.Update] with its outcome on Results.
func (c *Client) UpdateAsync(container records.Container) { c.submit(plainCall(OpUpdate, container)) }

// Signal has the node send a signal to the container's processes, once it has
// launched them. If the container has ended, the error is [ErrUnknownContainer].
func (c *Client) Signal(ctx context.Context, container records.Container, signal records.Signal) error {
	return c.wait(ctx, signalCall(container, signal)).Err
}

// SignalAsync is [Client.Signal] with its outcome on Results.
func (c *Client) SignalAsync(container records.Container, signal records.Signal) {
	c.submit(signalCall(container, signal))
}

// Localize has the node fetch more files into a running container's working
// directory; [Client.Localizations] tells when it has. A node links them only
// into directories that exist.
//
// Nodes refuse Localize, Reinitialize, Upgrade, Restart, Rollback and Commit for
// opportunistic containers.
func (c *Client) Localize(ctx context.Context, container records.Container, files map[string]records.LocalResource) error {
	return c.wait(ctx, localizeCall(container, files)).Err
}

// LocalizeAsync is [Client.Localize] with its outcome on Results.
func (c *Client) LocalizeAsync(container records.Container, files map[string]records.LocalResource) {
	c.submit(localizeCall(container, files))
}

// Localizations reports the node's progress with each of a container's files.
// On Hadoop 2.10 the error is [records.ErrUnsupported].
func (c *Client) Localizations(ctx context.Context, container records.Container) ([]records.Localization, error) {
	res := c.wait(ctx, plainCall(OpLocalizations, container))
	return res.Localizations, res.Err
}

// LocalizationsAsync is [Client.Localizations] with its outcome on Results.
func (c *Client) LocalizationsAsync(container records.Container) {
	c.submit(plainCall(OpLocalizations, container))
}

// Reinitialize has the node fetch l's files, end the container's process and
// run l in its place, for good. The container keeps its earlier files and the
// credentials that it started with, so l may have no Tokens or Secrets.
func (c *Client) Reinitialize(ctx context.Context, container records.Container, l records.Launch) error {
	return c.wait(ctx, c.launchCall(OpReinitialize, container, l)).Err
}

// ReinitializeAsync is [Client.Reinitialize] with its outcome on Results.
func (c *Client) ReinitializeAsync(container records.Container, l records.Launch) {
	c.submit(c.launchCall(OpReinitialize, container, l))
}

// Upgrade is [Client.Reinitialize] on trial. Until [Client.Commit], the node
// goes back to the earlier launch on [Client.Rollback], or if l fails.
func (c *Client) Upgrade(ctx context.Context, container records.Container, l records.Launch) error {
	return c.wait(ctx, c.launchCall(OpUpgrade, container, l)).Err
}

// UpgradeAsync is [Client.Upgrade] with its outcome on Results.
func (c *Client) UpgradeAsync(container records.Container, l records.Launch) {
	c.submit(c.launchCall(OpUpgrade, container, l))
}

// Restart has the node end the container's process and run its launch again.
func (c *Client) Restart(ctx context.Context, container records.Container) error {
	return c.wait(ctx, plainCall(OpRestart, container)).Err
}

// RestartAsync is [Client.Restart] with its outcome on Results.
func (c *Client) RestartAsync(container records.Container) { c.submit(plainCall(OpRestart, container)) }

// Rollback undoes a [Client.Upgrade] that has not been committed.
func (c *Client) Rollback(ctx context.Context, container records.Container) error {
	return c.wait(ctx, plainCall(OpRollback, container)).Err
}

// RollbackAsync is [Client.Rollback] with its outcome on Results.
func (c *Client) RollbackAsync(container records.Container) {
	c.submit(plainCall(OpRollback, container))
}

// Commit makes a [Client.Upgrade] final.
func (c *Client) Commit(ctx context.Context, container records.Container) error {
	return c.wait(ctx, plainCall(OpCommit, container)).Err
}

// CommitAsync is [Client.Commit] with its outcome on Results.
func (c *Client) CommitAsync(container records.Container) { c.submit(plainCall(OpCommit, container)) }
