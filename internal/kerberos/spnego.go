package kerberos

import (
	"context"
	"fmt"

	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

const oidSPNEGO = "\x06\x06\x2b\x06\x01\x05\x05\x02" // 1.3.6.1.5.5.2

func field(n uint8) asn1.Tag { return asn1.Tag(n).ContextSpecific().Constructed() }

// SPNEGO returns a token (RFC 4178) that offers server Kerberos alone, and a
// function that checks the token with which the server proves itself.
func (l *Login) SPNEGO(ctx context.Context, server Principal) (token []byte, verify func(reply []byte) error, err error) {
	h, err := l.initiate(ctx, server)
	if err != nil {
		return nil, nil, err
	}
	token = der(tagGSS, []byte(oidSPNEGO), der(field(0), der(asn1.SEQUENCE,
		der(field(0), der(asn1.SEQUENCE, []byte(oidKerberos))),
		der(field(2), der(asn1.OCTET_STRING, h.token)))))
	return token, h.verifySPNEGO, nil
}

// verifySPNEGO reads [1] SEQUENCE { [0] state, [1] mechanism, [2] token }.
func (h *handshake) verifySPNEGO(reply []byte) error {
	s := cryptobyte.String(reply)
	if !s.ReadASN1(&s, field(1)) || !s.ReadASN1(&s, asn1.SEQUENCE) ||
		!s.SkipOptionalASN1(field(0)) || !s.SkipOptionalASN1(field(1)) ||
		!s.ReadASN1(&s, field(2)) || !s.ReadASN1(&s, asn1.OCTET_STRING) {
		return fmt.Errorf("the server did not prove that it is %s: its reply holds no Kerberos token", h.server)
	}
	_, err := h.verify(s)
	return err
}
