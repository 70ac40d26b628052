package kerberos

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/kerberos/kdctest"
	"github.com/spindle-yarn/spindle/records"
)

func FuzzKeytab(f *testing.F) {
	kdc := kdctest.New(f, "alice", rm.Name)
	f.Add([]byte(readFile(f, kdc.Keytab("alice"))))
	f.Add([]byte(readFile(f, kdc.Keytab(rm.Name, rm.Name))))
	f.Fuzz(func(t *testing.T, data []byte) {
		source := keytabSource{"fuzzed", records.NewSecret(append(slices.Clip(data), 0))}
		p, err := source.choose(Principal{}, "")
		if err != nil {
			require.ErrorContains(t, err, "fuzzed")
			return
		}
		table, err := source.only(p)
		require.NoError(t, err)
		for _, entry := range table.Entries {
			k := keyOf(entry.Key)
			if sealed, err := k.encrypt([]byte("sixteen bytes..."), 1); err == nil {
				plain, err := k.decrypt(sealed, 1)
				require.NoError(t, err)
				require.Equal(t, "sixteen bytes...", string(plain))
			}
		}
	})
}

// A scriptedKDC is a connection that takes any request and has one reply.
type scriptedKDC struct {
	net.Conn
	reply []byte
}

func (*scriptedKDC) Write(p []byte) (int, error) { return len(p), nil }
func (*scriptedKDC) Close() error                { return nil }

func (k *scriptedKDC) Read(p []byte) (int, error) {
	if len(k.reply) == 0 {
		return 0, io.EOF
	}
	n := copy(p, k.reply)
	k.reply = k.reply[n:]
	return n, nil
}

// A tappedKDC keeps what it reads.
type tappedKDC struct {
	net.Conn
	read []byte
}

func (k *tappedKDC) Read(p []byte) (int, error) {
	n, err := k.Conn.Read(p)
	k.read = append(k.read, p[:n]...)
	return n, err
}

// Anyone on the way can write a KDC's replies. The seeds answer other requests, so none may pass.
func FuzzKDCReplies(f *testing.F) {
	kdc := kdctest.New(f, "alice", rm.Name)
	var taps []*tappedKDC
	l := newLogin(f, kdc, Options{Keytab: kdc.Keytab("alice"), Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := kdc.Dial(ctx, network, address)
		taps = append(taps, &tappedKDC{Conn: conn})
		return taps[len(taps)-1], err
	}})
	_, err := l.serviceTicket(f.Context(), rm)
	require.NoError(f, err)
	granting, err := l.grantingTicket(f.Context())
	require.NoError(f, err)
	for _, tap := range taps {
		f.Add(tap.read[4:])
	}
	f.Fuzz(func(t *testing.T, reply []byte) {
		l.dial = func(context.Context, string, string) (net.Conn, error) {
			return &scriptedKDC{reply: append(binary.BigEndian.AppendUint32(nil, uint32(len(reply))), reply...)}, nil
		}
		_, err := l.logIn(t.Context())
		require.Error(t, err)
		_, err = l.grant(t.Context(), granting, rm, false)
		require.Error(t, err)
	})
}
