// Package kdctest is a small KDC and the server's side of GSS, for tests that
// need only Go. It shares no code with package kerberos.
package kdctest

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/iana/patype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
	"github.com/stretchr/testify/require"
)

// Realm is the default realm. The KDC also serves "MIDDLE" and "FAR".
const Realm = "TEST"

const keyType = etypeID.AES256_CTS_HMAC_SHA1_96

// A KDC knows the principals that were added to it and demands preauthentication.
type KDC struct {
	// Krb5Conf is the path of a configuration that names this KDC.
	Krb5Conf string
	// Lifetime is that of new tickets.
	Lifetime time.Duration
	// Routes maps a service that a realm lacks to the one it grants instead.
	Routes map[string]string

	t    testing.TB
	mu   sync.Mutex
	keys *keytab.Keytab
	asks map[string]int
}

// New returns a KDC that is reached through Dial alone, as synctest needs.
func New(t testing.TB, principals ...string) *KDC {
	k := &KDC{Lifetime: time.Hour, Routes: map[string]string{}, t: t, keys: keytab.New(), asks: map[string]int{}}
	for _, p := range append(principals, "krbtgt/"+Realm) {
		k.add(k.keys, p, "right")
	}
	k.configure("127.0.0.1:1")
	return k
}

// Listen makes the KDC serve on loopback until the test ends.
func (k *KDC) Listen() *KDC {
	listener, err := new(net.ListenConfig).Listen(k.t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(k.t, err)
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			k.serve(conn)
		}
	})
	k.t.Cleanup(func() { _ = listener.Close(); serving.Wait() })
	k.configure(listener.Addr().String())
	return k
}

// Dial connects to the KDC in memory.
func (k *KDC) Dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	go k.serve(server)
	return client, nil
}

func (k *KDC) configure(address string) {
	text := []byte("[libdefaults]\ndefault_realm = " + Realm + "\ndns_lookup_kdc = false\n[realms]\n")
	for _, realm := range []string{Realm, "MIDDLE", "FAR"} {
		text = fmt.Appendf(text, "%s = {\nkdc = %s\n}\n", realm, address)
	}
	k.Krb5Conf = k.write("krb5.conf", text)
}

func (k *KDC) write(name string, data []byte) string {
	path := filepath.Join(k.t.TempDir(), name)
	require.NoError(k.t, os.WriteFile(path, data, 0o600))
	return path
}

func split(principal string) (types.PrincipalName, string) {
	if !strings.Contains(principal, "@") {
		principal += "@" + Realm
	}
	return types.ParseSPNString(principal)
}

func (k *KDC) add(table *keytab.Keytab, principal, password string) {
	name, realm := split(principal)
	require.NoError(k.t, table.AddEntry(name.PrincipalNameString(), realm, password, time.Now(), 1, keyType))
}

// Keytab writes a keytab of the principals and returns its path.
func (k *KDC) Keytab(principals ...string) string { return k.keytab("right", principals) }

// WrongKeytab writes a keytab with a key that is not the KDC's.
func (k *KDC) WrongKeytab(principal string) string { return k.keytab("wrong", []string{principal}) }

func (k *KDC) keytab(password string, principals []string) string {
	table := keytab.New()
	for _, p := range principals {
		k.add(table, p, password)
	}
	data, err := table.Marshal()
	require.NoError(k.t, err)
	return k.write("keytab", data)
}

// Key returns a principal's long-term key.
func (k *KDC) Key(principal string) []byte {
	name, realm := split(principal)
	key, _, err := k.keys.GetEncryptionKey(name, realm, 0, keyType)
	require.NoError(k.t, err)
	return key.KeyValue
}

// Granted returns how many tickets to a service, named with its realm, were granted.
func (k *KDC) Granted(service string) int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.asks[service]
}

// Kinit writes a ticket cache for user to path.
func (k *KDC) Kinit(path, user string) {
	name, realm := split(user)
	server, _ := split("krbtgt/" + realm)
	now := time.Now().UTC()
	ticket, key, err := messages.NewTicket(name, realm, server, realm, types.NewKrbFlags(), k.keys, keyType, 1, now, now, now.Add(k.Lifetime), now)
	require.NoError(k.t, err)
	b := []byte{5, 4, 0, 0}
	number := func(n int64) { b = binary.BigEndian.AppendUint32(b, uint32(n)) }
	data := func(d []byte) { number(int64(len(d))); b = append(b, d...) }
	for _, p := range []types.PrincipalName{name, name, server} {
		number(1)
		number(int64(len(p.NameString)))
		for _, s := range append([]string{realm}, p.NameString...) {
			data([]byte(s))
		}
	}
	b = append(b, 0, byte(keyType))
	data(key.KeyValue)
	for _, t := range []time.Time{now, now, now.Add(k.Lifetime), now} {
		number(t.Unix())
	}
	b = append(b, make([]byte, 13)...)
	data(must(ticket.Marshal()))
	data(nil)
	require.NoError(k.t, os.WriteFile(path, b, 0o600))
}

// must is for encoding values that this package made itself.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (k *KDC) serve(conn net.Conn) {
	defer conn.Close()
	var size uint32
	if binary.Read(conn, binary.BigEndian, &size) != nil {
		return
	}
	request := make([]byte, size)
	if _, err := io.ReadFull(conn, request); err != nil {
		return
	}
	reply := k.answer(request)
	_, _ = conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(reply))), reply...))
}

func refuse(code int32, data []byte) []byte {
	name, realm := split("krbtgt/" + Realm)
	e := messages.NewKRBError(name, realm, code, "")
	e.EData = data
	return must(e.Marshal())
}

func (k *KDC) answer(request []byte) []byte {
	k.mu.Lock()
	defer k.mu.Unlock()
	var login messages.ASReq
	if login.Unmarshal(request) == nil {
		return k.logIn(login)
	}
	var grant messages.TGSReq
	var proof messages.APReq
	if grant.Unmarshal(request) != nil || len(grant.PAData) == 0 || proof.Unmarshal(grant.PAData[0].PADataValue) != nil {
		return refuse(errorcode.KRB_ERR_GENERIC, nil)
	}
	if code := k.check(&proof); code != 0 {
		return refuse(code, nil)
	}
	held := proof.Ticket.DecryptedEncPart
	if proof.Ticket.SName.PrincipalNameString() != "krbtgt/"+grant.ReqBody.Realm {
		return refuse(errorcode.KRB_AP_ERR_NOT_US, nil)
	}
	reply, ok := k.issue(grant.ReqBody, held.CName, held.CRealm, held.Key, keyusage.TGS_REP_ENCPART_SESSION_KEY)
	if !ok {
		return refuse(errorcode.KDC_ERR_S_PRINCIPAL_UNKNOWN, nil)
	}
	reply.MsgType = msgtype.KRB_TGS_REP
	return must((&messages.TGSRep{KDCRepFields: reply}).Marshal())
}

// check opens a ticket and its authenticator, and returns an error code or 0.
func (k *KDC) check(proof *messages.APReq) int32 {
	if proof.Ticket.DecryptEncPart(k.keys, nil) != nil || proof.DecryptAuthenticator(proof.Ticket.DecryptedEncPart.Key) != nil {
		return errorcode.KRB_AP_ERR_BAD_INTEGRITY
	}
	switch held := proof.Ticket.DecryptedEncPart; {
	case held.CRealm != proof.Authenticator.CRealm || !held.CName.Equal(proof.Authenticator.CName):
		return errorcode.KRB_AP_ERR_BADMATCH
	case time.Now().After(held.EndTime):
		return errorcode.KRB_AP_ERR_TKT_EXPIRED
	}
	return 0
}

func (k *KDC) logIn(request messages.ASReq) []byte {
	body := request.ReqBody
	key, _, err := k.keys.GetEncryptionKey(body.CName, body.Realm, 0, keyType)
	if err != nil {
		return refuse(errorcode.KDC_ERR_C_PRINCIPAL_UNKNOWN, nil)
	}
	var stamp types.EncryptedData
	if len(request.PAData) == 0 || stamp.Unmarshal(request.PAData[0].PADataValue) != nil {
		info := types.PAData{PADataType: patype.PA_ETYPE_INFO2, PADataValue: must(asn1.Marshal(types.ETypeInfo2{{EType: keyType}}))}
		return refuse(errorcode.KDC_ERR_PREAUTH_REQUIRED, must(asn1.Marshal(types.PADataSequence{info})))
	}
	if _, err := crypto.DecryptEncPart(stamp, key, keyusage.AS_REQ_PA_ENC_TIMESTAMP); err != nil {
		return refuse(errorcode.KDC_ERR_PREAUTH_FAILED, nil)
	}
	reply, _ := k.issue(body, body.CName, body.Realm, key, keyusage.AS_REP_ENCPART)
	reply.MsgType = msgtype.KRB_AS_REP
	return must((&messages.ASRep{KDCRepFields: reply}).Marshal())
}

func (k *KDC) issue(body messages.KDCReqBody, client types.PrincipalName, realm string, key types.EncryptionKey, usage uint32) (messages.KDCRepFields, bool) {
	server := body.SName
	if other, ok := k.Routes[server.PrincipalNameString()+"@"+body.Realm]; ok {
		server, _ = split(other)
	}
	now := time.Now().UTC()
	end := now.Add(k.Lifetime)
	ticket, session, err := messages.NewTicket(client, realm, server, body.Realm, types.NewKrbFlags(), k.keys, keyType, 1, now, now, end, now)
	if err != nil {
		return messages.KDCRepFields{}, false
	}
	k.asks[server.PrincipalNameString()+"@"+body.Realm]++
	part := messages.EncKDCRepPart{Key: session, Nonce: body.Nonce, Flags: types.NewKrbFlags(), AuthTime: now, EndTime: end, SRealm: body.Realm, SName: server}
	sealed := must(crypto.GetEncryptedData(must(part.Marshal()), key, usage, 1))
	return messages.KDCRepFields{PVNO: 5, CRealm: realm, CName: client, Ticket: ticket, EncPart: sealed}, true
}
