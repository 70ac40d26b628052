//go:build hadoop

package cluster

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// quickStart trades peak speed, which a test never reaches, for start-up time.
var quickStart = []string{
	"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xss512k",
	"-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote", "-XX:-PrintWarnings",
}

// Compile compiles interop/java/name.java, and what it uses from that
// directory, against Hadoop and any further classpaths. It returns the
// directory of classes, which is reused until a source changes.
func (h *Hadoop) Compile(name string, classpaths ...string) (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	sources := filepath.Join(root, "interop", "java")
	texts := slices.Clone(classpaths)
	err = filepath.WalkDir(sources, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".java" {
			return err
		}
		text, err := os.ReadFile(path)
		texts = append(texts, string(text))
		return err
	})
	if err != nil {
		return "", err
	}
	classes := filepath.Join(h.cache, "classes", name+"-"+digest(texts...))
	return classes, makeOnce(classes, func(tmp string) error {
		return h.javac(tmp, classpaths, "-sourcepath", sources, filepath.Join(sources, strings.ReplaceAll(name, ".", "/")+".java"))
	})
}

func (h *Hadoop) javac(out string, classpaths []string, args ...string) error {
	return run(exec.Command(h.tool("javac"), append([]string{
		"-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-proc:none", "-nowarn", "-encoding", "UTF-8", "-d", out,
		"-cp", strings.Join(append([]string{h.Classpath}, classpaths...), ":"),
	}, args...)...))
}

// Command returns a java command with the options that Hadoop needs, logging at
// WARN to standard error, and no tuning. The classpath is Hadoop's followed by
// classpaths; args are further JVM options, the main class and its arguments.
func (h *Hadoop) Command(ctx context.Context, classpaths []string, args ...string) (*exec.Cmd, error) {
	logging := asset("client-log4j.properties")
	dir := filepath.Join(h.cache, "logging-"+digest(logging))
	err := makeOnce(dir, func(tmp string) error { return writeFiles(tmp, map[string]string{"log4j.properties": logging}) })
	if err != nil {
		return nil, err
	}
	classpath := strings.Join(append([]string{h.Classpath}, classpaths...), ":")
	cmd := exec.CommandContext(ctx, h.tool("java"), slices.Concat(jvmOptions(dir, classpath), args)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd, nil
}

// jvmOptions returns what every JVM needs; logDir holds its log4j.properties.
func jvmOptions(logDir, classpath string) []string {
	options := []string{
		"-XX:+IgnoreUnrecognizedVMOptions", "-Djava.net.preferIPv4Stack=true", "-Dfile.encoding=UTF-8",
		"-Dlog4j.configuration=file:" + filepath.Join(logDir, "log4j.properties"), "-cp", classpath,
	}
	for _, pkg := range []string{
		"java.io", "java.lang", "java.lang.reflect", "java.math", "java.net", "java.text", "java.util",
		"java.util.concurrent", "java.util.zip", "sun.security.util", "sun.security.x509", "sun.net.dns", "sun.net.util",
	} {
		options = append(options, "--add-opens=java.base/"+pkg+"=ALL-UNNAMED")
	}
	return append(options, "--add-opens=java.security.jgss/sun.security.krb5=ALL-UNNAMED") // for Hadoop 2
}

// Classpath returns Hadoop's jars, joined by colons.
func Classpath(t testing.TB) string {
	t.Helper()
	h, err := Install()
	check(t, err)
	return h.Classpath
}

// Java returns a command that runs interop/java/name.java on Hadoop's classpath,
// with no cluster. A name under org.apache. is one of Hadoop's own classes. The
// process ends with the test.
func Java(t testing.TB, name string, args ...string) *exec.Cmd {
	t.Helper()
	cmd, err := peer(t.Context(), nil, nil, name, args)
	check(t, err)
	return cmd
}

// Java is like the function Java, with the cluster's client configuration on
// the classpath and Env in the environment.
func (c *Cluster) Java(t testing.TB, name string, args ...string) *exec.Cmd {
	t.Helper()
	cmd, err := c.peer(t.Context(), name, args...)
	check(t, err)
	return cmd
}

func (c *Cluster) peer(ctx context.Context, name string, args ...string) (*exec.Cmd, error) {
	cmd, err := peer(ctx, []string{c.ConfDir}, c.jvmOptions, name, args)
	if err != nil {
		return nil, err
	}
	cmd.Env = append(os.Environ(), c.Env()...)
	return cmd, nil
}

func peer(ctx context.Context, classpaths, options []string, name string, args []string) (*exec.Cmd, error) {
	h, err := Install()
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(name, "org.apache.") {
		classes, err := h.Compile(name)
		if err != nil {
			return nil, fmt.Errorf("cluster: compile %s: %w", name, err)
		}
		classpaths = append(classpaths, classes)
	}
	archive := h.useArchive(rmMain, h.Classpath) // the RM loads most of what a client does
	return h.Command(ctx, classpaths, slices.Concat(quickStart, archive, options, []string{name}, args)...)
}

// Output runs cmd and returns its standard output. If cmd fails, so does the
// test, with all that cmd printed.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", filepath.Base(cmd.Path), err, out, &stderr)
	}
	return string(out)
}
