//go:build hadoop

package cluster

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// ContainerLog returns a file, such as "stdout", from a container's log
// directory on whichever node ran it, or nothing if there is no such file yet.
func (c *Cluster) ContainerLog(containerID, name string) string {
	paths, _ := filepath.Glob(filepath.Join(c.Dir, "nm*", "userlogs", "*", containerID, name))
	if len(paths) == 0 {
		return ""
	}
	text, _ := os.ReadFile(paths[0])
	return string(text)
}

func (c *Cluster) showLogsOnFailure(t testing.TB) {
	before := map[*Daemon]int{}
	for _, d := range c.daemons {
		before[d] = len(d.Log())
	}
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		for _, d := range c.daemons {
			if log := d.Log()[before[d]:]; log != "" {
				t.Logf("%s logged:\n%s", d.Name, excerpt(log))
			}
		}
		if dir, err := c.saveLogs(t.Name()); err != nil {
			t.Logf("saving the logs: %v", err)
		} else {
			t.Logf("the daemons' and containers' logs are in %s", dir)
		}
	})
}

func (c *Cluster) saveLogs(name string) (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, "build", "logs", name)
	errs := []error{os.RemoveAll(dir), os.CopyFS(dir, os.DirFS(filepath.Join(c.Dir, "logs")))}
	for _, nm := range c.NMs {
		err := os.CopyFS(filepath.Join(dir, nm.Name), os.DirFS(filepath.Join(nm.Dir, "userlogs")))
		if !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
	}
	return dir, errors.Join(errs...)
}

var trouble = regexp.MustCompile(`^\S+ (WARN|ERROR|FATAL) |^Caused by|^\S+(Exception|Error)\b`)

// excerpt returns a log's last lines after its last warnings, without stack frames.
func excerpt(log string) string {
	const warnings, ending, width = 15, 10, 300
	var lines, shown []string
	for line := range strings.Lines(log) {
		if !strings.HasPrefix(line, "\t") {
			lines = append(lines, strings.TrimSpace(line[:min(len(line), width)]))
		}
	}
	split := max(0, len(lines)-ending)
	for _, line := range lines[:split] {
		if trouble.MatchString(line) {
			shown = append(shown, line)
		}
	}
	return strings.Join(append(shown[max(0, len(shown)-warnings):], lines[split:]...), "\n")
}
