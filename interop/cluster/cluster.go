//go:build hadoop

package cluster

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Cluster is a set of running daemons.
type Cluster struct {
	Dir     string // everything the cluster writes; world-readable, and the same path on every node
	ConfDir string // the client configuration, for HADOOP_CONF_DIR
	RMs     []*Daemon
	NMs     []*Daemon

	Transport *http.Transport // reaches the web servers, trusting CAFile, and adds no credentials

	// These are set only if the Config calls for them.
	NameNodes []*Daemon
	DataNodes []*Daemon
	DefaultFS string // hdfs://…
	Timeline  *Daemon
	KDC       *KDC
	CAFile    string // the authority behind the https servers, as PEM

	config     Config
	hadoop     *Hadoop
	daemons    []*Daemon
	settings   Settings          // the harness's, for every daemon and for clients
	files      map[string]string // likewise
	jvmOptions []string
	env        []string // for clients, daemons and containers
	lastPort   int
	rms        *pair
	nameNodes  *pair
	discarded  atomic.Bool
}

// Start starts a cluster in dir, which it creates, and waits until every node
// has registered. Tests use Get instead.
func Start(ctx context.Context, dir string, cfg Config) (*Cluster, error) {
	h, err := Install()
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	c := &Cluster{
		Dir: dir, ConfDir: filepath.Join(dir, "conf"), config: cfg.withDefaults(), hadoop: h,
		settings: Settings{}, files: map[string]string{}, lastPort: 10000 + rand.IntN(20000),
		Transport: &http.Transport{DisableKeepAlives: true},
	}
	if err := c.start(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) error {
	if err := c.planCommon(); err != nil {
		return err
	}
	c.planYARN()
	if c.config.HDFS {
		c.planHDFS()
	}
	if c.config.HTTPS {
		if err := c.planHTTPS(); err != nil {
			return err
		}
	}
	if c.config.Kerberos {
		if err := c.planKerberos(ctx); err != nil {
			return err
		}
	}
	if err := c.writeConf(c.ConfDir, nil); err != nil {
		return err
	}
	if err := c.revive(ctx); err != nil {
		return err
	}
	for _, d := range c.daemons {
		d.saveArchive()
	}
	return c.labelNodes(ctx)
}

// revive starts, side by side, whichever daemons are not running.
func (c *Cluster) revive(ctx context.Context) error {
	steps := []func(context.Context) error{func(ctx context.Context) error {
		if err := together(ctx, c.rms.revive, func(ctx context.Context) error { return startStopped(ctx, c.NMs) }); err != nil {
			return err
		}
		return c.waitForNodes(ctx)
	}}
	if c.config.HDFS {
		steps = append(steps, c.reviveHDFS)
	}
	if c.config.Timeline {
		steps = append(steps, func(ctx context.Context) error { return startStopped(ctx, []*Daemon{c.Timeline}) })
	}
	return together(ctx, steps...)
}

func together(ctx context.Context, steps ...func(context.Context) error) error {
	g, ctx := errgroup.WithContext(ctx)
	for _, step := range steps {
		g.Go(func() error { return step(ctx) })
	}
	return g.Wait()
}

func startStopped(ctx context.Context, daemons []*Daemon) error {
	g, ctx := errgroup.WithContext(ctx)
	for _, d := range daemons {
		if !d.Running() {
			d.Crash() // containers that outlived it
			g.Go(func() error { return d.start(ctx) })
		}
	}
	return g.Wait()
}

// Close kills every daemon and container. It leaves Dir in place.
func (c *Cluster) Close() {
	for _, d := range c.daemons {
		d.Crash()
	}
	if c.KDC != nil && c.KDC.process != nil {
		c.KDC.process.destroy()
	}
}

// Discard keeps the cluster from being handed to another test. A test calls it
// when it leaves the cluster changed.
func (c *Cluster) Discard() { c.discarded.Store(true) }

// Env returns the variables, as NAME=value, that point a client at the cluster.
// They name no user; see EnvFor.
func (c *Cluster) Env() []string {
	return append([]string{"HADOOP_CONF_DIR=" + c.ConfDir, "YARN_CONF_DIR=" + c.ConfDir}, c.env...)
}

func (c *Cluster) planCommon() error {
	hostname, err := os.Hostname()
	if err != nil {
		return err
	}
	if err := writeFiles(c.Dir, map[string]string{"hosts": "127.0.0.1 localhost " + hostname + "\n"}); err != nil {
		return err
	}
	// With a hosts file of their own the JVMs never ask DNS, and an address
	// that is not in it is its own name, which Go clients can dial too.
	c.jvmOptions = []string{"-Djdk.net.hosts.file=" + filepath.Join(c.Dir, "hosts")}
	c.set(Settings{
		"cluster.dir":                                c.Dir,
		"cluster.conf.dir":                           c.ConfDir,
		"hadoop.security.group.mapping":              "org.apache.hadoop.security.NullGroupsMapping",
		"hadoop.user.group.static.mapping.overrides": "alice=users,analysts;bob=users;gateway=services;admin=supergroup",
		"hadoop.rpc.protection":                      c.config.Protection,
		"hadoop.proxyuser.gateway.hosts":             "*",
		"hadoop.proxyuser.gateway.users":             "alice",
		"ipc.client.connect.retry.interval":          "100",
	})
	if !c.config.HDFS { // or submitters would stage in the home directory of whoever runs the tests
		c.settings["spindle.staging.dir"] = filepath.Join(c.Dir, "staging")
	}
	return os.MkdirAll(filepath.Join(c.Dir, "logs"), 0o755)
}

func (c *Cluster) set(settings Settings) { c.settings = merge(c.settings, settings) }

func (c *Cluster) newDaemon(name, host, main, ready string) *Daemon {
	d := &Daemon{
		Name: name, Host: host, Addr: c.address(host), Dir: filepath.Join(c.Dir, name),
		WebURL: c.webKey("http://", "https://") + c.address(host), cluster: c, jars: c.hadoop.Classpath, main: main, ready: ready, settings: Settings{},
	}
	c.daemons = append(c.daemons, d)
	return d
}

// address returns a free address on host. Ports come from below the kernel's
// ephemeral range, where no client socket takes one while its daemon is down.
func (c *Cluster) address(host string) string {
	for {
		c.lastPort++
		addr := net.JoinHostPort(host, strconv.Itoa(c.lastPort))
		l, err := net.Listen("tcp4", addr)
		if err == nil {
			_ = l.Close()
		}
		if !errors.Is(err, syscall.EADDRINUSE) {
			return addr // any other fault shows in the daemon's log
		}
	}
}

// patience bounds every wait. It is long because machines get very busy.
const patience = 3 * time.Minute

var (
	errNotYet = errors.New("not yet")
	errExited = errors.New("it has exited")
)

// poll calls try until it returns something other than errNotYet.
func poll(ctx context.Context, try func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := try()
		if !errors.Is(err, errNotYet) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}
