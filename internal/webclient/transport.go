// Package webclient makes the HTTP connections to Hadoop's daemons: it trusts
// the cluster's certificates, and gives up on a daemon that stalls.
package webclient

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spindle-yarn/spindle/conf"
)

const (
	connectTimeout = 20 * time.Second
	// stallTimeout limits each wait on a daemon, not a whole transfer.
	stallTimeout = time.Minute
	// leastProgress is what a reply must gain in that time, so that a trickle is a stall too.
	leastProgress = 16 << 10
)

// YARNScheme returns the scheme of the web pages of YARN's daemons.
func YARNScheme(c *conf.Config) string {
	if strings.EqualFold(c.Trimmed("yarn.http.policy"), "HTTPS_ONLY") {
		return "https"
	}
	return "http"
}

// A RoundTripper sends requests straight to the daemons, through no proxy.
type RoundTripper struct {
	inner *http.Transport
}

// Transport returns a RoundTripper that connects through dial, or TCP if that is
// nil. The cluster's trust store is read at the first use of https.
func Transport(c *conf.Config, dial func(ctx context.Context, network, address string) (net.Conn, error)) *RoundTripper {
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	connect := func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, &DialError{err}
		}
		closed, markClosed := context.WithCancel(context.Background())
		return &timedWriter{conn, closed.Done(), markClosed}, nil
	}
	roots := sync.OnceValues(func() (*tls.Config, error) { return tlsConfig(c) })
	return &RoundTripper{&http.Transport{
		DialContext: connect,
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			config, err := roots()
			if err != nil {
				return nil, err
			}
			conn, err := connect(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return handshake(ctx, conn, config, address)
		},
		ResponseHeaderTimeout:  stallTimeout,
		IdleConnTimeout:        15 * time.Second,
		MaxIdleConns:           64,
		MaxIdleConnsPerHost:    8,
		MaxResponseHeaderBytes: 1 << 20,
		DisableCompression:     true,
	}}
}

func handshake(ctx context.Context, conn net.Conn, config *tls.Config, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	config = config.Clone()
	config.ServerName, _, _ = net.SplitHostPort(address) // net/http always gives a port
	secure := tls.Client(conn, config)
	err := secure.HandshakeContext(ctx)
	if err == nil {
		return secure, nil
	}
	_ = conn.Close()
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, fmt.Errorf("%s: %w (the cluster's CA is taken from %s in ssl-client.xml, or from the PEM file named by %s)", address, err, trustStoreKey, caFileKey)
	}
	return nil, fmt.Errorf("TLS with %s: %w", address, err)
}

// A DialError means that no connection was made, so that nothing was sent.
type DialError struct{ Err error }

func (e *DialError) Error() string { return e.Err.Error() }
func (e *DialError) Unwrap() error { return e.Err }

// Transient reports whether err means that a daemon was away or cut a call short.
func Transient(err error) bool {
	if _, ok := errors.AsType[*DialError](err); ok {
		return true
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op != "remote error" // a TLS alert is a refusal
	}
	timeout, ok := errors.AsType[net.Error](err)
	return ok && timeout.Timeout() ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.ErrClosedPipe)
}

// RoundTrip implements [http.RoundTripper]. Unlike an [http.Client], it follows
// no redirect and puts no URL, which may hold a token, into its errors.
func (t *RoundTripper) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	resp, err := t.inner.RoundTrip(req.WithContext(ctx))
	if err != nil {
		cancel(nil)
		return nil, err
	}
	resp.Body = &timedBody{ReadCloser: resp.Body, cancel: cancel}
	return resp, nil
}

// CloseIdleConnections closes the connections that no request is using.
func (t *RoundTripper) CloseIdleConnections() { t.inner.CloseIdleConnections() }

// A timedWriter fails a write that the daemon does not take.
type timedWriter struct {
	net.Conn
	closed     <-chan struct{}
	markClosed func()
}

func (c *timedWriter) Close() error {
	c.markClosed()
	return c.Conn.Close()
}

func (c *timedWriter) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	n, err := c.Conn.Write(p)
	if err != nil {
		// A DataNode that refuses an upload says why and hangs up. net/http reports
		// whichever it learns of first, so let the reason win over the broken pipe.
		select {
		case <-c.closed:
		case <-time.After(time.Second):
		}
	}
	return n, err
}

// A timedBody fails once its reader has waited too long for too little.
type timedBody struct {
	io.ReadCloser
	cancel context.CancelCauseFunc

	waited time.Duration // since leastProgress was last made
	gained int
}

func (b *timedBody) Read(p []byte) (int, error) {
	began := time.Now()
	timer := time.AfterFunc(stallTimeout-b.waited, func() {
		b.cancel(fmt.Errorf("the daemon sent less than %d bytes in %v: %w", leastProgress, stallTimeout, os.ErrDeadlineExceeded))
	})
	defer timer.Stop()
	n, err := b.ReadCloser.Read(p)
	if b.waited, b.gained = b.waited+time.Since(began), b.gained+n; b.gained >= leastProgress {
		b.waited, b.gained = 0, 0
	}
	return n, err
}

func (b *timedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
