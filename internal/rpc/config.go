package rpc

import (
	"cmp"
	"context"
	"net"
	"slices"
	"time"

	"github.com/spindle-yarn/spindle/internal/sasl"
)

// YARN's protocols.
const (
	ProtocolScheduler = "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB"
	ProtocolClient    = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB"
	ProtocolNode      = "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB"
)

const defaultMaxMessage = 128 << 20

// DialFunc opens a connection.
type DialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// DialTCP sets no keep-alives: they cost four system calls, and a connection is either in use or soon closed.
func DialTCP(ctx context.Context, network, address string) (net.Conn, error) {
	return (&net.Dialer{KeepAlive: -1}).DialContext(ctx, network, address)
}

// Config is what a [Client] needs. Zero durations and sizes are Hadoop's defaults.
type Config struct {
	Protocol string
	// Addresses are the host and port of each server, of which one is active at a time.
	Addresses []string
	// Dial is DialTCP if nil.
	Dial DialFunc
	Auth Authenticator

	// Protection lists the levels accepted, best liked first. Nil is authentication alone.
	Protection []sasl.Protection
	// Secure says that the cluster uses Kerberos. A server that asks for no proof is then
	// refused, as it is when the credentials hold Kerberos, unless FallbackToSimple is set.
	Secure, FallbackToSimple bool

	// ConnectTimeout bounds the dial and the handshake together.
	ConnectTimeout time.Duration
	// CallTimeout bounds one attempt, from the request's first byte to the reply's last.
	CallTimeout time.Duration
	// PingInterval is how long a connection with a call outstanding stays silent. Negative means for ever.
	PingInterval time.Duration
	// IdleTimeout is how long an unused connection is kept.
	IdleTimeout time.Duration

	MaxRequestBytes, MaxReplyBytes int

	Retry Retry
	// OnRetry, if set, hears of each failure that will be retried, on the caller's goroutine.
	OnRetry func(Attempt)
}

func (c Config) withDefaults() Config {
	c.Addresses = slices.Clone(c.Addresses)
	if c.Dial == nil {
		c.Dial = DialTCP
	}
	c.ConnectTimeout = cmp.Or(max(c.ConnectTimeout, 0), 20*time.Second)
	c.CallTimeout = cmp.Or(max(c.CallTimeout, 0), 2*time.Minute)
	c.PingInterval = cmp.Or(c.PingInterval, time.Minute)
	c.IdleTimeout = cmp.Or(max(c.IdleTimeout, 0), 10*time.Second)
	c.MaxRequestBytes = messageLimit(c.MaxRequestBytes)
	c.MaxReplyBytes = messageLimit(c.MaxReplyBytes)
	return c
}

func messageLimit(configured int) int {
	const most = 1<<31 - 1 - 2*wrapAllowance // Java's lengths are signed.
	return cmp.Or(min(max(configured, 0), most), defaultMaxMessage)
}
