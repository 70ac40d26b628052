package yarntest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest/internal/logs"
	"github.com/spindle-yarn/spindle/yarntest/internal/model"
	"github.com/spindle-yarn/spindle/yarntest/internal/process"
	"github.com/spindle-yarn/spindle/yarntest/internal/server"
)

// TB is the part of [testing.TB] that a cluster uses.
type TB interface {
	Helper()
	Cleanup(func())
	Failed() bool
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Cluster is a fake YARN cluster. Its methods, and those of its applications,
// may be called from any goroutine.
//
// A mistake in a call that returns no error, such as naming a node that does
// not exist, fails the test, or is returned by Close if there is none.
type Cluster struct {
	cfg    Config
	t      TB // nil after Start
	model  *model.Cluster
	server *server.Server
	host   *process.Host // nil unless there are processes
	logs   logs.Store
	conf   *conf.Config
	hosts  atomic.Int64 // names handed out

	ctx        context.Context // ends at Close
	cancel     context.CancelFunc
	background sync.WaitGroup
	close      func() error

	mu       sync.Mutex
	mistakes []error
	scratch  string // a directory to remove, if one was needed
	chaoses  uint64
}

// timelineOnFailure is how many events a failed test logs.
const timelineOnFailure = 200

// New starts a cluster that stops when the test ends. If the test fails, the
// seed and the end of the history are logged. To run on fake time, call it
// inside synctest.Test.
func New(t TB, cfg Config) *Cluster {
	t.Helper()
	c, err := Start(cfg)
	if err != nil {
		t.Fatalf("%v", err)
		return nil
	}
	c.t = t
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Errorf("%v", err)
		}
		if t.Failed() {
			history := c.History()
			t.Logf("yarntest: %s=%d repeats the cluster's choices. Its last events:\n%v",
				seedVariable, c.Seed(), history[max(len(history)-timelineOnFailure, 0):])
		}
	})
	return c
}

// Start starts a cluster outside a test. The caller must close it.
func Start(cfg Config) (*Cluster, error) {
	c := &Cluster{}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.close = sync.OnceValue(c.shutDown)
	if err := c.start(cfg); err != nil {
		return nil, errors.Join(fmt.Errorf("yarntest: %w", err), c.Close())
	}
	return c, nil
}

func (c *Cluster) start(cfg Config) (err error) {
	if c.cfg, err = cfg.withDefaults(); err != nil {
		return err
	}
	modelCfg, err := c.cfg.model((*runner)(c))
	if err != nil {
		return err
	}
	c.model = model.New(modelCfg)
	rms := 1
	if cfg.HA {
		rms++
	}
	if c.server, err = server.New(c.model, c.cfg.Loopback, rms, c.logs.Handler); err != nil {
		return err
	}
	settings := c.server.Settings()
	settings["yarn.am.liveness-monitor.expiry-interval-ms"] = strconv.FormatInt(c.cfg.AMExpiry.Milliseconds(), 10)
	settings["yarn.resourcemanager.placement-constraints.handler"] = placementHandlers[cfg.Placement]
	if cfg.Processes {
		if c.host, err = process.NewHost(); err != nil {
			return err
		}
		c.logs.Dir = c.host.LogDir
		settings["net.topology.node.switch.mapping.impl"] = "org.apache.hadoop.net.TableMapping"
		settings["net.topology.table.file.name"] = c.rackTable()
	}
	c.conf = conf.New(settings).With(cfg.Conf)
	for _, n := range c.cfg.Nodes {
		if _, err := c.addNodes(n); err != nil {
			return err
		}
	}
	return nil
}

// Close ends all containers and AMs, closes all ports and removes all files.
// The cluster can still be inspected. Close can be called again.
func (c *Cluster) Close() error { return c.close() }

func (c *Cluster) shutDown() error {
	c.cancel()
	c.background.Wait()
	var errs []error
	if c.model != nil {
		errs = append(errs, c.model.Close())
	}
	if c.server != nil {
		c.server.Close()
	}
	if c.host != nil {
		errs = append(errs, c.host.Close())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := errors.Join(append(append(errs, os.RemoveAll(c.scratch)), c.mistakes...)...); err != nil {
		return fmt.Errorf("yarntest: %w", err)
	}
	return nil
}

// must reports a mistake of the caller's.
func (c *Cluster) must(err error) {
	switch {
	case err == nil:
	case c.t != nil:
		c.t.Helper()
		c.t.Errorf("yarntest: %v", err)
	default:
		c.mu.Lock()
		defer c.mu.Unlock()
		c.mistakes = append(c.mistakes, err)
	}
}

// Seed is the one in use. See [Config.Seed].
func (c *Cluster) Seed() uint64 { return c.cfg.Seed }

// Conf holds the settings by which clients find the cluster.
func (c *Cluster) Conf() *conf.Config { return c.conf }

// Dial connects to the cluster's daemons, to the nodes' web servers, and to
// the ports that AMs have opened with [amrm.Config.Listen].
func (c *Cluster) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return c.server.Dial(ctx, network, address)
}

// Await waits until done returns true. It asks again whenever the cluster
// changes or gets a heartbeat, and gives up when ctx ends or the cluster closes.
func (c *Cluster) Await(ctx context.Context, done func() bool) error {
	if err := c.model.Await(ctx, done); err != nil {
		return fmt.Errorf("yarntest: await: %w", err)
	}
	return nil
}

// Log returns what a container has written to one of its logs, such as "stdout".
func (c *Cluster) Log(id records.ContainerID, name string) (string, error) {
	var text strings.Builder
	err := c.logs.Read(id, name, func(log *io.SectionReader) error {
		_, err := io.Copy(&text, log)
		return err
	})
	if err != nil {
		return "", fmt.Errorf("yarntest: %s of %v: %w", name, id, err)
	}
	return text.String(), nil
}

// Nodes lists the nodes that are up, in the order in which they joined.
func (c *Cluster) Nodes() []records.NodeID { return c.model.Nodes() }

// AddNode lets a node join, or [Node.Count] of them, and returns the last.
func (c *Cluster) AddNode(n Node) records.NodeID {
	id, err := c.addNodes(n)
	c.must(err)
	return id
}

func (c *Cluster) addNodes(n Node) (id records.NodeID, err error) {
	spec := model.NodeSpec{Rack: cmp.Or(n.Rack, conf.DefaultRack), Label: n.Label, Resource: n.Resource, Attributes: map[string]string{}}
	spec.Resource.MemoryMB, spec.Resource.VCores = cmp.Or(n.Resource.MemoryMB, 8192), cmp.Or(n.Resource.VCores, 8)
	if err := spec.Resource.Validate(); err != nil {
		return id, err
	}
	if !strings.HasPrefix(spec.Rack, "/") || n.Count < 0 {
		return id, fmt.Errorf("rack %q does not begin with a slash, or count %d is negative", spec.Rack, n.Count)
	}
	for name, value := range n.Attributes {
		if !strings.Contains(name, "/") {
			name = "rm.yarn.io/" + name
		}
		spec.Attributes[name] = value
	}
	for range max(n.Count, 1) {
		host := n.Host
		if host == "" {
			host = c.nextHost()
		}
		if spec.ID, err = c.server.AddNode(host); err != nil {
			return id, err
		}
		if err := errors.Join(c.listRack(host, spec.Rack), c.model.AddNode(spec)); err != nil {
			return id, err
		}
	}
	return spec.ID, nil
}

func (c *Cluster) nextHost() string {
	n := c.hosts.Add(1)
	switch {
	case !c.cfg.Loopback:
		return "node" + strconv.FormatInt(n, 10)
	case runtime.GOOS == "linux":
		return fmt.Sprintf("127.0.%d.%d", 1+n/250, 1+n%250)
	}
	return "127.0.0.1" // other systems answer at no other
}

// rackTable is the file from which AMs that are processes learn the racks.
func (c *Cluster) rackTable() string { return filepath.Join(c.host.Dir(), "racks") }

func (c *Cluster) listRack(host, rack string) error {
	if c.host == nil {
		return nil
	}
	table, err := os.OpenFile(c.rackTable(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(table, host, rack)
	return errors.Join(err, table.Close())
}

func (c *Cluster) racks(_ context.Context, hosts []string) ([]string, error) {
	racks := make([]string, len(hosts))
	for i, host := range hosts {
		racks[i] = cmp.Or(c.model.Rack(host), conf.DefaultRack)
	}
	return racks, nil
}
