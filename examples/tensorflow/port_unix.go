//go:build linux || darwin

package main

import (
	"cmp"
	"errors"

	"golang.org/x/sys/unix"
)

// holdPort binds a port, any if it is 0, for the life of this process. It does not
// listen, so connections go to the server that later binds it with SO_REUSEPORT.
func holdPort(port int) (int, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err != nil {
		return 0, err
	}
	unix.CloseOnExec(fd)
	set := func(option, value int) error { return unix.SetsockoptInt(fd, unix.SOL_SOCKET, option, value) }
	// SO_REUSEADDR gets past a predecessor's connections in TIME_WAIT. SO_REUSEPORT
	// comes only after the bind, which could otherwise share another task's port.
	err = cmp.Or(
		set(unix.SO_REUSEADDR, min(port, 1)),
		unix.Bind(fd, &unix.SockaddrInet4{Port: port}),
		set(unix.SO_REUSEADDR, 0),
		set(unix.SO_REUSEPORT, 1))
	var bound unix.Sockaddr
	if err == nil {
		bound, err = unix.Getsockname(fd)
	}
	if err != nil {
		return 0, errors.Join(err, unix.Close(fd))
	}
	return bound.(*unix.SockaddrInet4).Port, nil
}
