package main

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/security"
)

// The rendezvous is one HTTP call: a wrapper posts its hello, and the AM answers
// with the clusterSpec. It runs over TLS, in which each end proves that it has the
// application's secret, so the secret itself never crosses the network.

const (
	secretAlias = "yarntf.rendezvous"
	maxMessage  = 1 << 20
	// patience bounds a handshake.
	patience = time.Minute
)

var errStranger = errors.New("the peer does not have the application's secret")

// mutualTLS derives one key from the secret, and accepts only a peer with that same key.
func mutualTLS(credentials *security.Credentials) (*tls.Config, error) {
	secret, _ := credentials.SecretKey(secretAlias)
	if secret.IsZero() {
		return nil, errors.New("the credentials hold no secret for the rendezvous")
	}
	seed := sha256.Sum256([]byte(secret.Reveal()))
	key := ed25519.NewKeyFromSeed(seed[:])
	public := key.Public().(ed25519.PublicKey)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, key)
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		Certificates:       []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth:         tls.RequireAnyClientCert,
		InsecureSkipVerify: true, // there is no authority; VerifyConnection takes its place
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errStranger
			}
			return nil
		},
	}, err
}

// isLoopback marks a node that only its own machine reaches. Servers on any other
// bind every interface, since on the node itself its name may mean loopback.
func isLoopback(host string) bool {
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// listen opens the rendezvous's port, and gives the address at which tasks reach it.
func listen(ctx context.Context, cfg amrm.Config) (_ net.Listener, address string, _ error) {
	bind := ":0"
	if isLoopback(cfg.Host) {
		bind = net.JoinHostPort(cfg.Host, "0")
	}
	l, err := cfg.Listen(ctx, "tcp", bind)
	if err != nil {
		return nil, "", err
	}
	if at, ok := l.Addr().(*net.TCPAddr); ok && at.IP.IsUnspecified() {
		return l, net.JoinHostPort(cfg.Host, strconv.Itoa(at.Port)), nil
	}
	return l, l.Addr().String(), nil
}

// serveRendezvous answers on l until the server is closed.
func serveRendezvous(l net.Listener, auth *tls.Config, r *roster, log *slog.Logger) io.Closer {
	server := &http.Server{
		ReadHeaderTimeout: patience,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			var h hello
			var spec clusterSpec
			err := json.UnmarshalRead(http.MaxBytesReader(w, req.Body, maxMessage), &h)
			if err == nil {
				spec, err = r.join(req.Context(), h)
			}
			if err != nil {
				http.Error(w, err.Error(), http.StatusConflict)
				return
			}
			_ = json.MarshalWrite(w, spec) // the wrapper asks again
		}),
	}
	go func() {
		if err := server.Serve(tls.NewListener(l, auth)); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the rendezvous has stopped", "error", err)
		}
	}()
	return server
}

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// join is the wrapper's end. It returns once every task has joined.
func join(ctx context.Context, dial dialFunc, address string, auth *tls.Config, h hello) (clusterSpec, error) {
	request, err := json.Marshal(h)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{DialContext: dial, TLSClientConfig: auth, TLSHandshakeTimeout: patience, DisableKeepAlives: true}
	spec, err := backoff.Retry(ctx, func() (spec clusterSpec, err error) {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+address, bytes.NewReader(request))
		if err != nil {
			return nil, backoff.Permanent(err)
		}
		reply, err := transport.RoundTrip(req)
		if errors.Is(err, errStranger) {
			return nil, backoff.Permanent(err)
		} else if err != nil {
			return nil, err
		}
		defer reply.Body.Close()
		body, err := io.ReadAll(io.LimitReader(reply.Body, maxMessage))
		if err != nil {
			return nil, err
		}
		if reply.StatusCode != http.StatusOK {
			return nil, backoff.Permanent(errors.New(strings.TrimSpace(string(body))))
		}
		err = json.Unmarshal(body, &spec)
		return spec, err
	}, backoff.WithMaxTries(12), backoff.WithMaxElapsedTime(0))
	if err != nil {
		return nil, fmt.Errorf("meet the other tasks through the AM at %s: %w", address, err)
	}
	return spec, nil
}
