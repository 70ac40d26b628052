package appclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"net"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/spindle-yarn/spindle/appclient/filestore"
	"github.com/spindle-yarn/spindle/appclient/internal/logs"
	"github.com/spindle-yarn/spindle/appclient/internal/stores"
	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/identity"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

// Config says how to reach a cluster. Every field is optional.
type Config struct {
	// Conf is the cluster's configuration. Nil means Hadoop's defaults.
	Conf *conf.Config
	// Identity is who submits. Nil means [security.IdentityFromEnv].
	Identity *security.Identity
	// Dial opens every connection. Nil means TCP.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Logger hears of retries and of clean-ups that failed. Nil means silence.
	Logger *slog.Logger

	// StagingDir is where each application gets a private directory for its
	// files: a URL, or a path on the default file system. Empty means the setting
	// spindle.staging.dir or, without that, .spindle in the user's home there.
	StagingDir string
	// Platform is the nodes' GOOS/GOARCH, against which an AM's binary is
	// checked. Empty means Linux on any processor.
	Platform string

	// Patience is how long to keep trying a ResourceManager that has never
	// answered this client; zero means 20 seconds. One that has answered is
	// taken to be restarting, and gets yarn.resourcemanager.connect.max-wait.ms,
	// which also caps Patience.
	Patience time.Duration
}

const defaultPatience = 20 * time.Second

// ConfigFromEnv returns a Config for the cluster that HADOOP_CONF_DIR describes.
func ConfigFromEnv() (Config, error) {
	c, err := conf.FromEnv()
	return Config{Conf: c}, err
}

// Client talks to a ResourceManager, and follows it through failovers. It is
// safe for concurrent use.
type Client struct {
	cfg Config
	// first gives up soon, and serves until the RM has answered once.
	first, patient *rpc.Client
	answered       atomic.Bool
	addresses      []string

	stores *stores.Pool
	logs   *logs.Reader
}

// New returns a Client, which connects when it is first used.
func New(cfg Config) (*Client, error) {
	c, err := newClient(cfg)
	if err != nil {
		return nil, fmt.Errorf("appclient: %w", err)
	}
	return c, nil
}

func newClient(cfg Config) (*Client, error) {
	settings, err := rpc.ClientConfig(cfg.Conf)
	if err != nil {
		return nil, err
	}
	if cfg.Identity == nil {
		if cfg.Identity, err = security.IdentityFromEnv(cfg.Conf); err != nil {
			return nil, err
		}
	}
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	settings.Dial = cfg.Dial
	settings.Auth = (*identity.Identity)(cfg.Identity).Authenticator(cfg.Conf)
	settings.OnRetry = func(a rpc.Attempt) {
		if a.Number&(a.Number-1) == 0 && a.Delay >= time.Second/2 { // neither a quick failover nor a flood
			cfg.Logger.Warn("the ResourceManager does not answer; retrying", "method", a.Method, "error", a.Err)
		}
	}
	files := filestore.Config{Conf: cfg.Conf, Identity: cfg.Identity, Dial: cfg.Dial}
	c := &Client{
		cfg: cfg, patient: rpc.NewClient(settings), addresses: settings.Addresses,
		stores: &stores.Pool{Config: files}, logs: logs.NewReader(files),
	}
	if patience := cmp.Or(cfg.Patience, defaultPatience); settings.Retry.MaxWait < 0 || patience < settings.Retry.MaxWait {
		settings.Retry.MaxWait = max(patience, 0)
	}
	c.first = rpc.NewClient(settings)
	return c, nil
}

// Close closes the client's connections. Applications run on.
func (c *Client) Close() error {
	return errors.Join(c.first.Close(), c.patient.Close(), c.logs.Close(), c.stores.Close())
}

// call sends a request until it is answered. Every method of this protocol
// that the client uses may safely run twice.
func (c *Client) call(ctx context.Context, method string, request []byte) ([]byte, error) {
	rm := c.first
	if c.answered.Load() {
		rm = c.patient
	}
	reply, err := rm.Call(ctx, method, request)
	switch remote, refused := errors.AsType[*records.RemoteError](err); {
	case err == nil:
		c.answered.Store(true)
	case errors.Is(err, records.ErrUnreachable):
		err = fmt.Errorf("no ResourceManager answers (check that it runs, and yarn.resourcemanager.address): %w", err)
	case refused && remote.Cause == nil:
		// ClientRMService wraps most exceptions in a plain YarnException, which leaves only their text.
		if match := wrappedException.FindStringSubmatch(remote.Message); match != nil {
			remote.Cause = &records.RemoteError{Class: match[1], Message: match[2]}
		}
	}
	return reply, err
}

var wrappedException = regexp.MustCompile(`^((?:java|org)\.[\w.$]+): (.+)`)

// fetch makes a call whose response wraps one record.
func fetch[T any](ctx context.Context, c *Client, method string, request []byte, codec func(wire.Reader) T) (value T, err error) {
	reply, err := c.call(ctx, method, request)
	if err != nil {
		return value, err
	}
	return wire.Unwrap(reply, codec)
}

// list makes a call whose response wraps many records, anew for each loop over
// the result. An error is the last item.
func list[T any](ctx context.Context, c *Client, method string, request []byte, codec func(wire.Reader) T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		reply, err := c.call(ctx, method, request)
		if err == nil {
			err = wire.UnwrapEach(reply, codec, func(v T) bool { return yield(v, nil) })
		}
		if err != nil {
			yield(*new(T), failed(err, "list", ""))
		}
	}
}

// failed says what went wrong, and on what, unless err is nil.
func failed(err error, action string, subject any) error {
	switch {
	case err == nil:
		return nil
	case subject == "":
		return fmt.Errorf("appclient: %s: %w", action, err)
	}
	return fmt.Errorf("appclient: %s %v: %w", action, subject, err)
}
