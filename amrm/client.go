package amrm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spindle-yarn/spindle/amrm/internal/ledger"
	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

const (
	amExpiryKey   = "yarn.am.liveness-monitor.expiry-interval-ms"
	nodeExpiryKey = "yarn.nm.liveness-monitor.expiry-interval-ms"
)

// Client is one attempt's session with the RM. It is safe for concurrent use, and
// only the methods that take a context wait for anything.
type Client struct {
	cfg      Config
	rpc      *rpc.Client
	racks    *conf.Racks
	nmTokens security.NMTokenCache
	started  time.Time
	// patience is how long the RM may stay silent before the attempt is given up.
	patience time.Duration

	closing    context.Context //nolint:containedctx // the lifetime of the client's goroutines
	close      context.CancelFunc
	goroutines sync.WaitGroup
	done       chan struct{}
	events     chan Event
	delivering atomic.Int64 // events between the outbox and the channel

	wakeHeartbeat, wakeDelivery, wakeLookup chan struct{}

	mu           sync.Mutex // guards what follows
	ledger       *ledger.Ledger
	planned      ledger.Work // what the heartbeat knew when it last made its plan
	outbox       []Event
	registered   bool
	registration Registration
	cluster      Cluster
	preemption   records.Preemption
	stats        Stats
	progress     float32
	trackingURL  string
	historyURL   string
	interval     time.Duration   // between idle heartbeats
	noPlacement  error           // why scheduling requests are pointless
	nextSync     chan struct{}   // for callers of Sync since the last heartbeat was built
	syncs        []chan struct{} // for earlier ones
	finish       *wire.FinishRequest
	err          error
}

// Register tells the RM that the AM is up, and starts the heartbeat. The context
// covers only the registration. The caller must call [Client.Close].
func Register(ctx context.Context, cfg Config) (*Client, error) {
	c, err := newClient(cfg)
	if err != nil {
		return nil, fmt.Errorf("amrm: register: %w", err)
	}
	if err := c.registerFirst(ctx); err != nil {
		c.close()
		_ = c.rpc.Close() // err says more
		return nil, fmt.Errorf("amrm: register %v: %w", cfg.Attempt, err)
	}
	c.goroutines.Go(c.run)
	c.goroutines.Go(c.deliver)
	return c, nil
}

func newClient(cfg Config) (*Client, error) {
	amExpiry, amErr := cfg.Conf.Duration(amExpiryKey, time.Millisecond)
	nodeExpiry, nodeErr := cfg.Conf.Duration(nodeExpiryKey, time.Millisecond)
	rpcConfig, rpcErr := rpc.SchedulerConfig(cfg.Conf)
	if err := errors.Join(amErr, nodeErr, rpcErr); err != nil {
		return nil, err
	}
	cfg, err := cfg.resolve(amExpiry)
	if err != nil {
		return nil, err
	}
	c := &Client{
		cfg: cfg, started: time.Now(), patience: amExpiry, trackingURL: cfg.TrackingURL, interval: cfg.HeartbeatInterval,
		done: make(chan struct{}), events: make(chan Event, eventBuffer),
		wakeHeartbeat: make(chan struct{}, 1), wakeDelivery: make(chan struct{}, 1), wakeLookup: make(chan struct{}, 1),
		stats: Stats{Completed: map[records.ExitClass]uint64{}},
	}
	c.cfg.Constraints = slices.Clone(cfg.Constraints) // they are sent again at each resync
	for i, rule := range cfg.Constraints {
		c.cfg.Constraints[i].Constraint = ledger.CloneConstraint(rule.Constraint)
	}
	c.closing, c.close = context.WithCancel(context.Background())
	if c.racks = conf.NewRacks(cfg.Racks); cfg.Racks == nil {
		c.racks = cfg.Conf.Racks()
	}
	c.ledger = ledger.New(ledger.Config{
		Attempt: cfg.Attempt, Observer: observer{c}, Racks: c.racks, Started: c.started,
		Additive: cfg.Conf.Trimmed(placementHandlerKey) == "placement-processor", AutoCorrects: cfg.Conf.Bool(autoCorrectKey),
		// A restarted RM keeps the release of an unknown container until its node would have expired.
		ReleasePatience: 2 * nodeExpiry,
	})
	rpcConfig.Dial, rpcConfig.OnRetry = cfg.Dial, c.noteRetry
	rpcConfig.Auth = rpc.TokenAuth(func() (records.Token, error) {
		token, _ := cfg.Credentials.Token(records.AMRMTokenKind, "")
		return token, nil
	})
	c.rpc = rpc.NewClient(rpcConfig)
	return c, nil
}

func (c *Client) now() time.Duration { return time.Since(c.started) }

// unlock releases c.mu after a change, and wakes whichever goroutine it concerns.
func (c *Client) unlock() {
	if work := c.ledger.Work(); work != c.planned {
		c.planned = work
		wake(c.wakeHeartbeat)
	}
	if len(c.outbox) > 0 {
		c.flush()
	}
	if c.ledger.NeedsRacks() {
		wake(c.wakeLookup)
	}
	c.mu.Unlock()
}

func wake(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// refusal says why the client takes no more work, if it does not. The caller holds c.mu.
func (c *Client) refusal() error {
	if c.err == nil && c.finish != nil {
		return ErrFinished
	}
	return c.err
}

// Config returns what the client was registered with, with the defaults of
// Listen, Logger and the intervals filled in.
func (c *Client) Config() Config { return c.cfg }

// NMTokens returns the tokens for the nodes. Each is stored before the event that
// delivers the first container on its node.
func (c *Client) NMTokens() *security.NMTokenCache { return &c.nmTokens }

// SetProgress sets the fraction of the work, from 0 to 1, that later heartbeats report as done.
func (c *Client) SetProgress(fraction float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.progress = 0; fraction > 0 {
		c.progress = float32(min(fraction, 1))
	}
}

// SetTrackingURL changes the page that the RM's web interface links to.
func (c *Client) SetTrackingURL(url string) {
	c.mu.Lock()
	defer c.unlock()
	c.trackingURL = url
	c.ledger.SetTrackingURL(url)
}

// SetHistoryURL sets the page that the RM links to after [Client.Finish]. Without
// one it shows its own page for the application.
func (c *Client) SetHistoryURL(url string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.historyURL = url
}

// SetHeartbeatInterval replaces [Config.HeartbeatInterval] from now on, within the
// same bounds. Zero or less restores it.
func (c *Client) SetHeartbeatInterval(interval time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.interval = c.cfg.HeartbeatInterval; interval > 0 {
		c.interval = beforeExpiry(max(interval, c.cfg.MinHeartbeatInterval), c.patience)
	}
	wake(c.wakeHeartbeat)
}

// Sync waits until the RM has answered a heartbeat sent after the call, and has
// accepted or rejected every change made before it.
func (c *Client) Sync(ctx context.Context) error {
	c.mu.Lock()
	if c.nextSync == nil {
		c.nextSync = make(chan struct{})
	}
	synced := c.nextSync
	c.mu.Unlock()
	wake(c.wakeHeartbeat)
	select {
	case <-synced:
		return nil
	case <-c.done:
		return c.Err()
	case <-ctx.Done():
		return fmt.Errorf("amrm: sync: %w", context.Cause(ctx))
	}
}

// Done is closed when the client has ended.
func (c *Client) Done() <-chan struct{} { return c.done }

// Err is nil until the client ends, and then says why: [ErrFinished], [ErrClosed],
// [ErrAttemptLost], [records.ErrUnreachable] once the RM has been silent for longer
// than both the retry policy and an AM's expiry allow, [records.ErrNotRegistered] if
// it forgets the AM again and again, or another [records.RemoteError].
func (c *Client) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// Close stops the heartbeat and waits for the client's goroutines. It does not tell
// the RM: unless [Client.Finish] came first, the attempt fails when the AM exits
// or expires. It may be repeated.
func (c *Client) Close() error {
	c.close()
	c.goroutines.Wait()
	return nil
}

// lookUpRacks does the lookups that the ledger needs, away from the heartbeat.
func (c *Client) lookUpRacks(ctx context.Context) {
	for {
		select {
		case <-c.wakeLookup:
		case <-ctx.Done():
			return
		}
		c.mu.Lock()
		hosts := c.ledger.Lookups()
		c.mu.Unlock()
		racks, err := c.racks.Resolve(ctx, hosts)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			c.cfg.Logger.Warn("rack lookup failed, using the default rack", "err", err)
		}
		c.mu.Lock()
		if c.err == nil {
			c.ledger.SetRacks(hosts, racks, c.now())
		}
		c.unlock()
	}
}
