package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime/debug"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

const (
	// maxHandlers is how many calls of one connection run at once. Further ones wait unread.
	maxHandlers = 4096
	// serverPatience bounds a client's handshake, and the sending of a last word to it.
	serverPatience = time.Minute
)

// Hadoop's exception classes.
const (
	classIO             = "java.io.IOException"
	classSASL           = "javax.security.sasl.SaslException"
	classAccess         = "org.apache.hadoop.security.AccessControlException"
	classInvalidToken   = "org.apache.hadoop.security.token.SecretManager$InvalidToken"
	classFatal          = "org.apache.hadoop.ipc.Server$FatalRpcServerException"
	classServer         = "org.apache.hadoop.ipc.RpcServerException"
	classIPC            = "org.apache.hadoop.ipc.IpcException"
	classVersion        = "org.apache.hadoop.ipc.RPC$VersionMismatch"
	classNoSuchMethod   = "org.apache.hadoop.ipc.RpcNoSuchMethodException"
	classNoSuchProtocol = "org.apache.hadoop.ipc.RpcNoSuchProtocolException"
)

// exception is what the server throws.
type exception struct {
	code        int32
	class, text string
}

func (e *exception) Error() string { return e.class + ": " + e.text }

func (e *exception) header(request requestHeader, status int32) replyHeader {
	return replyHeader{request, status, e.code, e.class, e.text}
}

// asException gives err the class of the remote error in it, or else the class given.
func asException(err error, code int32, class string) *exception {
	if e, ok := errors.AsType[*exception](err); ok {
		return e
	}
	if remote, ok := errors.AsType[*records.RemoteError](err); ok {
		return &exception{code, remote.Class, exceptionText(remote)}
	}
	return &exception{code, class, err.Error()}
}

type serverConn struct {
	server *Server
	socket net.Conn
	ctx    context.Context
	cancel context.CancelFunc

	in       frameReader
	last     requestHeader // of the frame being dealt with
	caller   Incoming      // what the handshake established
	handlers chan struct{}

	writeTurn chan struct{} // Unlike a mutex, it lets a synctest bubble's clock run.
	wrapper   *wrapper
}

func newServerConn(s *Server, socket net.Conn) *serverConn {
	c := &serverConn{
		server: s, socket: socket,
		in:        frameReader{src: socket, limit: maxHandshakeFrame},
		last:      requestHeader{id: idNone, retry: noRetryCount},
		handlers:  make(chan struct{}, maxHandlers),
		writeTurn: make(chan struct{}, 1),
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

func (c *serverConn) close() {
	_ = c.socket.Close()
	c.cancel()
}

func (c *serverConn) serve() {
	defer c.close()
	_ = c.socket.SetDeadline(time.Now().Add(serverPatience))
	err := c.handshake()
	_ = c.socket.SetDeadline(time.Time{})
	for err == nil {
		err = c.dispatch()
	}
	if !isNetwork(err) && !errors.Is(err, ErrTooLarge) { // Hadoop meets an oversized request with silence.
		_ = c.socket.SetWriteDeadline(time.Now().Add(serverPatience))
		c.reply(asException(err, codeBadHeader, classFatal).header(c.last, statusFatal), nil)
		c.linger()
	}
}

// linger reads on for a moment: TCP resets a connection that is closed with
// data unread, and the client could then miss the reason.
func (c *serverConn) linger() {
	if tcp, ok := c.socket.(*net.TCPConn); ok && tcp.CloseWrite() == nil {
		_ = tcp.SetReadDeadline(time.Now().Add(time.Second))
		_, _ = io.Copy(io.Discard, tcp)
	}
}

// next reads a frame's header into c.last, and returns the rest.
func (c *serverConn) next() (rest []byte, err error) {
	c.last = requestHeader{id: idNone, retry: noRetryCount}
	f, err := c.in.next()
	if err != nil {
		return nil, err
	}
	c.last, rest, err = cutRequestHeader(f.data)
	return rest, err
}

func (c *serverConn) dispatch() error {
	rest, err := c.next()
	request := c.last
	switch {
	case err != nil || request.id == idPing:
		return err
	case request.id < 0:
		return fmt.Errorf("the reserved call ID %d is out of place", request.id)
	}
	method, rest, err := cutMethodHeader(rest)
	if err == nil {
		rest, err = lastDelimited(rest)
	}
	if err != nil {
		return asException(err, codeBadRequest, classFatal)
	}
	call := c.caller
	call.Method, call.Body, call.Retry = method.method, rest, max(int(request.retry), 0)
	select {
	case c.handlers <- struct{}{}:
	case <-c.ctx.Done():
		return &networkError{net.ErrClosed}
	}
	c.server.workers.Go(func() {
		defer func() { <-c.handlers }()
		switch body, err := c.handle(method, &call); {
		case err == nil:
			c.reply(replyHeader{requestHeader: request}, body)
		case errors.Is(err, ErrDisconnect):
			c.close()
		case !errors.Is(err, ErrDrop):
			c.reply(asException(err, codeApplication, classIO).header(request, statusError), nil)
		}
	})
	return nil
}

func (c *serverConn) handle(h methodHeader, call *Incoming) (body []byte, err error) {
	cfg := &c.server.cfg
	handler := cfg.Methods[h.method]
	switch {
	case h.protocol != cfg.Protocol:
		return nil, &exception{codeNoSuchProtocol, classNoSuchProtocol, "Unknown protocol: " + h.protocol}
	case h.version != protocolVersion:
		return nil, &exception{codeProtocolVersion, classVersion, fmt.Sprintf("%s has version %d, not %d", h.protocol, protocolVersion, h.version)}
	case handler == nil:
		return nil, &exception{codeNoSuchMethod, classNoSuchMethod, "Unknown method " + h.method + " of " + h.protocol}
	}
	defer func() {
		if p := recover(); p != nil {
			err = &exception{codeServer, classServer, fmt.Sprintf("the handler panicked: %v\n%s", p, debug.Stack())}
		}
	}()
	return handler(c.ctx, call)
}

// reply closes the connection if it cannot send.
func (c *serverConn) reply(h replyHeader, body []byte) {
	b := takeBuffer(&writeBuffers)
	defer b.recycle(&writeBuffers)
	var space [64]byte
	if header := h.append(space[:0]); h.status == statusSuccess {
		b.data = appendFrame(b.data, header, body)
	} else {
		b.data = appendFrame(b.data, header)
	}
	c.writeTurn <- struct{}{}
	defer func() { <-c.writeTurn }()
	var err error
	if c.wrapper != nil {
		err = c.wrapper.wrap(b)
	}
	if err == nil {
		_, err = c.socket.Write(b.data)
	}
	if err != nil {
		c.close()
	}
}
