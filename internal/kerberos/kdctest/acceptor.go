package kdctest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/asnAppTag"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"
)

// An Acceptor is a service's side of one GSS context.
type Acceptor struct {
	// Client and Service are the ticket's principals.
	Client, Service string
	// Filler and Rotation shape the tokens that Wrap makes.
	Filler, Rotation int

	request        messages.APReq
	key            types.EncryptionKey
	keyFlag        byte
	sent, received uint64
}

// Accept checks a client's first token.
func (k *KDC) Accept(token []byte) (*Acceptor, error) {
	var first spnego.KRB5Token
	if err := first.Unmarshal(token); err != nil {
		return nil, err
	}
	request := first.APReq
	if code := k.check(&request); code != 0 {
		return nil, fmt.Errorf("error code %d", code)
	}
	return &Acceptor{
		Client:  request.Authenticator.CName.PrincipalNameString() + "@" + request.Authenticator.CRealm,
		Service: request.Ticket.SName.PrincipalNameString() + "@" + request.Ticket.Realm,
		request: request, key: request.Authenticator.SubKey, sent: 1<<32 - 2, received: uint64(request.Authenticator.SeqNumber),
	}, nil
}

// AcceptSPNEGO checks a client's SPNEGO token and returns the reply to it.
func (k *KDC) AcceptSPNEGO(token []byte) (*Acceptor, []byte, error) {
	var offer spnego.SPNEGOToken
	if err := offer.Unmarshal(token); err != nil {
		return nil, nil, err
	}
	a, err := k.Accept(offer.NegTokenInit.MechTokenBytes)
	if err != nil {
		return nil, nil, err
	}
	reply := spnego.NegTokenResp{SupportedMech: gssapi.OIDKRB5.OID(), ResponseToken: a.Proof()}
	return a, must(reply.Marshal()), nil
}

// UseSubkey makes the acceptor choose a key of its own. Call it before Proof.
func (a *Acceptor) UseSubkey(key types.EncryptionKey) { a.key, a.keyFlag = key, 4 }

// Proof returns the token of mutual authentication.
func (a *Acceptor) Proof() []byte {
	part := messages.EncAPRepPart{CTime: a.request.Authenticator.CTime, Cusec: a.request.Authenticator.Cusec, SequenceNumber: int64(a.sent)}
	if a.keyFlag != 0 {
		part.Subkey = a.key
	}
	plain := asn1tools.AddASNAppTag(must(asn1.Marshal(part)), asnAppTag.EncAPRepPart)
	sealed := must(crypto.GetEncryptedData(plain, a.request.Ticket.DecryptedEncPart.Key, keyusage.AP_REP_ENCPART, 0))
	reply := asn1tools.AddASNAppTag(must(asn1.Marshal(messages.APRep{PVNO: 5, MsgType: msgtype.KRB_AP_REP, EncPart: sealed})), asnAppTag.APREP)
	return asn1tools.AddASNAppTag(slices.Concat(must(asn1.Marshal(gssapi.OIDKRB5.OID())), []byte{2, 0}, reply), 0)
}

// Wrap makes a token for the client.
func (a *Acceptor) Wrap(data []byte, seal bool) []byte {
	cipher := must(crypto.GetEtype(a.key.KeyType))
	header := binary.BigEndian.AppendUint64([]byte{5, 4, 1 | a.keyFlag, 0xff, 0, 0, 0, 0}, a.sent)
	a.sent++
	var body []byte
	if seal {
		header[2] |= 2
		header[5] = byte(a.Filler)
		body = must(crypto.GetEncryptedData(slices.Concat(data, make([]byte, a.Filler), header), a.key, keyusage.GSSAPI_ACCEPTOR_SEAL, 0)).Cipher
	} else {
		sum := must(cipher.GetChecksumHash(a.key.KeyValue, slices.Concat(data, header), keyusage.GSSAPI_ACCEPTOR_SEAL))
		header[5], body = byte(len(sum)), slices.Concat(data, sum)
	}
	binary.BigEndian.PutUint16(header[6:], uint16(a.Rotation))
	cut := len(body) - a.Rotation%len(body)
	return slices.Concat(header, body[cut:], body[:cut])
}

// Unwrap opens a token from the client.
func (a *Acceptor) Unwrap(token []byte) (data []byte, sealed bool, err error) {
	if token[2]&^2 != a.keyFlag || binary.BigEndian.Uint64(token[8:]) != a.received {
		return nil, false, errors.New("wrong flags or sequence number")
	}
	a.received++
	if token[2]&2 == 0 {
		var signed gssapi.WrapToken
		if err := signed.Unmarshal(token, false); err != nil {
			return nil, false, err
		}
		_, err := signed.Verify(a.key, keyusage.GSSAPI_INITIATOR_SEAL)
		return signed.Payload, false, err
	}
	plain, err := crypto.DecryptMessage(token[16:], a.key, keyusage.GSSAPI_INITIATOR_SEAL)
	if err != nil {
		return nil, true, err
	}
	if end := len(plain) - 16; slices.Equal(plain[end:], token[:16]) {
		return plain[:end], true, nil
	}
	return nil, true, errors.New("the sealed header differs")
}
