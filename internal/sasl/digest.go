package sasl

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
)

// Digest is the mechanism's name on the wire.
const Digest = "DIGEST-MD5"

const (
	defaultMaxBuf = 65536
	firstUse      = "00000001" // the nonce count: a nonce is never used twice
)

// exchange is what the two sides agree on.
type exchange struct {
	user, realm, nonce, cnonce, uri string
	level                           Protection
	peerMaxBuf                      int
	key                             [md5.Size]byte // H(A1)
}

func hash(s string) [md5.Size]byte { return md5.Sum([]byte(s)) }

func hexHash(s string) string {
	sum := hash(s)
	return hex.EncodeToString(sum[:])
}

func (e *exchange) deriveKey(password string) {
	secret := hash(e.user + ":" + e.realm + ":" + password)
	e.key = hash(string(secret[:]) + ":" + e.nonce + ":" + e.cnonce)
}

// proof is the client's response when method is AUTHENTICATE, and the server's rspauth when it is empty.
func (e *exchange) proof(method string) string {
	a2 := method + ":" + e.uri
	if e.level != Authentication {
		a2 += ":00000000000000000000000000000000"
	}
	return hexHash(hex.EncodeToString(e.key[:]) + ":" + e.nonce + ":" + firstUse + ":" + e.cnonce + ":" + e.qop() + ":" + hexHash(a2))
}

func (e *exchange) proves(method, proof string) bool {
	return subtle.ConstantTimeCompare([]byte(proof), []byte(e.proof(method))) == 1
}

func (e *exchange) qop() string {
	for _, l := range levels {
		if l.level == e.level {
			return l.qop
		}
	}
	return ""
}

// protection is the set of levels that d names.
func (d directives) protection() Protection {
	if _, ok := d["qop"]; !ok {
		return Authentication
	}
	var set Protection
	for _, l := range levels {
		if d.lists("qop", l.qop) {
			set |= l.level
		}
	}
	return set
}

// agree takes the peer's buffer size from its message and, under Privacy, checks its cipher.
func (e *exchange) agree(d directives) error {
	e.peerMaxBuf = defaultMaxBuf
	if text, ok := d["maxbuf"]; ok {
		n, err := strconv.Atoi(text)
		if err != nil || n < 2*maxOverhead {
			return fmt.Errorf("maxbuf must be a number of at least %d", 2*maxOverhead)
		}
		e.peerMaxBuf = n
	}
	if e.level == Privacy && !d.lists("cipher", privacyCipher) {
		return fmt.Errorf("privacy needs the cipher %s, and the other side has only %.40q", privacyCipher, d["cipher"])
	}
	return nil
}

type digestClient struct {
	exchange
	password string
	wanted   []Protection
	answered bool
	layer    Layer
}

// NewDigestClient proves a Hadoop token to a server, and has the server prove that it knows the token too.
func NewDigestClient(identifier, password []byte, server Server) Mechanism {
	return &digestClient{
		user:     base64.StdEncoding.EncodeToString(identifier),
		realm:    server.ServerID,
		uri:      server.Protocol + "/" + server.ServerID,
		cnonce:   rand.Text(),
		password: base64.StdEncoding.EncodeToString(password),
		wanted:   server.Protection,
	}
}

func (c *digestClient) Layer() Layer { return c.layer }

func (c *digestClient) Step(challenge []byte) (response []byte, done bool, err error) {
	if len(challenge) == 0 && !c.answered {
		return nil, false, nil // The server speaks first.
	}
	d, err := parseDirectives(challenge)
	if err != nil {
		return nil, false, err
	}
	if !c.answered {
		response, err = c.answer(d)
		c.answered = err == nil
		return response, false, err
	}
	if !c.proves("", d["rspauth"]) {
		return nil, false, errors.New("the server did not prove that it knows the token (wrong rspauth)")
	}
	c.layer, err = c.newLayer(toServer, toClient)
	return nil, err == nil, err
}

func (c *digestClient) answer(d directives) (response []byte, err error) {
	if c.nonce = d["nonce"]; c.nonce == "" || !d.lists("algorithm", "md5-sess") {
		return nil, errors.New("the server's challenge lacks a nonce or algorithm=md5-sess")
	}
	if realm, ok := d["realm"]; ok {
		c.realm = realm
	}
	if c.level, err = Choose(c.wanted, d.protection()); err != nil {
		return nil, err
	}
	if err := c.agree(d); err != nil {
		return nil, err
	}
	c.deriveKey(c.password)
	text := "username=" + quote(c.user) + ",realm=" + quote(c.realm) + ",nonce=" + quote(c.nonce) +
		",nc=" + firstUse + ",cnonce=" + quote(c.cnonce) + ",digest-uri=" + quote(c.uri) +
		",response=" + c.proof("AUTHENTICATE") + ",qop=" + c.qop()
	if d.lists("charset", "utf-8") {
		text += ",charset=utf-8"
	}
	if c.level == Privacy {
		text += ",cipher=" + privacyCipher
	}
	if len(text) > maxMessage {
		return nil, fmt.Errorf("the token's identifier is too long: DIGEST-MD5 would need %d bytes and allows %d", len(text), maxMessage)
	}
	return []byte(text), nil
}
