package relay_test

import (
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/spindle-yarn/spindle/interop/relay"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func frame(messages ...string) []byte {
	var body []byte
	for _, m := range messages {
		body = protowire.AppendString(body, m)
	}
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

var (
	request = frame("\x18\x0e", "\x0a\x08allocate", "ask") // call 7
	reply   = frame("\x08\x07", "\x1a\x05grant")
	wrapped = frame("\x08\xdf\xff\xff\xff\x0f", "\x10\x05\x1a\x03abc") // call -33
)

// serve answers each request with answer.
func serve(t *testing.T, answer []byte) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var wg sync.WaitGroup
	t.Cleanup(func() { _ = l.Close(); wg.Wait() })
	wg.Go(func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			wg.Go(func() {
				defer c.Close()
				for size := int64(7 + len(request)); ; size = int64(len(request)) {
					if _, err := io.CopyN(io.Discard, c, size); err != nil {
						return
					}
					_, _ = c.Write(answer)
				}
			})
		}
	})
	return l.Addr().String()
}

func connect(t *testing.T, r *relay.Relay, address string) net.Conn {
	c, err := r.Dial(t.Context(), "tcp", address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	_, err = io.WriteString(c, "hrpc\x09\x00\x00")
	require.NoError(t, err)
	return c
}

func call(c net.Conn, size int) ([]byte, error) {
	if _, err := c.Write(request); err != nil {
		return nil, err
	}
	got := make([]byte, size)
	_, err := io.ReadFull(c, got)
	return got, err
}

func TestDropsOnce(t *testing.T) {
	address := serve(t, reply)
	r := relay.New(t)

	dropped := r.DropRequest("allocate")
	_, err := call(connect(t, r, address), len(reply))
	require.Error(t, err)
	<-dropped
	require.False(t, r.Saw("grant"))

	dropped = r.DropReply("allocate")
	_, err = call(connect(t, r, address), len(reply))
	require.Error(t, err)
	<-dropped
	require.True(t, r.Saw("grant"))

	got, err := call(connect(t, r, address), len(reply))
	require.NoError(t, err)
	require.Equal(t, reply, got)
	require.Equal(t, 3, r.Calls("allocate"))
}

func TestSwallowKeepsTheConnection(t *testing.T) {
	address := serve(t, reply)
	r := relay.New(t)
	swallowed := r.Once(func(f *relay.Frame) relay.Action {
		if f.Reply && f.Has(3) && !f.Has(4) {
			return relay.Swallow
		}
		return relay.Pass
	})
	c := connect(t, r, address)
	_, err := call(c, 0)
	require.NoError(t, err)
	<-swallowed
	_, err = call(c, len(reply))
	require.NoError(t, err)

	r.CutAll()
	rest, _ := io.ReadAll(c)
	require.Empty(t, rest)
	r.Refuse(true)
	_, err = r.Dial(t.Context(), "tcp", address)
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
}

func TestTampersWithWrappedData(t *testing.T) {
	address := serve(t, wrapped)
	r := relay.New(t)
	r.Tamper(func(f *relay.Frame) bool { return f.Wrapped })
	got, err := call(connect(t, r, address), len(wrapped))
	require.NoError(t, err)
	require.Equal(t, string(wrapped[:len(wrapped)-3])+"acc", string(got))
}

func TestRecordsOtherProtocols(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	r := relay.New(t)
	resp, err := server.Client().Get("http://" + r.Listen(server.Listener.Addr().String()) + "/marker")
	require.NoError(t, err)
	defer resp.Body.Close()
	require.Equal(t, http.StatusNotFound, resp.StatusCode)
	require.True(t, r.Saw("/marker"))
}
