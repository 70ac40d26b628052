//go:build unix

package process

import "syscall"

// ownGroup keeps a terminal's Ctrl-C from the child, and lets its children be signalled with it.
func ownGroup() (*syscall.SysProcAttr, error) { return &syscall.SysProcAttr{Setsid: true}, nil }

func signalGroup(group int, sig syscall.Signal) {
	_ = syscall.Kill(-group, sig) // the group may be gone
}
