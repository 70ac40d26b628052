package memnet

import (
	"bytes"
	"io"
	"net"
	"os"
	"strconv"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestListeners(t *testing.T) {
	var n Network
	listeners := make([]net.Listener, 10000)
	for i := range listeners {
		var err error
		listeners[i], err = n.Listen("node:" + strconv.Itoa(i))
		require.NoError(t, err)
	}
	_, err := n.Listen("node:7")
	require.ErrorIs(t, err, syscall.EADDRINUSE)

	unaccepted, err := n.Dial(t.Context(), "tcp", "node:7")
	require.NoError(t, err)
	require.NoError(t, listeners[7].Close())
	_, err = unaccepted.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
	_, err = listeners[7].Accept()
	require.ErrorIs(t, err, net.ErrClosed)
	_, err = n.Dial(t.Context(), "tcp", "node:7")
	require.ErrorIs(t, err, syscall.ECONNREFUSED)

	_, err = n.Listen("node:7")
	require.NoError(t, err)
	require.NoError(t, listeners[7].Close())
	_, err = n.Dial(t.Context(), "tcp", "node:7")
	require.NoError(t, err, "closing an old listener again leaves the new one")
}

func TestDataOutlivesItsWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := newPair("a", "b")
		sent := bytes.Repeat([]byte("0123456"), window/2)
		go func() {
			_, err := a.Write(sent)
			assert.NoError(t, err)
			a.Close()
		}()
		got, err := io.ReadAll(b)
		require.NoError(t, err)
		require.True(t, bytes.Equal(sent, got))
		_, err = b.Write([]byte("x"))
		require.ErrorIs(t, err, syscall.EPIPE)
	})
}

func TestDeadlines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, _ := newPair("a", "b")
		start := time.Now()
		require.NoError(t, a.SetWriteDeadline(start.Add(time.Second)))
		n, err := a.Write(make([]byte, window+1))
		require.Equal(t, window, n)
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)

		time.AfterFunc(time.Second, func() { _ = a.SetReadDeadline(start.Add(time.Minute)) })
		_, err = a.Read(make([]byte, 1))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		require.Equal(t, time.Minute, time.Since(start))

		require.NoError(t, a.SetDeadline(time.Time{}))
		time.AfterFunc(time.Hour, func() { a.Close() })
		_, err = a.Read(make([]byte, 1))
		require.ErrorIs(t, err, net.ErrClosed)
	})
}
