package kerberos

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/spindle-yarn/spindle/internal/sasl"
)

// receiveSize is the largest token that the client says it takes, the most
// that three bytes hold. Hadoop's server ignores it.
const receiveSize = 1<<24 - 1

// GSSAPI begins the SASL mechanism of RFC 4752 with server, which the caller
// has checked. Of the levels that the server offers it takes the first wanted.
func (l *Login) GSSAPI(ctx context.Context, server Principal, wanted []sasl.Protection) (sasl.Mechanism, error) {
	h, err := l.initiate(ctx, server)
	if err != nil {
		return nil, err
	}
	return &mechanism{handshake: h, wanted: wanted}, nil
}

type mechanism struct {
	handshake *handshake
	wanted    []sasl.Protection
	steps     int
	session   *session
	layer     sasl.Layer
}

// Step sends the ticket, then answers the server's proof with nothing, then
// answers its offer with a choice.
func (m *mechanism) Step(challenge []byte) (response []byte, done bool, err error) {
	switch m.steps++; {
	case m.steps == 1:
		return m.handshake.token, false, nil
	case m.steps == 2:
		m.session, err = m.handshake.complete(challenge)
		return []byte{}, false, err
	case m.steps == 3 && m.session != nil:
		response, err = m.choose(challenge)
		return response, err == nil, err
	default:
		return nil, false, errors.New("the server sent a challenge after the Kerberos exchange had ended")
	}
}

// choose answers an offer: one byte of levels and three of the largest token.
func (m *mechanism) choose(token []byte) ([]byte, error) {
	offer, _, err := m.session.unwrap(token)
	if err != nil {
		return nil, err
	}
	if len(offer) != 4 {
		return nil, fmt.Errorf("the server's offer of protection has %d bytes, not 4", len(offer))
	}
	level, err := sasl.Choose(m.wanted, sasl.Protection(offer[0]))
	if err != nil {
		return nil, err
	}
	answer := uint32(level) << 24
	if level != sasl.Authentication {
		size := int(binary.BigEndian.Uint32(offer) & receiveSize)
		if size <= m.session.overhead() {
			return nil, fmt.Errorf("the server takes messages of only %d bytes", size)
		}
		m.layer = &layer{m.session, level == sasl.Privacy, size - m.session.overhead()}
		answer |= receiveSize
	}
	return m.session.wrap(nil, binary.BigEndian.AppendUint32(nil, answer), false)
}

func (m *mechanism) Layer() sasl.Layer { return m.layer }

type layer struct {
	session  *session
	seal     bool
	maxPlain int
}

func (l *layer) MaxPlain() int { return l.maxPlain }

func (l *layer) Wrap(dst, plain []byte) ([]byte, error) { return l.session.wrap(dst, plain, l.seal) }

func (l *layer) Unwrap(token []byte) ([]byte, error) {
	plain, sealed, err := l.session.unwrap(token)
	if err == nil && l.seal && !sealed {
		return nil, errors.New("the server sent a message in the clear under privacy")
	}
	return plain, err
}
