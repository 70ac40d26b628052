package sasl

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

// DigestRealm is the realm and the server's name in every Hadoop daemon.
const DigestRealm = "default"

// DigestServer is the server's side of one DIGEST-MD5 exchange.
type DigestServer struct {
	exchange
	offered Protection
}

// Session is the outcome of an exchange for the server.
type Session struct {
	// Identifier is that of the token which the client proved.
	Identifier []byte
	Protection Protection
	// Layer is nil at the level Authentication.
	Layer Layer
	// Reply proves the server to the client.
	Reply []byte
}

// NewDigestServer starts an exchange. An empty offer stands for Authentication.
func NewDigestServer(offer []Protection) *DigestServer {
	return &DigestServer{exchange{realm: DigestRealm, uri: "/" + DigestRealm, nonce: rand.Text()}, union(offer)}
}

// Challenge is the server's first message.
func (s *DigestServer) Challenge() []byte {
	var qops []string
	for _, l := range levels {
		if s.offered&l.level != 0 {
			qops = append(qops, l.qop)
		}
	}
	text := "realm=" + quote(s.realm) + ",nonce=" + quote(s.nonce) + ",qop=" + quote(strings.Join(qops, ","))
	if s.offered&Privacy != 0 {
		text += ",cipher=" + quote(privacyCipher)
	}
	return []byte(text + ",charset=utf-8,algorithm=md5-sess")
}

// Verify checks the client's response. An error from lookup, which gives a
// token's password, is returned as it is.
func (s *DigestServer) Verify(response []byte, lookup func(identifier []byte) ([]byte, error)) (Session, error) {
	d, err := parseDirectives(response)
	if err != nil {
		return Session{}, err
	}
	if err := s.accept(d); err != nil {
		return Session{}, err
	}
	identifier, err := base64.StdEncoding.DecodeString(s.user)
	if err != nil || len(identifier) == 0 {
		return Session{}, errors.New("the username is not a token's identifier in base64")
	}
	password, err := lookup(identifier)
	if err != nil {
		return Session{}, err
	}
	s.deriveKey(base64.StdEncoding.EncodeToString(password))
	if !s.proves("AUTHENTICATE", d["response"]) {
		return Session{}, errors.New("the response does not match the token's password")
	}
	layer, err := s.newLayer(toClient, toServer)
	return Session{identifier, s.level, layer, []byte("rspauth=" + s.proof(""))}, err
}

func (s *DigestServer) accept(d directives) error {
	for _, want := range [...][2]string{{"realm", s.realm}, {"nonce", s.nonce}, {"nc", firstUse}, {"digest-uri", s.uri}, {"authzid", ""}} {
		if d[want[0]] != want[1] {
			return fmt.Errorf("the response has the wrong %s", want[0])
		}
	}
	s.user, s.cnonce, s.level = d["username"], d["cnonce"], d.protection()
	if s.cnonce == "" {
		return errors.New("the response has no cnonce")
	}
	if s.level&s.offered == 0 || s.qop() == "" {
		return fmt.Errorf("the client chose the protection %v, and the server offers %v", s.level, s.offered)
	}
	return s.agree(d)
}
