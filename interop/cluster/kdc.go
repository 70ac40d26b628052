//go:build hadoop

package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Realm is the Kerberos realm of a secure cluster.
const Realm = "SPINDLE.TEST"

// A KDC is MIT's Kerberos server. It knows the users alice, bob, gateway and
// admin, and the services rm, nm, nn, dn, timeline and HTTP.
type KDC struct {
	Addr     string // host:port, for TCP
	Krb5Conf string // the file for KRB5_CONFIG

	dir, log string
	root     string // where the programs were unpacked; empty if they are the system's
	process  *process
}

// Keytab returns the keytab of user@Realm.
func (k *KDC) Keytab(user string) string { return filepath.Join(k.dir, user+".keytab") }

// AddUser creates a user whose tickets last no longer than life and cannot be
// renewed, and returns its keytab. If the user exists it gets new keys, which
// makes copies of its keytab wrong.
func (k *KDC) AddUser(t testing.TB, user string, life time.Duration) string {
	t.Helper()
	check(t, os.RemoveAll(k.Keytab(user)))
	check(t, k.addPrincipals(user, fmt.Sprintf("-maxlife %ds -allow_renewable", int(life.Seconds())), user))
	return k.Keytab(user)
}

// Kinit logs user in with MIT's kinit and returns the ticket cache's path. The
// path is the same each time. A life of 0 means a day.
func (k *KDC) Kinit(t testing.TB, user string, life time.Duration) string {
	t.Helper()
	check(t, k.kinit(user, life))
	return k.ticketCache(user)
}

// Command returns a command for one of MIT's programs, such as klist or
// kadmin.local, set up for this realm.
func (k *KDC) Command(program string, args ...string) *exec.Cmd {
	env := []string{"KRB5_CONFIG=" + k.Krb5Conf, "KRB5_KDC_PROFILE=" + filepath.Join(k.dir, "kdc.conf")}
	if k.root != "" {
		env = append(env, "LD_LIBRARY_PATH="+filepath.Join(k.root, "libs"))
		if path := filepath.Join(k.root, "usr", "bin", program); exists(path) {
			program = path
		} else {
			program = filepath.Join(k.root, "usr", "sbin", program)
		}
	}
	cmd := exec.Command(program, args...)
	cmd.Env = env
	return cmd
}

// Log returns what the KDC has logged: a line for each ticket asked for.
func (k *KDC) Log() string {
	text, _ := os.ReadFile(k.log) // created before the KDC starts
	return string(text)
}

func (k *KDC) ticketCache(user string) string { return filepath.Join(k.dir, user+".ccache") }

func (k *KDC) kinit(user string, life time.Duration) error {
	args := []string{"-k", "-t", k.Keytab(user), "-c", k.ticketCache(user)}
	if life > 0 {
		args = append(args, "-l", fmt.Sprintf("%ds", int(life.Seconds())))
	}
	return run(k.Command("kinit", append(args, user)...))
}

// addPrincipals creates principals and writes their keys to one keytab.
func (k *KDC) addPrincipals(keytab, options string, principals ...string) error {
	var script strings.Builder
	for _, p := range principals {
		fmt.Fprintf(&script, "addprinc -randkey %s\nmodprinc %s %[1]s\nktadd -k %[3]q %[1]s\n", p, options, k.Keytab(keytab))
	}
	cmd := k.Command("kadmin.local", "-p", "root/admin")
	cmd.Stdin = strings.NewReader(script.String())
	out, err := cmd.CombinedOutput()
	if err == nil {
		_, err = os.Stat(k.Keytab(keytab)) // kadmin succeeds even if its commands fail
	}
	if err != nil {
		return fmt.Errorf("kadmin.local: %w\n%s", err, out)
	}
	return nil
}

// installKerberos returns where MIT Kerberos is unpacked, or nothing if the system has it.
func installKerberos() (string, error) {
	if _, err := exec.LookPath("kadmin.local"); err == nil {
		return "", nil
	}
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	script := asset("install-krb5.sh")
	root := filepath.Join(cache, "krb5-"+digest(script))
	return root, makeOnce(root, func(tmp string) error { return run(exec.Command("bash", "-c", script, "install-krb5", tmp)) })
}

func (k *KDC) start(ctx context.Context, webHosts []string) (err error) {
	if k.root, err = installKerberos(); err != nil {
		return fmt.Errorf("install MIT Kerberos: %w", err)
	}
	if err := k.createRealm(webHosts); err != nil {
		return err
	}
	log, err := os.Create(k.log)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := k.Command("krb5kdc", "-n")
	if k.process, err = startProcess(cmd.Args, cmd.Env, k.dir, log); err != nil {
		return err
	}
	err = poll(ctx, func() error {
		conn, err := net.Dial("tcp", k.Addr)
		switch {
		case err == nil:
			return conn.Close()
		case k.process.running():
			return errNotYet
		}
		return fmt.Errorf("%w\n%s", errExited, k.Log())
	})
	if err != nil {
		return err
	}
	return k.kinit(adminUser, 0)
}

func (k *KDC) createRealm(webHosts []string) error {
	if err := os.MkdirAll(k.dir, 0o700); err != nil {
		return err
	}
	modules := ""
	if k.root != "" {
		modules = "db_module_dir = " + filepath.Join(k.root, "libs", "krb5", "plugins", "kdb")
	}
	fill := strings.NewReplacer("$REALM", Realm, "$ADDR", k.Addr, "$DIR", k.dir, "$MODULES", modules).Replace
	if err := writeFiles(k.dir, map[string]string{"krb5.conf": fill(asset("krb5.conf")), "kdc.conf": fill(asset("kdc.conf"))}); err != nil {
		return err
	}
	create := k.Command("kdb5_util", "create", "-s")
	create.Stdin = strings.NewReader(strings.Repeat(rand.Text()+"\n", 2))
	if err := run(create); err != nil {
		return err
	}
	services := []string{"rm/localhost", "nm/localhost", "nn/localhost", "dn/localhost", "timeline/localhost"}
	for _, host := range webHosts {
		services = append(services, "HTTP/"+host)
	}
	if err := k.addPrincipals("services", "+allow_renewable", services...); err != nil {
		return err
	}
	for _, user := range users {
		if err := k.addPrincipals(user, "+requires_preauth", user); err != nil {
			return err
		}
	}
	return nil
}
