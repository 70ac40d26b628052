package amrm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"time"

	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

// Config says which RM to reach, as whom, and what to tell it.
type Config struct {
	// Conf gives the RM's addresses, the retry policy and the rack mapping.
	// Nil means Hadoop's defaults.
	Conf *conf.Config
	// Credentials must hold the attempt's AMRM token. The client stores each
	// replacement that the RM sends.
	Credentials *security.Credentials
	// Attempt is the attempt that the token belongs to.
	Attempt records.AttemptID

	// Host and RPCPort tell the application's clients where the AM listens. Both are optional.
	Host    string
	RPCPort int
	// TrackingURL is the page that the RM's web interface links to. It is optional.
	TrackingURL string
	// Constraints apply to every ask that carries their tag and no other, besides its own constraint.
	Constraints []records.TagConstraint

	// Racks finds the racks of hosts. Nil means the script or table that Conf names.
	Racks conf.RackFunc
	// Dial opens connections. Nil means TCP.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Listen opens the AM's own ports, such as a status page's. The client opens
	// none, but a server that uses this one can run on yarntest's fake time.
	// Nil means TCP; in [Client.Config] it is never nil.
	Listen func(ctx context.Context, network, address string) (net.Listener, error)
	// Logger gets heartbeats at Debug and recoveries at Warn. Nil means silence.
	Logger *slog.Logger

	// HeartbeatInterval is the time between heartbeats when nothing is happening.
	// Zero means a second. A shorter one quickens the client's other paces in
	// proportion. It is cut to a third of the time after which the RM expires an AM.
	HeartbeatInterval time.Duration
	// MinHeartbeatInterval is the least time between heartbeats, however much
	// is happening. Zero means 5 ms, or HeartbeatInterval if that is less.
	MinHeartbeatInterval time.Duration

	// NoKeptContainers says that the application was submitted without keeping
	// containers across attempts, so that [ErrRegistrationLost] need not arise.
	NoKeptContainers bool
}

// ConfigFromEnv returns the Config of an AM that YARN started: Conf, Credentials,
// Attempt, and as Host the name of its node. The other fields are the caller's to set.
func ConfigFromEnv() (Config, error) {
	container, err := conf.ContainerFromEnv()
	if err != nil {
		return Config{}, fmt.Errorf("amrm: %w", err)
	}
	cfg := Config{Attempt: container.ID.Attempt, Host: container.Node.Host}
	if cfg.Conf, err = conf.FromEnv(); err != nil {
		return Config{}, fmt.Errorf("amrm: %w", err)
	}
	if cfg.Credentials, err = security.CredentialsFromEnv(); err != nil {
		return Config{}, fmt.Errorf("amrm: %w", err)
	}
	return cfg, nil
}

const (
	defaultInterval    = time.Second
	defaultMinInterval = 5 * time.Millisecond
)

// resolve checks cfg and fills in its defaults. The RM expires a silent AM after expiry.
func (cfg Config) resolve(expiry time.Duration) (Config, error) {
	if _, ok := cfg.Credentials.Token(records.AMRMTokenKind, ""); !ok {
		return cfg, errors.New("the credentials hold no AMRM token")
	}
	switch {
	case cfg.Attempt.Number <= 0:
		return cfg, errors.New("Config.Attempt is not set")
	case cfg.RPCPort < -1 || cfg.RPCPort > math.MaxUint16:
		return cfg, fmt.Errorf("Config.RPCPort %d is not a port", cfg.RPCPort)
	case expiry <= 0:
		return cfg, fmt.Errorf("%s must be positive", amExpiryKey)
	case cfg.HeartbeatInterval < 0 || cfg.MinHeartbeatInterval < 0:
		return cfg, errors.New("a heartbeat interval is negative")
	}
	tags := map[string]bool{}
	for _, c := range cfg.Constraints {
		if c.Tag == "" || tags[c.Tag] || c.Constraint.IsZero() {
			return cfg, fmt.Errorf("Config.Constraints: tag %q is empty, is repeated, or has no constraint", c.Tag)
		}
		if err := c.Constraint.Validate(); err != nil {
			return cfg, fmt.Errorf("Config.Constraints: tag %q: %w", c.Tag, err)
		}
		tags[c.Tag] = true
	}
	cfg.HeartbeatInterval = beforeExpiry(cmp.Or(cfg.HeartbeatInterval, max(defaultInterval, cfg.MinHeartbeatInterval)), expiry)
	cfg.MinHeartbeatInterval = min(cmp.Or(cfg.MinHeartbeatInterval, defaultMinInterval), cfg.HeartbeatInterval)
	if cfg.Listen == nil {
		cfg.Listen = new(net.ListenConfig).Listen
	}
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	return cfg, nil
}

// beforeExpiry cuts interval so that the AM survives two lost heartbeats.
func beforeExpiry(interval, expiry time.Duration) time.Duration { return min(interval, expiry/3) }
