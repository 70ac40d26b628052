package nmclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/launch"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

const defaultMaxConnections = 500

// Config sets up a [Client]. An AM starts from [ConfigFor].
type Config struct {
	// Conf gives the cluster's timeouts and RPC protection. Nil means Hadoop's defaults.
	Conf *conf.Config
	// Credentials go to every container, as they are when its start is called
	// and less the AMRM token. Nil means none.
	Credentials *security.Credentials
	// ACLs go with each launch that has none of its own. A node learns from
	// these alone who may read the application's logs.
	ACLs records.ACLs
	// NMTokens holds the token for each node. It is required.
	NMTokens *security.NMTokenCache
	// Dial opens connections. Nil means TCP.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Logger hears of retries. Nil means silence.
	Logger *slog.Logger

	// MaxConnections bounds the connections that are open or being opened.
	// When all are taken, a node that has been silent for a second gives way
	// to one that waits. Zero means 500.
	MaxConnections int
	// RetryFor is how long a call waits for a node that does not answer, or
	// for a container that is not yet ready for it. Zero means
	// yarn.client.nodemanager-connect.max-wait-ms, three minutes by default.
	// Negative means until the client is closed.
	RetryFor time.Duration
}

// Client makes an AM's calls to NodeManagers. It is safe for concurrent use.
type Client struct {
	cfg     Config
	cfgErr  error
	rpc     rpc.Config
	pace    rpc.Retry
	encoder launch.Encoder
	running sync.WaitGroup
	closing chan struct{}
	once    sync.Once

	mu     sync.Mutex
	closed bool
	chains map[records.ContainerID]chain
	widest int // the most that chains has held
	nodes  map[records.NodeID]*node
	// proven holds the token that last started a container on each node. A node
	// honours that one for good, but a newer, unused one only while its key lasts.
	proven  map[records.NodeID]records.Token
	pool    pool
	results outbox
	stats   Stats
}

// New returns a client, which connects to a node when it first has a call for
// it. If cfg is unusable, every call fails with the reason.
func New(cfg Config) *Client {
	c := &Client{
		closing: make(chan struct{}),
		chains:  map[records.ContainerID]chain{},
		nodes:   map[records.NodeID]*node{},
		proven:  map[records.NodeID]records.Token{},
		results: outbox{channel: make(chan Result, resultBuffer)},
	}
	c.rpc, c.cfgErr = rpc.NodeConfig(cfg.Conf)
	switch {
	case cfg.NMTokens == nil:
		c.cfgErr = errors.New("the Config has no NMTokens: start from ConfigFor")
	case cfg.MaxConnections < 0:
		c.cfgErr = fmt.Errorf("the Config's MaxConnections is %d", cfg.MaxConnections)
	}
	cfg.MaxConnections = cmp.Or(cfg.MaxConnections, defaultMaxConnections)
	cfg.RetryFor = cmp.Or(cfg.RetryFor, c.rpc.Retry.MaxWait)
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	if cfg.Credentials == nil {
		cfg.Credentials = new(security.Credentials) // which, unlike nil, remembers its encoding
	}
	if cfg.Dial == nil {
		cfg.Dial = rpc.DialTCP
	}
	c.cfg = cfg
	// Retries are made here, between turns on a connection, rather than in rpc.
	c.pace, c.rpc.Retry, c.rpc.Dial = c.rpc.Retry, rpc.Retry{}, c.dial
	return c
}

// Close ends unfinished calls with [ErrClosed], closes the connections and
// then the channel of results. Containers go on running; see [Client.StopAll].
// It may be called again, and returns nil.
func (c *Client) Close() error {
	c.once.Do(func() {
		c.mu.Lock()
		c.closed = true
		close(c.closing)
		for _, n := range c.nodes {
			n.stop()
		}
		c.pool.stopTimer()
		c.mu.Unlock()
		c.running.Wait()

		c.mu.Lock()
		defer c.mu.Unlock()
		for _, ch := range c.chains {
			for k := ch.first; k != nil; k = k.after {
				c.report(k, ErrClosed)
			}
		}
		c.chains, c.nodes, c.pool, c.stats.Pending = nil, nil, pool{}, 0
		c.results.close()
	})
	return nil
}

// Stats are a client's counters and gauges, as a metrics system wants them.
type Stats struct {
	// Started and StartFailures count the outcomes of starts.
	Started, StartFailures uint64
	// Requests counts the RPCs tried, Retries the times that a call was put
	// back to be tried again, and Dials the connections tried.
	Requests, Retries, Dials uint64
	// Pending is the number of unfinished calls, Connections that of the nodes
	// that hold one, and QueuedResults that of the results not yet received.
	Pending, Connections, QueuedResults int
	// StartLatency runs from the call of a start to the node's acceptance.
	StartLatency records.Histogram
}

// Stats returns the figures so far. It is cheap.
func (c *Client) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.stats
	stats.Connections, stats.QueuedResults = c.pool.open, c.results.len()
	return stats
}
