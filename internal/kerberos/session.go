package kerberos

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/jcmturner/gokrb5/v8/crypto/common"
	"github.com/jcmturner/gokrb5/v8/crypto/etype"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"

	"github.com/spindle-yarn/spindle/records"
)

// A wrap token (RFC 4121, section 4.2.6.2) is a header and a body:
//
//	header  05 04, flags, ff, extra count (2), rotation (2), sequence (8)
//	signed  data, checksum(data, header with both counts zero)
//	sealed  encrypt(data, filler, header with rotation zero)
//
// The extra count is the length of the checksum or of the filler. The body is
// sent rotated right by the rotation count.
const (
	headerSize = 16
	blockSize  = 16 // AES's, and so the confounder's

	flagFromAcceptor = 1
	flagSealed       = 2
	flagAcceptorKey  = 4
)

var errAltered = errors.New("a message failed Kerberos's integrity check: it was altered on the way")

// A session is an established GSS context. One goroutine may wrap while
// another unwraps.
type session struct {
	keyFlag       byte
	send, receive direction
}

// A direction holds the keys of one side's messages. gokrb5 would derive them
// anew for every message, which costs far more than a small message does.
type direction struct {
	cipher                          etype.EType
	checksum, encryption, integrity records.Secret
	sequence                        uint64
}

func newSession(k key, acceptorKey bool, sent, received uint64) (*session, error) {
	if !slices.Contains(aesTypes, k.typeID) {
		return nil, fmt.Errorf("the session key has encryption type %d, but AES is required", k.typeID)
	}
	s := new(session)
	if acceptorKey {
		s.keyFlag = flagAcceptorKey
	}
	err := errors.Join(s.send.init(k, keyusage.GSSAPI_INITIATOR_SEAL, sent), s.receive.init(k, keyusage.GSSAPI_ACCEPTOR_SEAL, received))
	if err != nil {
		return nil, fmt.Errorf("derive the session's keys: %w", err)
	}
	return s, nil
}

func (d *direction) init(k key, usage uint32, sequence uint64) (err error) {
	if d.cipher, err = k.cipher(); err != nil {
		return err
	}
	derive := func(label []byte) records.Secret {
		derived, failure := d.cipher.DeriveKey(k.bytes(), label)
		err = errors.Join(err, failure)
		return records.NewSecret(derived)
	}
	d.checksum, d.encryption, d.integrity = derive(common.GetUsageKc(usage)), derive(common.GetUsageKe(usage)), derive(common.GetUsageKi(usage))
	d.sequence = sequence
	return err
}

func (d *direction) macSize() int { return d.cipher.GetHMACBitLength() / 8 }

func (d *direction) mac(k records.Secret, first, second []byte) []byte {
	h := hmac.New(d.cipher.GetHashFunc(), []byte(k.Reveal()))
	h.Write(first)
	h.Write(second)
	return h.Sum(nil)[:d.macSize()]
}

// sealMAC covers the plaintext under RFC 3962, and under RFC 8009 the zero
// initial vector and the ciphertext.
func (d *direction) sealMAC(plain, encrypted []byte) []byte {
	if id := d.cipher.GetETypeID(); id == etypeID.AES128_CTS_HMAC_SHA1_96 || id == etypeID.AES256_CTS_HMAC_SHA1_96 {
		return d.mac(d.integrity, plain, nil)
	}
	return d.mac(d.integrity, make([]byte, blockSize), encrypted)
}

// overhead returns the most that wrap adds to a message.
func (s *session) overhead() int { return 2*headerSize + blockSize + s.send.macSize() }

// wrap appends a token that carries data.
func (s *session) wrap(dst, data []byte, seal bool) ([]byte, error) {
	d := &s.send
	header := binary.BigEndian.AppendUint64([]byte{5, 4, s.keyFlag, 0xff, 0, 0, 0, 0}, d.sequence)
	d.sequence++
	if !seal {
		sum := d.mac(d.checksum, data, header)
		header[5] = byte(len(sum))
		return append(append(append(dst, header...), data...), sum...), nil
	}
	header[2] |= flagSealed
	plain := make([]byte, blockSize, blockSize+len(data)+headerSize)
	_, _ = rand.Read(plain) // never fails
	plain = append(append(plain, data...), header...)
	_, encrypted, err := d.cipher.EncryptData([]byte(d.encryption.Reveal()), plain)
	if err != nil {
		return nil, err
	}
	return append(append(append(dst, header...), encrypted...), d.sealMAC(plain, encrypted)...), nil
}

// unwrap checks a token from the server and returns its data, which may share
// the token's memory.
func (s *session) unwrap(token []byte) (data []byte, sealed bool, err error) {
	if len(token) <= headerSize || token[0] != 5 || token[1] != 4 || token[3] != 0xff {
		return nil, false, errors.New("a message from the server is not a Kerberos wrap token")
	}
	if token[2]&(flagFromAcceptor|flagAcceptorKey) != flagFromAcceptor|s.keyFlag {
		return nil, false, errAltered
	}
	d := &s.receive
	header, body := [headerSize]byte(token), token[headerSize:]
	extra := int(binary.BigEndian.Uint16(header[4:]))
	if rotation := int(binary.BigEndian.Uint16(header[6:])) % len(body); rotation > 0 {
		body = slices.Concat(body[rotation:], body[:rotation])
	}
	header[6], header[7] = 0, 0
	sealed = header[2]&flagSealed != 0
	var ok bool
	if sealed {
		data, ok = d.openSealed(header, body, extra)
	} else {
		data, ok = d.openSigned(header, body, extra)
	}
	if !ok {
		return nil, false, errAltered
	}
	if got := binary.BigEndian.Uint64(header[8:]); got != d.sequence {
		return nil, false, fmt.Errorf("message %d came where %d was due: one was replayed, dropped or reordered", got, d.sequence)
	}
	d.sequence++
	return data, sealed, nil
}

func (d *direction) openSigned(header [headerSize]byte, body []byte, extra int) ([]byte, bool) {
	end := len(body) - d.macSize()
	if extra != d.macSize() || end < 0 {
		return nil, false
	}
	header[4], header[5] = 0, 0
	return body[:end], hmac.Equal(body[end:], d.mac(d.checksum, body[:end], header[:]))
}

func (d *direction) openSealed(header [headerSize]byte, body []byte, filler int) ([]byte, bool) {
	end := len(body) - d.macSize()
	if end < blockSize+filler+headerSize {
		return nil, false
	}
	plain, err := d.cipher.DecryptData([]byte(d.encryption.Reveal()), body[:end])
	if err != nil || !hmac.Equal(body[end:], d.sealMAC(plain, body[:end])) {
		return nil, false
	}
	return plain[blockSize : end-headerSize-filler], bytes.Equal(plain[end-headerSize:], header[:])
}
