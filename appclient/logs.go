package appclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/spindle-yarn/spindle/appclient/internal/logs"
	"github.com/spindle-yarn/spindle/records"
)

// ErrLogsIncomplete means that a container's node no longer serves its logs,
// and that they have not been aggregated in full.
var ErrLogsIncomplete = logs.ErrIncomplete

// LogFile is one file among a container's logs.
type LogFile struct {
	Name string
	Size int64
}

// LogFiles lists a container's logs.
func (a *Application) LogFiles(ctx context.Context, id records.ContainerID) (files []LogFile, err error) {
	err = a.withLogs(ctx, id, func(src logs.Source) error {
		found, err := a.client.logs.List(ctx, src)
		for _, f := range found {
			files = append(files, LogFile{f.Name, f.Size})
		}
		return err
	})
	return files, failed(err, "list the logs of", id)
}

// AggregatedContainers lists in order the containers whose logs have been
// aggregated so far. Nothing else in YARN remembers those that have completed.
func (a *Application) AggregatedContainers(ctx context.Context) ([]records.ContainerID, error) {
	owner, err := a.findOwner(ctx)
	if err != nil {
		return nil, failed(err, "report on", a.id)
	}
	nodes, err := a.client.logs.Aggregated(ctx, owner, a.id)
	if len(nodes) > 0 && a.hasEnded(ctx) {
		for id, node := range nodes {
			a.remember(id, place{node: node})
		}
	}
	return slices.SortedFunc(maps.Keys(nodes), records.ContainerID.Compare), failed(err, "list containers", "")
}

// CopyLog writes one of a container's logs, such as "stdout", to w. It reads
// from the container's node or, once the logs have left that, from where they
// were aggregated, waiting for aggregation if it is under way. If there is no
// such log, the error matches [fs.ErrNotExist].
//
// The node is known for a live container, for one that Containers or, in the
// caller's own application, Tasks has yielded, and for one whose logs are
// aggregated. For any other, every node is asked.
func (a *Application) CopyLog(ctx context.Context, w io.Writer, id records.ContainerID, name string) error {
	return a.copyLog(ctx, w, id, name, 0)
}

// TailLog returns the last size bytes of a log, less a line that is cut at
// their start. It is otherwise like [Application.CopyLog].
func (a *Application) TailLog(ctx context.Context, id records.ContainerID, name string, size int) (string, error) {
	if size <= 0 {
		return "", nil
	}
	var b strings.Builder
	// The byte before them tells whether they start a line.
	err := a.copyLog(ctx, &b, id, name, -int64(size)-1)
	tail := b.String()
	if len(tail) <= size {
		return tail, err
	}
	if _, lines, _ := strings.Cut(tail, "\n"); lines != "" {
		return lines, err
	}
	return tail[len(tail)-size:], err
}

func (a *Application) copyLog(ctx context.Context, w io.Writer, id records.ContainerID, name string, offset int64) error {
	return failed(a.withLogs(ctx, id, func(src logs.Source) error {
		_, err := a.client.logs.Copy(ctx, w, src, name, offset)
		return err
	}), "read "+name+" of", id)
}

// FollowLog is like [Application.CopyLog], but waits for the log to appear and
// goes on writing what is added to it until the container has ended.
func (a *Application) FollowLog(ctx context.Context, w io.Writer, id records.ContainerID, name string) error {
	// A restarted RM does not know a container until its node has reported.
	const reportingTime = 5 * time.Second
	lastSeen := time.Now()
	ended := func(ctx context.Context) (bool, error) {
		start := time.Now()
		_, err := a.client.Container(ctx, id)
		if !errors.Is(err, records.ErrContainerNotFound) {
			lastSeen = time.Now()
			return false, err
		}
		lastSeen = lastSeen.Add(time.Since(start)) // the call may have sat out the restart
		r, err := a.fetchReport(ctx)
		return r.State.Ended() || time.Since(lastSeen) > reportingTime, err
	}
	return failed(a.withLogs(ctx, id, func(src logs.Source) error {
		return a.client.logs.Follow(ctx, w, src, name, 0, ended)
	}), "follow "+name+" of", id)
}

// A place is where a container runs or ran.
type place struct {
	node records.NodeID
	web  string
}

func (a *Application) remember(id records.ContainerID, p place) {
	if p == (place{}) {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.places[id] = p
}

func (a *Application) withLogs(ctx context.Context, id records.ContainerID, read func(logs.Source) error) error {
	if id.Attempt.Application != a.id {
		return fmt.Errorf("the container is not one of %s", a.id)
	}
	owner, err := a.findOwner(ctx)
	if err != nil {
		return err
	}
	a.mu.Lock()
	p, known := a.places[id]
	a.mu.Unlock()
	src := logs.Source{Container: id, Owner: owner}
	if !known {
		if p, err = a.locate(ctx, src); err != nil {
			return err
		}
		a.remember(id, p)
	}
	src.Node, src.WebAddress, src.Aggregating = p.node, p.web, a.aggregating
	return read(src)
}

// findOwner takes an application that the RM has forgotten, whose aggregated
// logs outlast that, for the caller's own.
func (a *Application) findOwner(ctx context.Context) (string, error) {
	a.mu.Lock()
	owner := a.owner
	a.mu.Unlock()
	if owner != "" {
		return owner, nil
	}
	r, err := a.fetchReport(ctx)
	if errors.Is(err, records.ErrApplicationNotFound) {
		return a.client.cfg.Identity.User(), nil
	}
	return r.User, err
}

// aggregating reports whether the nodes are at work on the logs of the ended application.
func (a *Application) aggregating(ctx context.Context) (bool, error) {
	r, err := a.fetchReport(ctx)
	if errors.Is(err, records.ErrApplicationNotFound) {
		return false, nil
	}
	if err != nil || !r.State.Ended() {
		return false, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	// The status stays NOT_START for good if no node ever ran a container.
	const startingTime = 30 * time.Second
	return r.LogAggregation == records.LogAggregationRunning || r.LogAggregation == records.LogAggregationRunningWithFailure ||
		r.LogAggregation == records.LogAggregationNotStarted && time.Since(a.endSeen) < startingTime, nil
}

func (a *Application) locate(ctx context.Context, src logs.Source) (found place, err error) {
	live, err := a.client.Container(ctx, src.Container)
	if !errors.Is(err, records.ErrContainerNotFound) && !errors.Is(err, records.ErrAttemptNotFound) && !errors.Is(err, records.ErrApplicationNotFound) {
		return place{live.Node, live.NodeURL}, err
	}
	err = poll(ctx, func() (bool, error) {
		// Ask first: logs on their way from a node can be missed in both places.
		moving, err := a.aggregating(ctx)
		if err != nil {
			return false, err
		}
		// If this fails, so does the search, with the nodes' errors as well.
		aggregated, _ := a.client.logs.Aggregated(ctx, src.Owner, a.id)
		if found.node = aggregated[src.Container]; found != (place{}) && !moving && a.hasEnded(ctx) {
			return true, nil
		}
		if found, err = a.search(ctx, src); moving && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrLogsIncomplete)) {
			return false, nil
		}
		return true, err
	})
	return found, err
}

// hasEnded tells whether aggregated logs are all there is: a running application's are only a part.
func (a *Application) hasEnded(ctx context.Context) bool {
	r, err := a.fetchReport(ctx)
	return r.State.Ended() || errors.Is(err, records.ErrApplicationNotFound)
}

// foundError ends a search with its result.
type foundError struct{ place }

func (foundError) Error() string { return "found" }

// search asks every node for a container's logs.
func (a *Application) search(ctx context.Context, src logs.Source) (place, error) {
	const parallelNodes = 32
	group, searching := errgroup.WithContext(ctx)
	group.SetLimit(parallelNodes)
	trouble := make(chan error, 1)
	for node, err := range a.client.Nodes(ctx) {
		if searching.Err() != nil {
			break
		}
		group.Go(func() error {
			if err != nil {
				return err
			}
			src := src
			src.Node, src.WebAddress = node.ID, node.HTTPAddress
			files, err := a.client.logs.List(searching, src)
			if len(files) > 0 {
				return foundError{place{node.ID, node.HTTPAddress}}
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				select {
				case trouble <- err:
				default:
				}
			}
			return nil
		})
	}
	err := group.Wait()
	if found, ok := errors.AsType[foundError](err); ok {
		return found.place, nil
	}
	switch {
	case err != nil:
		return place{}, err
	case ctx.Err() != nil:
		return place{}, context.Cause(ctx)
	case len(trouble) > 0:
		return place{}, fmt.Errorf("%w: no node that answered has them, and %w", ErrLogsIncomplete, <-trouble)
	}
	return place{}, fmt.Errorf("no node has the container's logs: %w", fs.ErrNotExist)
}
