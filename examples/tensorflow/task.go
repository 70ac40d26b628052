package main

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/security"
)

const (
	// taskBinary is this program's name in a task's working directory.
	taskBinary = "__yarntf_task__"
	// portVariable asks a replacement to take its predecessor's port.
	portVariable = "YARNTF_LAST_PORT"
)

// taskMain is the wrapper: it holds a port, learns the other tasks' addresses,
// runs the script, and exits as that does.
func taskMain(ctx context.Context) error {
	j, err := loadJob()
	if err != nil {
		return err
	}
	here, err := conf.ContainerFromEnv()
	if err != nil {
		return err
	}
	if err := linkPyFiles(j, here.WorkDir); err != nil {
		return err
	}
	env := scriptEnvironment(j, here.WorkDir, os.Environ())
	python, err := findPython(j, env)
	if err != nil {
		return err
	}

	// The ports stay held until this process ends.
	h := hello{Container: here.ID}
	lastPort, _ := strconv.Atoi(os.Getenv(portVariable))
	if h.Port, err = holdPort(lastPort); err != nil && lastPort != 0 {
		h.Port, err = holdPort(0)
	}
	if err == nil && os.Getenv("YARNTF_TENSORBOARD") != "" {
		h.TensorBoardPort, err = holdPort(0)
	}
	if err != nil {
		return fmt.Errorf("hold a port: %w", err)
	}
	if env["TF_CONFIG"], err = tfConfig(ctx, h); err != nil {
		return err
	}

	var sidecars []*exec.Cmd
	if h.TensorBoardPort != 0 {
		board, err := tensorBoard(python, env, here, h.TensorBoardPort)
		if err != nil {
			return err
		}
		sidecars = append(sidecars, board)
	}
	main := j.Main
	if strings.HasPrefix(main, "-") {
		main = "./" + main
	}
	script := exec.Command(python, append([]string{main}, j.Args...)...)
	script.Env, script.Stdout, script.Stderr = env.list(), os.Stdout, os.Stderr
	return supervise(ctx, script, sidecars...)
}

// tfConfig waits for the other tasks.
func tfConfig(ctx context.Context, h hello) (string, error) {
	credentials, err := security.CredentialsFromEnv()
	if err != nil {
		return "", err
	}
	auth, err := mutualTLS(credentials)
	if err != nil {
		return "", err
	}
	index, err := strconv.Atoi(os.Getenv("YARNTF_TASK_INDEX"))
	if err != nil {
		return "", err
	}
	spec, err := join(ctx, new(net.Dialer).DialContext, os.Getenv("YARNTF_AM_ADDRESS"), auth, h)
	if err != nil {
		return "", err
	}
	config, err := json.Marshal(map[string]any{
		"cluster": spec,
		"task":    map[string]any{"type": os.Getenv("YARNTF_JOB_NAME"), "index": index},
	}, json.Deterministic(true))
	return string(config), err
}

// findPython searches the script's PATH, which becomes this process's too.
func findPython(j *job, env environment) (path string, err error) {
	if err := os.Setenv("PATH", env["PATH"]); err != nil {
		return "", err
	}
	names := []string{j.Python}
	if j.Python == "" {
		names = []string{"python", "python3"}
	}
	for _, name := range names {
		if path, err = exec.LookPath(name); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("this node has no such Python (see --python): %w", err)
}

func tensorBoard(python string, env environment, here conf.Container, port int) (*exec.Cmd, error) {
	log, err := os.Create(filepath.Join(here.LogDirs[0], "tensorboard.log"))
	if err != nil {
		return nil, err
	}
	bind := "--bind_all"
	if isLoopback(here.Node.Host) {
		bind = "--host=" + here.Node.Host
	}
	// The fast loader is a second server, and would not share the held port.
	board := exec.Command(python, "-m", "tensorboard.main", "--logdir="+env["YARNTF_TB_DIR"],
		bind, "--port="+strconv.Itoa(port), "--reuse_port=true", "--load_fast=false")
	board.Env, board.Stdout, board.Stderr = env.list(), log, log
	return board, nil
}
