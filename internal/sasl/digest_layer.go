package sasl

import (
	"bytes"
	"crypto/cipher"
	"crypto/des"
	"crypto/hmac"
	"crypto/md5"
	"encoding/binary"
	gohash "hash"
	"slices"
)

// privacyCipher is the only cipher used. It is the best that the JDK has, and the one that Java's client picks.
//
// RC4 is much faster, but its biases give away a plaintext that is sent under
// many keys, and an AM sends the same tokens to every node. The weakness of
// 3DES, its small block, takes tens of gigabytes on one connection. Nothing signs
// the list of ciphers, so to accept a weaker one would let an attacker force it.
const privacyCipher = "3des"

const (
	toServer = "client-to-server"
	toClient = "server-to-client"

	macSize     = 10
	trailerSize = 6
	messageType = 1
	maxOverhead = des.BlockSize + macSize + trailerSize
)

// digestLayer makes and checks tokens of this form:
//
//	plaintext | padding (Privacy) | MAC (10) | 0x0001 | sequence number (4)
//	\------- encrypted under Privacy --------/
//
// The cipher's state runs on from one token to the next.
type digestLayer struct {
	out, in  direction
	maxPlain int
}

type direction struct {
	hmac   gohash.Hash
	seq    uint32
	cipher cipher.BlockMode // nil under Integrity
	sum    [md5.Size]byte
}

func (e *exchange) newLayer(out, in string) (Layer, error) {
	if e.level == Authentication {
		return nil, nil
	}
	l := &digestLayer{maxPlain: e.peerMaxBuf - maxOverhead}
	if err := l.out.init(e, out, cipher.NewCBCEncrypter); err != nil {
		return nil, err
	}
	if err := l.in.init(e, in, cipher.NewCBCDecrypter); err != nil {
		return nil, err
	}
	return l, nil
}

func (d *direction) init(e *exchange, way string, mode func(cipher.Block, []byte) cipher.BlockMode) error {
	signing := hash(string(e.key[:]) + "Digest session key to " + way + " signing key magic constant")
	d.hmac = hmac.New(md5.New, signing[:])
	if e.level != Privacy {
		return nil
	}
	sealing := hash(string(e.key[:]) + "Digest H(A1) to " + way + " sealing key magic constant")
	first, second := desKey(sealing[:7]), desKey(sealing[7:14])
	block, err := des.NewTripleDESCipher(slices.Concat(first, second, first))
	if err == nil {
		d.cipher = mode(block, sealing[8:])
	}
	return err
}

// desKey spreads seven bytes over eight, leaving the parity bits, which DES ignores, clear.
func desKey(seven []byte) []byte {
	bits := binary.BigEndian.Uint64(append([]byte{0}, seven...))
	key := make([]byte, 8)
	for i := range key {
		key[i] = byte(bits>>(49-7*i)&0x7f) << 1
	}
	return key
}

// mac is valid until it is next called.
func (d *direction) mac(plain []byte) []byte {
	d.hmac.Reset()
	d.hmac.Write(binary.BigEndian.AppendUint32(d.sum[:0], d.seq))
	d.hmac.Write(plain)
	return d.hmac.Sum(d.sum[:0])[:macSize]
}

func (d *direction) appendTrailer(dst []byte) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(dst, messageType), d.seq)
}

func (l *digestLayer) MaxPlain() int { return l.maxPlain }

func (l *digestLayer) Wrap(dst, plain []byte) ([]byte, error) {
	d, start := &l.out, len(dst)
	dst = append(slices.Grow(dst, len(plain)+maxOverhead), plain...)
	if d.cipher != nil {
		n := byte(des.BlockSize - (len(plain)+macSize)%des.BlockSize)
		for range n {
			dst = append(dst, n)
		}
	}
	dst = append(dst, d.mac(plain)...)
	if d.cipher != nil {
		d.cipher.CryptBlocks(dst[start:], dst[start:])
	}
	dst = d.appendTrailer(dst)
	d.seq++
	return dst, nil
}

func (l *digestLayer) Unwrap(token []byte) ([]byte, error) {
	d, end := &l.in, len(token)-trailerSize
	if end < macSize || d.cipher != nil && end%des.BlockSize != 0 || !bytes.Equal(token[end:], d.appendTrailer(d.sum[:0])) {
		return nil, ErrTampered
	}
	if d.cipher != nil {
		d.cipher.CryptBlocks(token[:end], token[:end])
	}
	plain, mac, wellPadded := token[:end-macSize], token[end-macSize:end], true
	if d.cipher != nil {
		plain, wellPadded = unpad(plain)
	}
	// Bad padding and a bad MAC look alike from outside.
	if !hmac.Equal(mac, d.mac(plain)) || !wellPadded {
		return nil, ErrTampered
	}
	d.seq++
	return plain, nil
}

func unpad(padded []byte) (plain []byte, ok bool) {
	last := padded[len(padded)-1:]
	n := int(last[0])
	if n == 0 || n > des.BlockSize || n > len(padded) {
		return padded, false
	}
	return padded[:len(padded)-n], bytes.Count(padded[len(padded)-n:], last) == n
}
