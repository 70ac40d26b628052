package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spindle-yarn/spindle/internal/launch"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// Spec is one run of a container's command.
type Spec struct {
	Container records.Container
	User      string
	WebPort   int
	Context   wire.LaunchContext
	// TokenFile is written where only the process reads it.
	TokenFile []byte
	// Env is what the node adds, and the context may override.
	Env     map[string]string
	Signals <-chan records.Signal
}

// inherited is yarn.nodemanager.env-whitelist, less Hadoop's own directories.
var inherited = []string{"JAVA_HOME", "PATH", "LANG", "TZ"}

var unixSignals = map[records.Signal]syscall.Signal{
	records.SignalQuit: syscall.SIGQUIT, records.SignalTerminate: syscall.SIGTERM, records.SignalKill: syscall.SIGKILL,
}

// Run localizes the files and runs the command, maybe not for the first time.
// If no process starts, the status is [records.StatusUnset].
func (h *Host) Run(ctx context.Context, s Spec) (_ records.ExitStatus, diagnostics string) {
	cmd, err := h.prepare(ctx, s)
	if err != nil {
		return records.StatusUnset, err.Error()
	}
	code, err := h.wait(ctx, cmd, s.Signals)
	switch {
	case err != nil:
		return records.StatusUnset, err.Error()
	case code == 0:
		return 0, ""
	}
	logs := h.LogDir(s.Container.ID)
	return records.ExitStatus(code), fmt.Sprintf( //nolint:gosec // An exit code is a byte.
		"Exception from container-launch.\nContainer id: %v\nExit code: %d\n\nContainer exited with a non-zero exit code %d. Error file: prelaunch.err.\n%s%s",
		s.Container.ID, code, code, tail(logs, "prelaunch.err"), tail(logs, errorLog(logs)))
}

// CleanUp removes the working directory of a container that has ended.
func (h *Host) CleanUp(id records.ContainerID) {
	_ = os.RemoveAll(h.WorkDir(id)) // what stays goes with the Host
}

func (h *Host) prepare(ctx context.Context, s Spec) (*exec.Cmd, error) {
	id, node := s.Container.ID, s.Container.Node
	work, logs := h.WorkDir(id), h.LogDir(id)
	links := map[string]string{}
	files := launch.DecodeFiles(s.Context.Files)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		path, err := h.Localize(ctx, files[name])
		if err != nil {
			return nil, err
		}
		if !filepath.IsLocal(name) {
			return nil, errLinkName(name)
		}
		if filepath.Base(name) != "*" {
			links[name] = path
			continue
		}
		entries, _ := os.ReadDir(path) // a plain file has none
		for _, entry := range entries {
			links[entry.Name()] = filepath.Join(path, entry.Name())
		}
	}
	for name := range links {
		_ = os.Remove(filepath.Join(work, name)) // an earlier run may have left a link
	}
	tokens, script, temp := filepath.Join(work, "container_tokens"), filepath.Join(work, "launch_container.sh"), filepath.Join(work, "tmp")
	site := launch.Site{LogDir: logs, Links: links, Env: []wire.Variable{
		{Name: "CONTAINER_ID", Value: id.String()},
		{Name: "NM_HOST", Value: node.Host},
		{Name: "NM_PORT", Value: strconv.Itoa(int(node.Port))},
		{Name: "NM_HTTP_PORT", Value: strconv.Itoa(s.WebPort)},
		{Name: "LOCAL_DIRS", Value: h.AppDir(id.Attempt.Application)},
		{Name: "LOG_DIRS", Value: logs},
		{Name: "USER", Value: s.User},
		{Name: "LOGNAME", Value: s.User},
		{Name: "HOME", Value: temp},
		{Name: "PWD", Value: work},
		{Name: "HADOOP_TOKEN_FILE_LOCATION", Value: tokens},
	}}
	err := errors.Join(
		os.MkdirAll(temp, 0o700), os.MkdirAll(logs, 0o700),
		os.WriteFile(tokens, s.TokenFile, 0o600), os.WriteFile(script, []byte(launch.Script(s.Context, site)), 0o600))
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("bash", script) //nolint:gosec,noctx // Running the command is the purpose, and wait heeds the context.
	cmd.Dir, cmd.Env = work, []string{"TMPDIR=" + temp}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	for name, value := range s.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd, ctx.Err()
}

// errorLog names the newest log that has "stderr" or "STDERR" in its name.
func errorLog(dir string) (name string) {
	var newest time.Time
	entries, _ := os.ReadDir(dir) // without logs there is no tail
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && (strings.Contains(entry.Name(), "stderr") || strings.Contains(entry.Name(), "STDERR")) && info.ModTime().After(newest) {
			name, newest = entry.Name(), info.ModTime()
		}
	}
	return name
}

// tail gives the end of a log as a node puts it in diagnostics, or nothing if there is no such log.
func tail(dir, name string) string {
	const size = 4096
	f, err := os.OpenInRoot(dir, name)
	if err != nil {
		return ""
	}
	defer f.Close()
	_, _ = f.Seek(-size, io.SeekEnd) // a shorter file is read from its start
	end, _ := io.ReadAll(io.LimitReader(f, size))
	return fmt.Sprintf("Last %d bytes of %s :\n%s\n", size, name, end)
}
