package kerberos

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/crypto/cryptobyte/asn1"
)

// A context token (RFC 4121, section 4.1) is
//
//	[APPLICATION 0] { mechanism's OID, two bytes of type, Kerberos message }
const (
	tagGSS       = asn1.Tag(0x60)
	oidKerberos  = "\x06\x09\x2a\x86\x48\x86\xf7\x12\x01\x02\x02" // 1.2.840.113554.1.2.2
	tokenRequest = "\x01\x00"
	tokenReply   = "\x02\x00"
	tokenError   = "\x03\x00"

	// Mutual authentication, replay and sequence detection, sealing, integrity.
	contextFlags = 2 | 4 | 8 | 16 | 32
)

// A handshake is a GSS context that awaits the server's proof.
type handshake struct {
	server     Principal
	token      []byte // for the server
	sessionKey key
	subkey     key
	sentAt     int64 // in microseconds; the server must echo it
	sequence   uint64
}

// initiate begins a context with server, asking for mutual authentication.
func (l *Login) initiate(ctx context.Context, server Principal) (*handshake, error) {
	t, err := l.serviceTicket(ctx, server)
	if err != nil {
		return nil, err
	}
	a, err := types.NewAuthenticator(l.principal.Realm, l.principal.wire())
	if err != nil {
		return nil, err
	}
	if err := a.GenerateSeqNumberAndSubKey(t.key.typeID, len(t.key.bytes())); err != nil {
		return nil, err
	}
	a.SeqNumber |= 1 // zero would be left out of the encoding

	// The "checksum" is the length of the channel bindings' hash, that hash
	// (none), and the flags.
	sum := make([]byte, 24)
	binary.LittleEndian.PutUint32(sum, 16)
	binary.LittleEndian.PutUint32(sum[20:], contextFlags)
	a.Cksum = types.Checksum{CksumType: chksumtype.GSSAPI, Checksum: sum}
	request, err := t.present(a, keyusage.AP_REQ_AUTHENTICATOR, flags.APOptionMutualRequired)
	if err != nil {
		return nil, err
	}
	return &handshake{
		server: server, token: der(tagGSS, []byte(oidKerberos+tokenRequest), request),
		sessionKey: t.key, subkey: keyOf(a.SubKey),
		sentAt: a.CTime.Unix()*1e6 + int64(a.Cusec), sequence: uint64(a.SeqNumber),
	}, nil
}

// verify checks that token comes from the holder of the server's key.
func (h *handshake) verify(token []byte) (messages.EncAPRepPart, error) {
	part, err := h.open(token)
	if err == nil && part.CTime.Unix()*1e6+int64(part.Cusec) != h.sentAt {
		err = errors.New("its proof answers another request")
	}
	if err != nil {
		return messages.EncAPRepPart{}, fmt.Errorf("the server did not prove that it is %s: %w", h.server, err)
	}
	return part, nil
}

func (h *handshake) open(token cryptobyte.String) (part messages.EncAPRepPart, err error) {
	var body cryptobyte.String
	if !token.ReadASN1(&body, tagGSS) {
		return part, errors.New("it sent no GSS token")
	}
	if message, ok := bytes.CutPrefix(body, []byte(oidKerberos+tokenError)); ok {
		if refused := new(refusal); refused.Unmarshal(message) == nil {
			return part, refused
		}
	}
	var reply messages.APRep
	if message, ok := bytes.CutPrefix(body, []byte(oidKerberos+tokenReply)); !ok || reply.Unmarshal(message) != nil {
		return part, errors.New("its token is not a Kerberos reply")
	}
	plain, err := h.sessionKey.decrypt(reply.EncPart, keyusage.AP_REP_ENCPART)
	if err != nil {
		return part, err
	}
	err = part.Unmarshal(plain)
	return part, err
}

// complete verifies the server's token and returns the established context.
func (h *handshake) complete(token []byte) (*session, error) {
	part, err := h.verify(token)
	if err != nil {
		return nil, err
	}
	k, acceptorKey := h.subkey, len(part.Subkey.KeyValue) > 0
	if acceptorKey {
		k = keyOf(part.Subkey)
	}
	// Some servers encode the unsigned number as a negative one.
	return newSession(k, acceptorKey, h.sequence, uint64(uint32(part.SequenceNumber)))
}

// der encodes one ASN.1 element.
func der(tag asn1.Tag, contents ...[]byte) []byte {
	var b cryptobyte.Builder
	b.AddASN1(tag, func(b *cryptobyte.Builder) { b.AddBytes(slices.Concat(contents...)) })
	return b.BytesOrPanic() // only for a tag above 30 or 4 GiB of contents
}
