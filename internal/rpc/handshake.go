package rpc

import (
	"context"
	"errors"
	"fmt"

	"github.com/spindle-yarn/spindle/internal/sasl"
)

// maxRounds is more than any mechanism needs: GSSAPI takes three.
const maxRounds = 8

func refusal(err error) error { return fmt.Errorf("%w: %w", ErrAuthentication, err) }

func saslRequestHeader() []byte { return requestHeader{id: idSASL, retry: noRetryCount}.append(nil) }

// handshake authenticates a new connection. It negotiates even where Java would
// go straight to SIMPLE: only an answer shows that the server is alive.
// What the server does not answer is left in c.greeting, to go with the first call.
func (c *clientConn) handshake(ctx context.Context, creds *Credentials) error {
	m, err := c.exchange([]byte{'h', 'r', 'p', 'c', version, 0, authSASL}, saslMessage{state: saslNegotiate})
	if err != nil {
		return err
	}
	switch m.state {
	case saslNegotiate:
	case saslSuccess: // How a server with no other method offers SIMPLE.
		m.offers = []offer{{method: methodSimple}}
	default:
		return refusal(errors.New("the server did not open with its offers"))
	}
	chosen, err := creds.choose(m.offers, c.cfg)
	switch {
	case err != nil:
		return refusal(err)
	case chosen.method != methodSimple:
		if err := c.prove(ctx, creds, chosen); err != nil {
			return err
		}
	case m.state == saslNegotiate:
		c.greeting = appendFrame(nil, saslRequestHeader(), saslMessage{saslInitiate, nil, []offer{chosen}}.append(nil))
	}
	c.greeting = appendFrame(c.greeting,
		requestHeader{idContext, noRetryCount, c.clientID}.append(nil),
		creds.context(chosen.method, c.cfg.Protocol).append(nil))
	c.in.limit = c.cfg.MaxReplyBytes
	return nil
}

// prove runs the chosen mechanism and installs its layer.
func (c *clientConn) prove(ctx context.Context, creds *Credentials, chosen offer) (err error) {
	server := sasl.Server{
		Address: c.address, Remote: c.socket.RemoteAddr(),
		Protocol: string(chosen.protocol), ServerID: string(chosen.serverID), Protection: c.cfg.Protection,
	}
	var mechanism sasl.Mechanism
	if chosen.method == methodToken {
		mechanism = sasl.NewDigestClient(creds.Token.Identifier, creds.Token.Password, server)
	} else if mechanism, err = creds.Kerberos.Start(ctx, server); err != nil {
		return refusal(err)
	}
	in := saslMessage{state: saslChallenge, token: chosen.challenge}
	chosen.challenge = nil
	out := saslMessage{state: saslInitiate, offers: []offer{chosen}}
	done := false
	for round := 0; in.state == saslChallenge && !done && round < maxRounds; round++ {
		var response []byte
		if response, done, err = mechanism.Step(in.token); err != nil {
			return refusal(err)
		}
		out.token = append([]byte{}, response...) // Present even if empty.
		if in, err = c.exchange(nil, out); err != nil {
			return err
		}
		out = saslMessage{state: saslResponse}
	}
	if in.state == saslSuccess && !done && len(in.token) > 0 { // DIGEST-MD5's rspauth comes this way.
		if _, done, err = mechanism.Step(in.token); err != nil {
			return refusal(err)
		}
	}
	if in.state != saslSuccess || !done {
		return refusal(errors.New("the server ended the exchange without proving who it is"))
	}
	if layer := mechanism.Layer(); layer != nil {
		c.wrapper, c.in.unwrap = &wrapper{layer, saslRequestHeader()}, c.unwrap
	}
	return nil
}

// exchange sends prefix and a SASL message, and reads the answer.
func (c *clientConn) exchange(prefix []byte, m saslMessage) (saslMessage, error) {
	if _, err := c.socket.Write(appendFrame(prefix, saslRequestHeader(), m.append(nil))); err != nil {
		return saslMessage{}, &networkError{err}
	}
	f, err := c.in.next()
	if err != nil {
		return saslMessage{}, err
	}
	h, rest, err := cutReplyHeader(f.data)
	switch {
	case err != nil:
		return saslMessage{}, err
	case h.status != statusSuccess:
		return saslMessage{}, remoteError(h.class, h.text)
	case h.id != idSASL:
		return saslMessage{}, errMalformed
	}
	return parseSASL(rest)
}

func (c *clientConn) unwrap(frame []byte) ([]byte, error) {
	h, rest, err := cutReplyHeader(frame)
	if err != nil {
		return nil, err
	}
	plain, err := c.wrapper.unwrap(h.id, rest)
	if err != nil {
		return nil, refusal(err)
	}
	return plain, nil
}
