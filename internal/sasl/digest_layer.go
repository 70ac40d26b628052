package sasl

import (
	"bytes"
	"crypto/cipher"
	"crypto/des"
	"crypto/hmac"
	"crypto/md5"
	"crypto/rc4"
	"encoding/binary"
	gohash "hash"
	"slices"
)

// ciphers are those accepted for Privacy, best first. The JDK has nothing newer.
//
// RC4 is much the faster, but its biases give away a plaintext that is sent
// under many keys, and an AM sends the same tokens to every node. The weakness
// of 3DES, its small block, takes tens of gigabytes on one connection. Java
// chooses 3DES too. Single DES and the 40- and 56-bit RC4 can be searched
// exhaustively, and the offer is not signed, so they are never accepted.
var ciphers = [...]string{"3des", "rc4"}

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
//	plaintext | padding (3des only) | MAC (10) | 0x0001 | sequence number (4)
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
	crypt  func(dst, src []byte) // nil under Integrity
	padded bool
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
	sealing := hash(string(e.key[:]) + "Digest H(A1) to " + way + " sealing key magic constant")
	d.hmac = hmac.New(md5.New, signing[:])
	switch e.cipher {
	case "rc4":
		stream, err := rc4.NewCipher(sealing[:])
		if err != nil {
			return err
		}
		d.crypt = stream.XORKeyStream
	case "3des":
		first, second := desKey(sealing[:7]), desKey(sealing[7:14])
		block, err := des.NewTripleDESCipher(slices.Concat(first, second, first))
		if err != nil {
			return err
		}
		d.crypt, d.padded = mode(block, sealing[8:]).CryptBlocks, true
	}
	return nil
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
	if d.padded {
		n := byte(des.BlockSize - (len(plain)+macSize)%des.BlockSize)
		for range n {
			dst = append(dst, n)
		}
	}
	dst = append(dst, d.mac(plain)...)
	if d.crypt != nil {
		d.crypt(dst[start:], dst[start:])
	}
	dst = d.appendTrailer(dst)
	d.seq++
	return dst, nil
}

func (l *digestLayer) Unwrap(token []byte) ([]byte, error) {
	d, end := &l.in, len(token)-trailerSize
	if end < macSize || d.padded && end%des.BlockSize != 0 || !bytes.Equal(token[end:], d.appendTrailer(d.sum[:0])) {
		return nil, ErrTampered
	}
	if d.crypt != nil {
		d.crypt(token[:end], token[:end])
	}
	plain, mac, wellPadded := token[:end-macSize], token[end-macSize:end], true
	if d.padded {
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
