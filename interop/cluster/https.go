//go:build hadoop

package cluster

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

func (c *Cluster) planHTTPS() error {
	script := asset("make-certificates.sh")
	dir := filepath.Join(c.hadoop.cache, "tls-"+digest(script))
	err := makeOnce(dir, func(tmp string) error {
		return run(exec.Command("bash", "-c", script, "make-certificates", tmp, c.hadoop.tool("keytool")))
	})
	if err != nil {
		return fmt.Errorf("cluster: make certificates: %w", err)
	}
	c.CAFile = filepath.Join(dir, "ca.pem")
	pem, err := os.ReadFile(c.CAFile)
	if err != nil {
		return err
	}
	c.Transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
	c.Transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem)
	c.env = append(c.env, "SSL_CERT_FILE="+c.CAFile)
	if !AtLeast(3, 0) { // its Jetty takes the end of a TLS 1.3 handshake for a renegotiation
		c.jvmOptions = append(c.jvmOptions, "-Djdk.tls.server.protocols=TLSv1.2")
	}

	const password = "changeit"
	c.set(Settings{
		"yarn.http.policy":                "HTTPS_ONLY",
		"dfs.http.policy":                 "HTTPS_ONLY",
		"ssl.server.keystore.location":    filepath.Join(dir, "server.jks"),
		"ssl.server.keystore.password":    password,
		"ssl.server.keystore.keypassword": password,
		"ssl.client.truststore.location":  filepath.Join(dir, "trust.jks"),
		"ssl.client.truststore.password":  password,
	})
	return nil
}

// webKey picks the key that gives a web server's address under the cluster's
// policy. The other stays unset, so a client that reads it finds no server.
func (c *Cluster) webKey(http, https string) string {
	if c.config.HTTPS {
		return https
	}
	return http
}
