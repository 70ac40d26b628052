package rpc

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/spindle-yarn/spindle/internal/sasl"
)

// ServerConfig is what a [Server] needs.
type ServerConfig struct {
	Protocol string
	Methods  map[string]Handler
	// Password gives the password of a token; if nil, tokens are not accepted. An
	// error that is no *records.RemoteError reaches the client as InvalidToken.
	Password func(identifier []byte) ([]byte, error)
	// Simple admits clients that only state a name.
	Simple bool
	// Protection lists the levels offered with tokens. Nil is authentication alone.
	Protection []sasl.Protection
	// MaxRequestBytes is Hadoop's default if zero.
	MaxRequestBytes int
}

// Handler answers a call, on a goroutine of its own. Its context ends with the
// connection. A *records.RemoteError reaches the client as that exception, and
// any other error but [ErrDrop] and [ErrDisconnect] as an IOException.
type Handler func(ctx context.Context, call *Incoming) ([]byte, error)

// A handler returns these before its work to lose a request, and after it to lose a reply.
var (
	// ErrDrop sends no reply.
	ErrDrop = errors.New("drop the call")
	// ErrDisconnect closes the connection in place of a reply.
	ErrDisconnect = errors.New("close the connection")
)

// Incoming is a call as its handler sees it. The handler may keep it.
type Incoming struct {
	Method string
	Body   []byte
	// Token is the identifier that the client proved, or nil under SIMPLE.
	Token []byte
	// User is the name stated under SIMPLE. RealUser is set if that user is being impersonated.
	User, RealUser string
	// Retry is how often the client says that it has sent this call before.
	Retry int
	// Protection is zero under SIMPLE.
	Protection sasl.Protection
}

// Server serves one protocol. It refuses all that Hadoop's does, and also
// requests that come unprotected or altered once protection is agreed.
type Server struct {
	cfg      ServerConfig
	listener net.Listener
	workers  sync.WaitGroup

	mu     sync.Mutex
	conns  map[*serverConn]struct{}
	closed bool
}

// Serve serves l in the background until Close.
func Serve(l net.Listener, cfg ServerConfig) *Server {
	cfg.MaxRequestBytes = messageLimit(cfg.MaxRequestBytes)
	s := &Server{cfg: cfg, listener: l, conns: map[*serverConn]struct{}{}}
	s.workers.Go(s.accept)
	return s
}

func (s *Server) accept() {
	for {
		socket, err := s.listener.Accept()
		s.mu.Lock()
		closed := s.closed
		if err == nil && !closed {
			s.start(newServerConn(s, socket))
		}
		s.mu.Unlock()
		switch {
		case err == nil && closed:
			_ = socket.Close()
		case closed || errors.Is(err, net.ErrClosed):
			return
		case err != nil: // Such as a passing lack of file descriptors.
			time.Sleep(firstDelay)
		}
	}
}

func (s *Server) start(c *serverConn) {
	s.conns[c] = struct{}{}
	s.workers.Go(func() {
		c.serve()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c)
	})
}

// Disconnect closes every connection, and goes on listening.
func (s *Server) Disconnect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		c.close()
	}
}

// Close stops listening, closes every connection and waits for the handlers,
// so no handler may call it. It may be repeated.
func (s *Server) Close() error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	err := s.listener.Close()
	s.Disconnect()
	s.workers.Wait()
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}
