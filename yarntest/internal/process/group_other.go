//go:build !unix

package process

import (
	"errors"
	"syscall"
)

func ownGroup() (*syscall.SysProcAttr, error) {
	return nil, errors.New("real processes need a Unix system with bash")
}

func signalGroup(int, syscall.Signal) {}
