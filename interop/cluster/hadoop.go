//go:build hadoop

package cluster

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

const defaultVersion = "3.5.0"

//go:embed assets
var assets embed.FS

// Hadoop is a release's jars and the JDK that runs them.
type Hadoop struct {
	Version   string
	JavaHome  string
	Classpath string // the jars of the clients and the daemons, joined by colons

	cache string
}

// Version returns the release under test: HADOOP_VERSION, or else the default.
func Version() string {
	return cmp.Or(os.Getenv("HADOOP_VERSION"), defaultVersion)
}

// AtLeast reports whether the release under test is the given one or later.
func AtLeast(release ...int) bool {
	var have []int
	for part := range strings.SplitSeq(Version(), ".") {
		n, _ := strconv.Atoi(part) // a suffix such as "0-RC1" counts as 0
		have = append(have, n)
	}
	return slices.Compare(have, release) >= 0
}

// Install returns the release under test, which Maven fetches the first time.
func Install() (*Hadoop, error) { return installOnce() }

var installOnce = sync.OnceValues(func() (*Hadoop, error) {
	h := &Hadoop{Version: Version()}
	base, err := cacheDir()
	if err != nil {
		return nil, err
	}
	if h.JavaHome, err = javaHome(); err != nil {
		return nil, err
	}
	if err := h.checkJDK(); err != nil {
		return nil, err
	}
	h.cache = filepath.Join(base, "hadoop-"+h.Version+"-"+digest(h.JavaHome, asset("pom.xml")))
	if h.Classpath, err = h.Resolve(asset("pom.xml")); err != nil {
		return nil, err
	}
	return h, nil
})

// Resolve returns the runtime classpath of a Maven project, given as the text
// of its POM, in which ${hadoop.release} stands for the release under test.
func (h *Hadoop) Resolve(pom string) (string, error) {
	dir := filepath.Join(h.cache, "maven-"+digest(pom))
	if cached, err := os.ReadFile(filepath.Join(dir, "classpath")); err == nil {
		if !slices.ContainsFunc(filepath.SplitList(string(cached)), func(jar string) bool { return !exists(jar) }) {
			return string(cached), nil
		}
		if err := os.RemoveAll(dir); err != nil { // Maven's repository has been cleared since
			return "", err
		}
	}
	err := makeOnce(dir, func(tmp string) error {
		if err := os.WriteFile(filepath.Join(tmp, "pom.xml"), []byte(pom), 0o644); err != nil {
			return err
		}
		return run(exec.Command("mvn", "-B", "-q", "-f", filepath.Join(tmp, "pom.xml"), "-Dhadoop.release="+h.Version,
			"org.apache.maven.plugins:maven-dependency-plugin:3.11.0:build-classpath",
			"-DincludeScope=runtime", "-Dmdep.outputFile="+filepath.Join(tmp, "classpath")))
	})
	if err != nil {
		return "", fmt.Errorf("cluster: fetch Hadoop %s: %w", h.Version, err)
	}
	classpath, err := os.ReadFile(filepath.Join(dir, "classpath"))
	return string(classpath), err
}

func javaHome() (string, error) {
	if home := os.Getenv("JAVA_HOME"); home != "" {
		return home, nil
	}
	javac, err := exec.LookPath("javac")
	if err != nil {
		return "", fmt.Errorf("cluster: Hadoop needs a JDK: %w", err)
	}
	javac, err = filepath.EvalSymlinks(javac)
	return filepath.Dir(filepath.Dir(javac)), err
}

// checkJDK refuses a JDK whose Subject.getSubject throws, if the release still calls that.
func (h *Hadoop) checkJDK() error {
	release, _ := os.ReadFile(filepath.Join(h.JavaHome, "release")) // some builds of JDK 8 have none
	_, version, _ := strings.Cut(string(release), `JAVA_VERSION="`)
	var jdk int
	if _, _ = fmt.Sscanf(version, "%d", &jdk); jdk >= 23 && !AtLeast(3, 4, 3) {
		return fmt.Errorf("cluster: Hadoop %s does not run on JDK %d; set JAVA_HOME to a JDK 17", h.Version, jdk)
	}
	return nil
}

func (h *Hadoop) tool(name string) string { return filepath.Join(h.JavaHome, "bin", name) }

func cacheDir() (string, error) {
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "spindle"), err
}

// moduleRoot returns the top of the checkout that the process runs in.
var moduleRoot = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("cluster: find the module: %w", err)
	}
	return filepath.Dir(strings.TrimSpace(string(out))), nil
})

// makeOnce has fill build the directory dir unless it exists. The directory
// appears whole or not at all, and concurrent processes wait for the first.
func makeOnce(dir string, fill func(tmp string) error) error {
	if exists(dir) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	lock, err := os.Create(dir + ".lock")
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil || exists(dir) {
		return err
	}
	tmp := dir + ".tmp"
	if err := errors.Join(os.RemoveAll(tmp), os.Mkdir(tmp, 0o755)); err != nil {
		return err
	}
	if err := fill(tmp); err != nil {
		return err
	}
	return os.Rename(tmp, dir)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func asset(name string) string {
	text, err := fs.ReadFile(assets, "assets/"+name)
	if err != nil {
		panic(err) // the names are constants
	}
	return string(text)
}

func digest(parts ...string) string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

// run runs cmd and puts its output in the error if it fails.
func run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, out)
	}
	return nil
}
