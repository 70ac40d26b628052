//go:build hadoop

package cluster

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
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

// readLogs returns the logs of the cluster in dir by their files' names.
func readLogs(dir string) map[string]string {
	logs := map[string]string{}
	paths, _ := filepath.Glob(filepath.Join(dir, "logs", "*.log"))
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		logs[filepath.Base(path)] = string(text)
	}
	return logs
}

// showLogs shows what the cluster in dir has logged since before, and saves all its logs.
func showLogs(t testing.TB, dir string, before map[string]string) {
	logs := readLogs(dir)
	for _, name := range slices.Sorted(maps.Keys(logs)) {
		if added := strings.TrimPrefix(logs[name], before[name]); added != "" {
			t.Logf("from %s:\n%s", name, excerpt(added))
		}
	}
	if saved, err := saveLogs(dir, t.Name()); err != nil {
		t.Logf("saving the logs: %v", err)
	} else {
		t.Logf("the daemons' and containers' logs are in %s", saved)
	}
}

func saveLogs(dir, name string) (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	saved := filepath.Join(root, "build", "logs", name)
	errs := []error{os.RemoveAll(saved), os.CopyFS(saved, os.DirFS(filepath.Join(dir, "logs")))}
	nodes, _ := filepath.Glob(filepath.Join(dir, "nm*", "userlogs"))
	for _, logs := range nodes {
		errs = append(errs, os.CopyFS(filepath.Join(saved, filepath.Base(filepath.Dir(logs))), os.DirFS(logs)))
	}
	return saved, errors.Join(errs...)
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
