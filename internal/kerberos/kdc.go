package kerberos

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/messages"
)

const (
	kdcTimeout     = 5 * time.Second // for one try at one address
	maxKDCReply    = 1 << 20
	maxKDCDatagram = 64 << 10
)

// An endpoint is one way to reach a KDC.
type endpoint struct{ network, address string }

// send gives request to realm's KDCs in turn until one answers: first the one
// that answered last time, then each over TCP, then each over UDP. A KDC's
// refusal is a *refusal.
func (l *Login) send(ctx context.Context, realm string, request []byte) ([]byte, error) {
	addresses, err := l.config.kdcs(ctx, realm)
	if err != nil {
		return nil, err
	}
	var endpoints []endpoint
	for _, network := range []string{"tcp", "udp"} {
		for _, address := range addresses {
			endpoints = append(endpoints, endpoint{network, address})
		}
	}
	if i := slices.Index(endpoints, l.answered[realm]); i > 0 {
		endpoints = slices.Concat(endpoints[i:i+1], endpoints[:i], endpoints[i+1:])
	}
	var failures []string
	for _, e := range endpoints {
		reply, err := l.exchange(ctx, e, request)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		var refused refusal
		if err == nil && refused.Unmarshal(reply) == nil {
			reply, err = nil, &refused
		}
		if err == nil || refused.isFinal() {
			l.answered[realm] = e
			return reply, err
		}
		failures = append(failures, fmt.Sprintf("%s %s: %v", e.network, e.address, err))
	}
	return nil, fmt.Errorf("no KDC of realm %s answered (%s)", realm, strings.Join(failures, "; "))
}

func (l *Login) exchange(ctx context.Context, e endpoint, request []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, kdcTimeout)
	defer cancel()
	conn, err := l.dial(ctx, e.network, e.address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })()
	if e.network == "udp" {
		return exchangeDatagram(conn, request)
	}
	return exchangeStream(conn, request)
}

func exchangeDatagram(conn net.Conn, request []byte) ([]byte, error) {
	if _, err := conn.Write(request); err != nil {
		return nil, err
	}
	reply := make([]byte, maxKDCDatagram)
	n, err := conn.Read(reply)
	return reply[:n], err
}

func exchangeStream(conn net.Conn, request []byte) ([]byte, error) {
	if _, err := conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(request))), request...)); err != nil {
		return nil, err
	}
	var size uint32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > maxKDCReply {
		return nil, fmt.Errorf("a reply of %d bytes exceeds the limit of %d", size, maxKDCReply)
	}
	reply := make([]byte, size)
	_, err := io.ReadFull(conn, reply)
	return reply, err
}

// A refusal is a Kerberos error message, from a KDC or a service.
type refusal struct{ messages.KRBError }

// isFinal reports whether r is a refusal that another KDC would repeat.
func (r *refusal) isFinal() bool {
	return r.ErrorCode != 0 && r.ErrorCode != errorcode.KRB_ERR_RESPONSE_TOO_BIG && r.ErrorCode != errorcode.KDC_ERR_SVC_UNAVAILABLE
}

const wrongKeytab = "the keytab's key is not the KDC's: it may date from before a password change, so export it again"

var advice = map[int32]string{
	errorcode.KDC_ERR_C_PRINCIPAL_UNKNOWN: "the KDC does not know this principal",
	errorcode.KDC_ERR_S_PRINCIPAL_UNKNOWN: "the KDC does not know this service: check its host name and realm",
	errorcode.KDC_ERR_PREAUTH_FAILED:      wrongKeytab,
	errorcode.KDC_ERR_ETYPE_NOSUPP:        "there is no encryption type in common: the principal needs AES keys",
	errorcode.KDC_ERR_CLIENT_REVOKED:      "the account is locked or disabled",
	errorcode.KDC_ERR_KEY_EXPIRED:         "the account's password has expired",
	errorcode.KRB_AP_ERR_TKT_EXPIRED:      "the ticket has expired: run kinit",
	errorcode.KRB_AP_ERR_SKEW:             "this machine's clock is too far from the server's",
}

func (r *refusal) Error() string {
	if text, ok := advice[r.ErrorCode]; ok {
		return fmt.Sprintf("%s (Kerberos error %d)", text, r.ErrorCode)
	}
	return r.KRBError.Error()
}

// refusedWith returns the refusal in err if it has the given code.
func refusedWith(err error, code int32) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok && r.ErrorCode == code {
		return r
	}
	return nil
}

// IsUnknownService reports whether err says that the KDC has no such service.
func IsUnknownService(err error) bool {
	return refusedWith(err, errorcode.KDC_ERR_S_PRINCIPAL_UNKNOWN) != nil
}
