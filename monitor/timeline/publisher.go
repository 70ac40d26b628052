package timeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/webclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

const (
	maxQueuedBytes = 32 << 20
	maxBatchBytes  = 1 << 20 // and so the most for one entity
	closeTimeout   = 5 * time.Second
)

var (
	errQueueFull = fmt.Errorf("%d MiB are waiting for the server already", maxQueuedBytes>>20)
	errTooLarge  = fmt.Errorf("it is larger than %d MiB", maxBatchBytes>>20)
	errClosed    = errors.New("the publisher is closed")
)

// Config sets up a [Publisher]. An AM starts from [ConfigFor].
type Config struct {
	// Conf says whether the cluster has the service, and where. Nil means
	// Hadoop's defaults, by which it has none.
	Conf *conf.Config
	// Identity is who publishes. A Kerberos login is proved by SPNEGO, and an
	// identity of tokens by its timeline token. Nil means [security.IdentityFromEnv].
	Identity *security.Identity
	// Domain is the ID of the [Domain] of all entities. Empty means the default
	// one, in which every user may read and write.
	Domain string
	// Dial opens connections. Nil means TCP.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Logger hears of outages and losses. Nil means silence.
	Logger *slog.Logger
}

// ConfigFor returns a Config that shares rm's settings, dialer and logger, and
// its timeline token if it has one.
func ConfigFor(rm *amrm.Client) Config {
	if rm == nil {
		return Config{}
	}
	am := rm.Config()
	cfg := Config{Conf: am.Conf, Dial: am.Dial, Logger: am.Logger}
	if _, ok := am.Credentials.Token(records.TimelineTokenKind, ""); ok {
		cfg.Identity = security.TokenIdentity(am.Credentials) // which renewal keeps fresh
	}
	return cfg
}

// Publisher sends entities and domains in the background. It is safe for concurrent use.
type Publisher struct {
	log    *slog.Logger
	user   string
	server *server // nil if the cluster has no such service

	ctx       context.Context // ends at Close
	cancel    context.CancelFunc
	wake      chan struct{}
	sender    sync.WaitGroup
	followers sync.WaitGroup
	closeOnce sync.Once

	mu          sync.Mutex
	closing     bool
	unusable    error  // why nothing more is taken
	queue       []item // the batch being sent stays at its head
	queuedBytes int
	settled     uint64        // items that have left the queue
	progress    chan struct{} // closed and replaced when some do
	outage      error         // why the last try failed
	lost        int           // since the last Flush
	firstLoss   error
	lastLogged  time.Time
}

// An item is an entity or a domain.
type item struct {
	entity *frozen
	domain *Domain
	size   int
}

// New returns a publisher, which connects when it has something to send. If cfg
// is unusable, everything is dropped with the reason. The caller must close it.
func New(cfg Config) *Publisher {
	p := &Publisher{log: cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)), wake: make(chan struct{}, 1), progress: make(chan struct{})}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	if !webclient.TimelineEnabled(cfg.Conf) {
		return p
	}
	if cfg.Identity == nil {
		cfg.Identity, p.unusable = security.IdentityFromEnv(cfg.Conf)
	}
	p.server = newServer(cfg)
	if p.unusable == nil {
		p.user = cfg.Identity.User()
		p.sender.Go(p.send)
	}
	return p
}

// Enabled reports whether the cluster has the service.
func (p *Publisher) Enabled() bool { return p.server != nil }

// User is the short name of the user who publishes. It is empty unless the publisher is enabled.
func (p *Publisher) User() string { return p.user }

// Publish queues an entity. It has read e when it returns, so the caller may change it.
func (p *Publisher) Publish(e Entity) {
	if !p.Enabled() {
		return
	}
	entity, size, err := e.freeze()
	if err == nil {
		err = p.enqueue(item{entity: entity, size: size})
	}
	if err != nil {
		p.lose(1, entityError(e.Type, e.ID, err))
	}
}

// PublishDomain queues a new domain, or a change to one. It reaches the server
// before any entity that is published later.
func (p *Publisher) PublishDomain(d Domain) {
	if !p.Enabled() {
		return
	}
	// To Hadoop a lone space is the ACL that names no one.
	d.Readers, d.Writers = cmp.Or(d.Readers, " "), cmp.Or(d.Writers, " ")
	err := checkName("its ID", d.ID)
	if err == nil {
		err = p.enqueue(item{domain: &d, size: fieldBytes + len(d.ID) + len(d.Description) + len(d.Readers) + len(d.Writers)})
	}
	if err != nil {
		p.lose(1, d.failed(err))
	}
}

func (d *Domain) failed(err error) error { return fmt.Errorf("domain %.200q: %w", d.ID, err) }

func (p *Publisher) enqueue(it item) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.unusable != nil:
		return p.unusable
	case it.size > maxBatchBytes:
		return errTooLarge
	case p.queuedBytes+it.size > maxQueuedBytes:
		return errQueueFull
	}
	p.queue, p.queuedBytes = append(p.queue, it), p.queuedBytes+it.size
	select {
	case p.wake <- struct{}{}:
	default:
	}
	return nil
}

// lose counts what will never be stored. It logs once a minute at most, since losses come in floods.
func (p *Publisher) lose(n int, err error) {
	p.mu.Lock()
	if p.lost += n; p.firstLoss == nil {
		p.firstLoss = err
	}
	lost, due := p.lost, time.Since(p.lastLogged) >= time.Minute
	if due {
		p.lastLogged = time.Now()
	}
	p.mu.Unlock()
	if due {
		p.log.Warn("timeline records were dropped", "count", lost, "error", err)
	}
}

// Flush waits until all that was published before it is stored or dropped. The
// error gives the number dropped since the last Flush, and the first cause; a
// refusal of the user matches [io/fs.ErrPermission]. While the server is away,
// Flush waits for as long as ctx lasts.
func (p *Publisher) Flush(ctx context.Context) error {
	if err := p.drain(ctx); err != nil {
		return fmt.Errorf("timeline: %w", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	lost, first := p.lost, p.firstLoss
	p.lost, p.firstLoss = 0, nil
	if lost > 0 {
		return fmt.Errorf("timeline: %d not stored, the first: %w", lost, first)
	}
	return nil
}

func (p *Publisher) drain(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for goal := p.settled + uint64(len(p.queue)); p.settled < goal; {
		if err := ctx.Err(); err != nil && p.outage != nil {
			return fmt.Errorf("%w; the last try: %w", err, p.outage)
		} else if err != nil {
			return fmt.Errorf("waiting for %s: %w", p.server.root.Host, err)
		}
		progress := p.progress
		p.mu.Unlock()
		select {
		case <-progress:
		case <-ctx.Done():
		}
		p.mu.Lock()
	}
	return nil
}

// Close spends up to five seconds on sending what is left, and drops the rest.
// For more patience, call [Publisher.Flush] first. Close may be repeated, and returns nil.
func (p *Publisher) Close() error {
	p.closeOnce.Do(func() {
		defer time.AfterFunc(closeTimeout, p.cancel).Stop()
		p.mu.Lock()
		p.closing = true
		p.mu.Unlock()
		p.followers.Wait()
		_ = p.drain(p.ctx) // what is left is logged below
		p.cancel()
		p.sender.Wait()

		p.mu.Lock()
		p.unusable = errClosed
		left, cause := len(p.queue), cmp.Or(p.outage, errClosed)
		if left > 0 {
			p.lastLogged = time.Time{}
		}
		p.mu.Unlock()
		if left > 0 {
			p.lose(left, cause)
			p.settle(left)
		}
		if p.Enabled() {
			p.server.base.CloseIdleConnections()
		}
	})
	return nil
}

// settle takes the first n items off the queue.
func (p *Publisher) settle(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, it := range p.queue[:n] {
		p.queuedBytes -= it.size
	}
	clear(p.queue[:n])
	if p.queue = p.queue[n:]; len(p.queue) == 0 {
		p.queue = nil
	}
	p.settled, p.outage = p.settled+uint64(n), nil
	close(p.progress)
	p.progress = make(chan struct{})
}
