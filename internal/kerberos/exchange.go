package kerberos

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana"
	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/iana/patype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// wantedLifetime is what tickets are asked for; the KDC cuts it to its policy.
const wantedLifetime = 24 * time.Hour

// A ticket is what a KDC grants.
type ticket struct {
	wire   messages.Ticket
	server Principal
	key    key
	end    time.Time
	// stale is when to get another: three quarters through this one's life.
	stale time.Time
}

func newRequest(msgType int, server Principal, keyTypes []int32) messages.KDCReqFields {
	var nonce [4]byte
	_, _ = rand.Read(nonce[:]) // never fails
	return messages.KDCReqFields{PVNO: iana.PVNO, MsgType: msgType, ReqBody: messages.KDCReqBody{
		KDCOptions: types.NewKrbFlags(),
		Realm:      server.Realm,
		SName:      server.wire(),
		Till:       time.Now().UTC().Add(wantedLifetime),
		Nonce:      int(binary.BigEndian.Uint32(nonce[:]) >> 1),
		EType:      keyTypes,
	}}
}

// openReply decrypts a KDC's reply and checks that it answers request.
func openReply(request messages.KDCReqFields, reply messages.KDCRepFields, k key, usage uint32) (ticket, error) {
	plain, err := k.decrypt(reply.EncPart, usage)
	if err != nil {
		return ticket{}, err
	}
	var part messages.EncKDCRepPart
	if err := part.Unmarshal(plain); err != nil {
		return ticket{}, fmt.Errorf("malformed reply from the KDC: %w", err)
	}
	if part.Nonce != request.ReqBody.Nonce || part.SRealm != request.ReqBody.Realm {
		return ticket{}, errors.New("the KDC's reply answers another request")
	}
	now := time.Now()
	return ticket{
		wire: reply.Ticket, server: principalOf(part.SName, part.SRealm), key: keyOf(part.Key),
		end: part.EndTime, stale: now.Add(part.EndTime.Sub(now) / 4 * 3),
	}, nil
}

// logIn gets a ticket-granting ticket with the keytab (RFC 4120, section 3.1).
func (l *Login) logIn(ctx context.Context) (ticket, error) {
	table, err := l.keytab.only(l.principal)
	if err != nil {
		return ticket{}, err
	}
	var keys []key
	var keyTypes []int32
	for _, entry := range table.Entries {
		k := keyOf(entry.Key)
		if _, err := k.cipher(); err == nil {
			keys = append(keys, k)
			if !slices.Contains(keyTypes, k.typeID) {
				keyTypes = append(keyTypes, k.typeID)
			}
		}
	}
	if len(keys) == 0 {
		return ticket{}, errors.New("the keytab has no key of a supported type: export it again with AES keys")
	}
	weakness := func(id int32) int { return int(uint8(slices.Index(aesTypes, id))) } // not AES: 255
	slices.SortStableFunc(keyTypes, func(a, b int32) int { return weakness(a) - weakness(b) })

	server := ticketGranting(l.principal.Realm, l.principal.Realm)
	request := messages.ASReq{KDCReqFields: newRequest(msgtype.KRB_AS_REQ, server, keyTypes)}
	request.ReqBody.CName = l.principal.wire()
	answer, err := l.ask(ctx, server.Realm, &request)
	if refusedWith(err, errorcode.KDC_ERR_ETYPE_NOSUPP) != nil {
		// The list also bounds the session key, which need not be of the keytab's
		// types. Offered at first, the others might be chosen for the reply.
		request.ReqBody.EType = slices.Concat(keyTypes, aesTypes)
		answer, err = l.ask(ctx, server.Realm, &request)
	}
	if r := refusedWith(err, errorcode.KDC_ERR_PREAUTH_REQUIRED); r != nil {
		if request.PAData, err = preauthenticate(keys, r); err == nil {
			answer, err = l.ask(ctx, server.Realm, &request)
		}
	}
	if err != nil {
		return ticket{}, err
	}
	var reply messages.ASRep
	if err := reply.Unmarshal(answer); err != nil {
		return ticket{}, fmt.Errorf("malformed reply from the KDC: %w", err)
	}
	// Version numbers in keytabs made by hand are often wrong, so try each key.
	for _, k := range keys {
		if t, err := openReply(request.KDCReqFields, reply.KDCRepFields, k, keyusage.AS_REP_ENCPART); !errors.Is(err, errWrongKey) {
			return t, err
		}
	}
	return ticket{}, errors.New(wrongKeytab)
}

// preauthenticate encrypts the time with the newest key of a type that the KDC
// names. Only one key is tried, since failures lock accounts.
func preauthenticate(keys []key, demand *refusal) (types.PADataSequence, error) {
	var methods types.PADataSequence
	if err := methods.Unmarshal(demand.EData); err != nil {
		return nil, fmt.Errorf("malformed reply from the KDC: %w", err)
	}
	var accepted types.ETypeInfo2
	for _, method := range methods {
		if method.PADataType == patype.PA_ETYPE_INFO2 {
			if err := accepted.Unmarshal(method.PADataValue); err != nil {
				return nil, fmt.Errorf("malformed reply from the KDC: %w", err)
			}
		}
	}
	for _, info := range accepted {
		i := slices.IndexFunc(keys, func(k key) bool { return k.typeID == info.EType })
		if i < 0 {
			continue
		}
		now, err := types.GetPAEncTSEncAsnMarshalled()
		if err != nil {
			return nil, err
		}
		sealed, err := keys[i].encrypt(now, keyusage.AS_REQ_PA_ENC_TIMESTAMP)
		if err != nil {
			return nil, err
		}
		proof, err := sealed.Marshal()
		return types.PADataSequence{{PADataType: patype.PA_ENC_TIMESTAMP, PADataValue: proof}}, err
	}
	return nil, errors.New("the keytab has no key of a type that the KDC holds: export it again")
}

// grant trades a ticket-granting ticket for a ticket to server (RFC 4120,
// section 3.3). With referrals the KDC may answer with a way to another realm.
func (l *Login) grant(ctx context.Context, granting ticket, server Principal, referrals bool) (ticket, error) {
	keyTypes, err := l.config.sessionTypes()
	if err != nil {
		return ticket{}, err
	}
	request := messages.TGSReq{KDCReqFields: newRequest(msgtype.KRB_TGS_REQ, server, keyTypes)}
	if referrals {
		types.SetFlag(&request.ReqBody.KDCOptions, flags.Canonicalize)
	}
	body, err := request.ReqBody.Marshal()
	if err != nil {
		return ticket{}, err
	}
	cipher, err := granting.key.cipher()
	if err != nil {
		return ticket{}, err
	}
	sum, err := cipher.GetChecksumHash(granting.key.bytes(), body, keyusage.TGS_REQ_PA_TGS_REQ_AP_REQ_AUTHENTICATOR_CHKSUM)
	if err != nil {
		return ticket{}, err
	}
	authenticator, err := types.NewAuthenticator(l.principal.Realm, l.principal.wire())
	if err != nil {
		return ticket{}, err
	}
	authenticator.Cksum = types.Checksum{CksumType: cipher.GetHashID(), Checksum: sum}
	proof, err := granting.present(authenticator, keyusage.TGS_REQ_PA_TGS_REQ_AP_REQ_AUTHENTICATOR)
	if err != nil {
		return ticket{}, err
	}
	request.PAData = types.PADataSequence{{PADataType: patype.PA_TGS_REQ, PADataValue: proof}}
	answer, err := l.ask(ctx, server.Realm, &request)
	if err != nil {
		return ticket{}, err
	}
	var reply messages.TGSRep
	if err := reply.Unmarshal(answer); err != nil {
		return ticket{}, fmt.Errorf("malformed reply from the KDC: %w", err)
	}
	return openReply(request.KDCReqFields, reply.KDCRepFields, granting.key, keyusage.TGS_REP_ENCPART_SESSION_KEY)
}

func (l *Login) ask(ctx context.Context, realm string, request interface{ Marshal() ([]byte, error) }) ([]byte, error) {
	encoded, err := request.Marshal()
	if err != nil {
		return nil, err
	}
	return l.send(ctx, realm, encoded)
}

// present encodes the AP-REQ that shows t to its server.
func (t ticket) present(authenticator types.Authenticator, usage uint32, options ...int) ([]byte, error) {
	plain, err := authenticator.Marshal()
	if err != nil {
		return nil, err
	}
	request := messages.APReq{PVNO: iana.PVNO, MsgType: msgtype.KRB_AP_REQ, APOptions: types.NewKrbFlags(), Ticket: t.wire}
	types.SetFlags(&request.APOptions, options)
	if request.EncryptedAuthenticator, err = t.key.encrypt(plain, usage); err != nil {
		return nil, err
	}
	return request.Marshal()
}
