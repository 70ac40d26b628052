//go:build hadoop

package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const adminUser = "admin"

// users have home directories on HDFS and keytabs.
var users = []string{"alice", "bob", "gateway", adminUser}

// EnvFor is Env for a client that acts as user: after kinit on a secure
// cluster, and by HADOOP_USER_NAME on another.
func (c *Cluster) EnvFor(t testing.TB, user string) []string {
	t.Helper()
	if c.KDC != nil {
		c.KDC.Kinit(t, user, 0)
	}
	return append(c.Env(), c.identity(user))
}

func (c *Cluster) identity(user string) string {
	if c.KDC != nil {
		return "KRB5CCNAME=FILE:" + c.KDC.ticketCache(user)
	}
	return "HADOOP_USER_NAME=" + user
}

func (c *Cluster) planKerberos(ctx context.Context) error {
	dir := filepath.Join(c.Dir, "kdc")
	c.KDC = &KDC{Addr: c.address("127.0.0.1"), Krb5Conf: filepath.Join(dir, "krb5.conf"), dir: dir, log: filepath.Join(c.Dir, "logs", "kdc.log")}
	webHosts := []string{"localhost"}
	for _, nm := range c.NMs {
		webHosts = append(webHosts, nm.Host)
	}
	if err := c.KDC.start(ctx, webHosts); err != nil {
		return fmt.Errorf("cluster: start the KDC: %w", err)
	}
	cookieKey := filepath.Join(dir, "cookie-key")
	if err := os.WriteFile(cookieKey, []byte(rand.Text()), 0o600); err != nil {
		return err
	}
	c.jvmOptions = append(c.jvmOptions, "-Djava.security.krb5.conf="+c.KDC.Krb5Conf)
	c.env = append(c.env, "KRB5_CONFIG="+c.KDC.Krb5Conf)

	c.set(Settings{
		"hadoop.security.authentication": "kerberos",
		"hadoop.security.authorization":  "true",
		"hadoop.security.auth_to_local":  "RULE:[2:$1](rm|nm|timeline)s/.*/yarn/ RULE:[2:$1](nn|dn)s/.*/hdfs/ DEFAULT",
		"hadoop.proxyuser.yarn.hosts":    "*",
		"hadoop.proxyuser.yarn.users":    "*",

		"hadoop.http.filter.initializers":                  "org.apache.hadoop.security.AuthenticationFilterInitializer",
		"hadoop.http.authentication.type":                  "kerberos",
		"hadoop.http.authentication.signature.secret.file": cookieKey,
		"yarn.timeline-service.http-authentication.type":   "kerberos",

		"yarn.acl.enable":                      "true",
		"yarn.admin.acl":                       "yarn," + adminUser,
		capacity + "root.acl_administer_queue": adminUser,

		"dfs.block.access.token.enable":   "true",
		"dfs.data.transfer.protection":    cmp.Or(c.config.Protection, "authentication"),
		"ignore.secure.ports.for.testing": "true", // a DataNode on unprivileged ports without https
	})
	for _, login := range []struct{ service, principalKey, keytabKey string }{
		{"rm", "yarn.resourcemanager.principal", "yarn.resourcemanager.keytab"},
		{"nm", "yarn.nodemanager.principal", "yarn.nodemanager.keytab"},
		{"nn", "dfs.namenode.kerberos.principal", "dfs.namenode.keytab.file"},
		{"dn", "dfs.datanode.kerberos.principal", "dfs.datanode.keytab.file"},
		{"timeline", "yarn.timeline-service.principal", "yarn.timeline-service.keytab"},
		{"HTTP", "hadoop.http.authentication.kerberos.principal", "hadoop.http.authentication.kerberos.keytab"},
		{"HTTP", "dfs.web.authentication.kerberos.principal", "dfs.web.authentication.kerberos.keytab"},
		{"HTTP", "yarn.timeline-service.http-authentication.kerberos.principal", "yarn.timeline-service.http-authentication.kerberos.keytab"},
	} {
		c.set(Settings{login.principalKey: login.service + "/_HOST@" + Realm, login.keytabKey: c.KDC.Keytab("services")})
	}

	jar, err := c.hadoop.secureIOJar()
	for _, nm := range c.NMs {
		nm.jars = jar + ":" + nm.jars
	}
	return err
}

// secureIOJar returns the one class that the harness replaces; its source says why.
func (h *Hadoop) secureIOJar() (string, error) {
	const name = "SecureIOUtils.java"
	dir := filepath.Join(h.cache, "secure-io-"+digest(asset(name)))
	return filepath.Join(dir, "secure-io.jar"), makeOnce(dir, func(tmp string) error {
		if err := writeFiles(tmp, map[string]string{name: asset(name)}); err != nil {
			return err
		}
		if err := h.javac(tmp, nil, filepath.Join(tmp, name)); err != nil {
			return err
		}
		return run(exec.Command(h.tool("jar"), "cf", filepath.Join(tmp, "secure-io.jar"), "-C", tmp, "org"))
	})
}
