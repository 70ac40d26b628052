package rpc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spindle-yarn/spindle/internal/sasl"
)

func saslReplyHeader() replyHeader {
	return replyHeader{id: idSASL, retry: noRetryCount}
}

// handshake reads the preamble, authenticates the client and takes its context.
func (c *serverConn) handshake() error {
	var preamble [7]byte
	if _, err := io.ReadFull(c.socket, preamble[:]); err != nil {
		return &networkError{err}
	}
	switch auth := preamble[6]; {
	case string(preamble[:4]) != preambleMagic || preamble[4] != version:
		return &exception{codeIPCVersion, classVersion, fmt.Sprintf("the client does not speak version %d of Hadoop RPC", version)}
	case auth == authSASL:
		if err := c.negotiate(); err != nil {
			return err
		}
	case auth != authNone:
		return &exception{codeUnauthorized, classIPC, fmt.Sprintf("unknown authentication protocol %d", auth)}
	case !c.server.cfg.Simple:
		return notEnabled(methodSimple)
	}
	c.in.limit = c.server.cfg.MaxRequestBytes
	rest, err := c.next()
	if err != nil {
		return err
	}
	if c.last.id != idContext {
		return errors.New("the connection context must come before any call")
	}
	context, err := parseConnectionContext(rest)
	switch {
	case err != nil:
		return err
	case c.caller.Token != nil && context.user+context.realUser != "":
		return &exception{codeUnauthorized, classAccess, "a client with a token may not claim a user name"}
	case c.caller.Token == nil && context.user == "":
		return &exception{codeUnauthorized, classAccess, "the client gave no user name"}
	}
	c.caller.User, c.caller.RealUser = context.user, context.realUser
	return nil
}

func notEnabled(method string) error {
	return &exception{codeUnauthorized, classAccess, method + " authentication is not enabled"}
}

func (c *serverConn) negotiate() error {
	cfg := &c.server.cfg
	if _, err := c.expect(saslNegotiate); err != nil {
		return err
	}
	if cfg.Password == nil && cfg.Simple {
		c.reply(saslReplyHeader(), saslMessage{state: saslSuccess}.append(nil))
		return nil
	}
	var offers []offer
	digest := sasl.NewDigestServer(cfg.Protection)
	if cfg.Password != nil {
		offers = append(offers, offer{methodToken, sasl.Digest, []byte{}, []byte(sasl.DigestRealm), digest.Challenge()})
	}
	if cfg.Simple {
		offers = append(offers, offer{method: methodSimple})
	}
	c.reply(saslReplyHeader(), saslMessage{state: saslNegotiate, offers: offers}.append(nil))

	m, err := c.expect(saslInitiate)
	if err != nil {
		return err
	}
	if len(m.offers) != 1 {
		return &exception{codeUnauthorized, classSASL, "the client must choose exactly one method"}
	}
	chosen := m.offers[0]
	if !slices.ContainsFunc(offers, func(o offer) bool {
		o.challenge = nil
		return bytes.Equal(o.append(nil), chosen.append(nil))
	}) {
		return notEnabled(chosen.method)
	}
	if chosen.method == methodSimple {
		return nil
	}
	return c.verify(digest, m.token)
}

func (c *serverConn) verify(digest *sasl.DigestServer, response []byte) error {
	session, err := digest.Verify(response, func(identifier []byte) ([]byte, error) {
		password, err := c.server.cfg.Password(identifier)
		if err != nil {
			return nil, asException(err, codeUnauthorized, classInvalidToken)
		}
		return password, nil
	})
	if err != nil {
		return asException(err, codeUnauthorized, classSASL)
	}
	c.caller.Token, c.caller.Protection = session.Identifier, session.Protection
	c.reply(saslReplyHeader(), saslMessage{state: saslSuccess, token: session.Reply}.append(nil))
	if session.Layer != nil {
		c.wrapper, c.in.unwrap = &wrapper{session.Layer, saslReplyHeader().append(nil)}, c.unwrap
	}
	return nil
}

func (c *serverConn) expect(state int32) (saslMessage, error) {
	rest, err := c.next()
	if err != nil {
		return saslMessage{}, err
	}
	if c.last.id != idSASL {
		return saslMessage{}, errors.New("a call came during the SASL exchange")
	}
	m, err := parseSASL(rest)
	if err == nil && m.state != state {
		err = &exception{codeUnauthorized, classSASL, "the SASL exchange is out of order"}
	}
	return m, err
}

func (c *serverConn) unwrap(frame []byte) ([]byte, error) {
	h, rest, err := cutRequestHeader(frame)
	if err != nil {
		return nil, err
	}
	plain, err := c.wrapper.unwrap(h.id, rest)
	if err != nil {
		return nil, asException(err, codeBadHeader, classSASL)
	}
	return plain, nil
}
