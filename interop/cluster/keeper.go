//go:build hadoop

package cluster

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// Each daemon runs under a keeper: this same executable, started again under
// another name. Containers leave their NodeManager's session and outlive it, so
// no process group holds them, but as a subreaper the keeper inherits them. It
// kills all it has when its standard input closes, which the kernel sees to
// however the harness dies.
const keeperName = "spindle-keeper"

func init() {
	if os.Args[0] == keeperName {
		if err := keep(os.Args[1:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
}

// keep runs argv, prints its process ID, and closes standard output when it ends.
func keep(argv []string) error {
	const prSetChildSubreaper = 36
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, prSetChildSubreaper, 1, 0); errno != 0 {
		return errno
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	fmt.Println(cmd.Process.Pid)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		for {
			killChildren()
			time.Sleep(10 * time.Millisecond)
		}
	}()
	for {
		pid, err := syscall.Wait4(-1, nil, 0, nil)
		if errors.Is(err, syscall.ECHILD) {
			return nil
		}
		if pid == cmd.Process.Pid {
			_ = os.Stdout.Close()
		}
	}
}

func killChildren() {
	self := os.Getpid()
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		if _, parent := readStat(path); parent == self {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

// readStat reads "pid (name) state parent …". It gives zeros for a process that has ended.
func readStat(path string) (state string, parent int) {
	stat, _ := os.ReadFile(path)
	_, _ = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent)
	return state, parent
}

// A process is a program under a keeper.
type process struct {
	*os.Process
	exited chan struct{} // closed when the program itself has ended
	gone   chan struct{} // closed when its descendants have too
	leash  io.Closer
}

func startProcess(argv, env []string, dir string, log *os.File) (*process, error) {
	keeper := &exec.Cmd{
		Path: "/proc/self/exe", Args: append([]string{keeperName}, argv...), Env: env, Dir: dir, Stderr: log,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // out of reach of signals to the harness's group
	}
	leash, err := keeper.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := keeper.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := keeper.Start(); err != nil {
		return nil, err
	}
	var pid int
	report := bufio.NewReader(stdout)
	if _, err := fmt.Fscanln(report, &pid); err != nil {
		return nil, errors.Join(fmt.Errorf("%s did not start; see %s", argv[0], log.Name()), leash.Close(), keeper.Wait())
	}
	p := &process{exited: make(chan struct{}), gone: make(chan struct{}), leash: leash}
	p.Process, _ = os.FindProcess(pid) // never fails on Unix
	go func() {
		_, _ = io.Copy(io.Discard, report)
		close(p.exited)
		_ = keeper.Wait()
		close(p.gone)
	}()
	return p, nil
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// stopped returns errNotYet until every thread of the program is suspended.
func (p *process) stopped() error {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", p.Pid))
	for _, path := range threads {
		if state, _ := readStat(path); state != "T" && state != "" {
			return errNotYet
		}
	}
	return nil
}

// destroy kills the program and all its descendants, and waits for them.
func (p *process) destroy() {
	_ = p.leash.Close()
	<-p.gone
}
