package webclient

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"golang.org/x/crypto/cryptobyte"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/boundedfile"
)

const (
	caTextKey     = "spindle.tls.ca-certificates"
	caFileKey     = "spindle.tls.ca-file"
	trustStoreKey = "ssl.client.truststore.location"

	maxTrustStoreBytes = 16 << 20
	maxHandedOverBytes = 64 << 10
)

// tlsConfig trusts the system's authorities and the cluster's.
func tlsConfig(c *conf.Config) (*tls.Config, error) {
	certificates, err := clusterCertificates(c)
	if err != nil {
		return nil, err
	}
	roots := systemRoots()
	for _, certificate := range certificates {
		roots.AddCert(certificate)
	}
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, nil
}

func systemRoots() *x509.CertPool {
	if roots, err := x509.SystemCertPool(); err == nil {
		return roots
	}
	return x509.NewCertPool() // the cluster's own may be enough
}

// WithTrust returns c with the cluster's certificates in it, so that they reach
// a container through ForContainers. It leaves out those that the system trusts,
// since trust stores often start as a copy of all the public ones. If they are
// still too many, the container is left to its node's own trust store.
func WithTrust(c *conf.Config) (*conf.Config, error) {
	if YARNScheme(c) == "http" && strings.EqualFold(c.Trimmed("dfs.http.policy"), "HTTP_ONLY") {
		return c, nil
	}
	certificates, err := clusterCertificates(c)
	if err != nil || len(certificates) == 0 {
		return c, err
	}
	system := x509.VerifyOptions{Roots: systemRoots(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}}
	var text []byte
	for _, certificate := range certificates {
		if _, err := certificate.Verify(system); err != nil || len(certificates) <= 16 {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})...)
		}
	}
	if len(text) > maxHandedOverBytes {
		text = nil
	}
	// The submitter's file is not on the nodes.
	return c.With(map[string]string{caTextKey: string(text), caFileKey: ""}), nil
}

// clusterCertificates returns the certificates of the first source that is set.
func clusterCertificates(c *conf.Config) ([]*x509.Certificate, error) {
	if text := c.Trimmed(caTextKey); text != "" {
		certificates, err := parsePEM([]byte(text))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", caTextKey, err)
		}
		return certificates, nil
	}
	if path := c.Trimmed(caFileKey); path != "" {
		return readTrustStore(path, "")
	}
	ssl, err := c.File(c.Trimmed("hadoop.ssl.client.conf"))
	if errors.Is(err, conf.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	path := ssl.Trimmed(trustStoreKey)
	if path == "" {
		return nil, nil
	}
	certificates, err := readTrustStore(path, ssl.Get("ssl.client.truststore.password"))
	if errors.Is(err, fs.ErrNotExist) {
		// A directory copied from the cluster names a file that stayed there. The
		// system may trust the CA; if not, the handshake's error says what to set.
		return nil, nil
	}
	return certificates, err
}

// readTrustStore goes by the content, as Java does whatever type is declared.
func readTrustStore(path, password string) ([]*x509.Certificate, error) {
	data, err := boundedfile.Read(path, maxTrustStoreBytes)
	if err != nil {
		return nil, fmt.Errorf("trust store: %w", err)
	}
	var certificates []*x509.Certificate
	switch {
	case bytes.HasPrefix(data, []byte(jksMagic)):
		certificates, err = parseJKS(data)
	case bytes.Contains(data, []byte("-----BEGIN ")):
		certificates, err = parsePEM(data)
	default:
		certificates, err = pkcs12.DecodeTrustStore(data, password)
	}
	if err != nil {
		return nil, fmt.Errorf("trust store %s: %w (the CA can also be given as a PEM file, in %s)", path, err, caFileKey)
	}
	return certificates, nil
}

func parsePEM(text []byte) ([]*x509.Certificate, error) {
	var encoded [][]byte
	for block, rest := pem.Decode(bytes.TrimPrefix(text, []byte("\ufeff"))); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			encoded = append(encoded, block.Bytes)
		}
	}
	return parseCertificates(encoded)
}

// parseCertificates passes over those that Go refuses, as long as one is left:
// Java's stock trust stores have held some.
func parseCertificates(encoded [][]byte) ([]*x509.Certificate, error) {
	var certificates []*x509.Certificate
	failure := errors.New("it holds no certificate")
	for _, der := range encoded {
		if certificate, err := x509.ParseCertificate(der); err != nil {
			failure = err
		} else {
			certificates = append(certificates, certificate)
		}
	}
	if len(certificates) == 0 {
		return nil, failure
	}
	return certificates, nil
}

const jksMagic = "\xfe\xed\xfe\xed\x00\x00\x00\x02"

// parseJKS returns what Java trusts in a key store: its certificates, and the
// first of each key's chain. They need no password, which clusters often keep
// where only Java can read it.
//
//	magic, version 2, count, entries, digest
//	entry:        tag, alias, 8-byte date, then for tag 1: key, count, certificates
//	                                            for tag 2: certificate
//	certificate:  type, DER
func parseJKS(data []byte) ([]*x509.Certificate, error) {
	in := cryptobyte.String(data[len(jksMagic):])
	var (
		text    cryptobyte.String
		count   uint32
		encoded [][]byte
	)
	blob := func(out *[]byte) bool {
		var length uint32
		return in.ReadUint32(&length) && in.ReadBytes(out, int(length))
	}
	ok := in.ReadUint32(&count)
	for ; ok && count > 0; count-- {
		var (
			tag, chain uint32 = 0, 1
			der        []byte
		)
		ok = in.ReadUint32(&tag) && in.ReadUint16LengthPrefixed(&text) && in.Skip(8) &&
			(tag == 2 || tag == 1 && blob(&der) && in.ReadUint32(&chain))
		for i := uint32(0); ok && i < chain; i++ {
			if ok = in.ReadUint16LengthPrefixed(&text) && blob(&der); i == 0 {
				encoded = append(encoded, der)
			}
		}
	}
	if !ok {
		return nil, errors.New("the JKS file is damaged")
	}
	return parseCertificates(encoded)
}
