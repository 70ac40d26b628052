package logs_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-yarn/spindle/appclient/filestore"
	"github.com/spindle-yarn/spindle/appclient/internal/logs"
	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/webtest"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The application and the node of the files in testdata.
var (
	app  = records.ApplicationID{ClusterTimestamp: 1, Number: 10007}
	node = records.NodeID{Host: "node_1", Port: 8041}
)

func source(container int64) logs.Source {
	return logs.Source{
		Container: records.ContainerID{Attempt: records.AttemptID{Application: app, Number: 1}, Number: container},
		Node:      node, WebAddress: "node:8042", Owner: "ada",
	}
}

// newReader reads from a node that serve scripts or, if that is nil, from one that is down.
func newReader(t testing.TB, c *conf.Config, serve http.HandlerFunc) *logs.Reader {
	hosts := webtest.Hosts{}
	if serve != nil {
		hosts["node:8042"] = serve
	}
	r := logs.NewReader(filestore.Config{Conf: c, Identity: security.SimpleIdentity("ada"), Dial: hosts.Serve(t)})
	t.Cleanup(func() { require.NoError(t, r.Close()) })
	return r
}

func read(ctx context.Context, r *logs.Reader, src logs.Source, name string, offset int64) (string, error) {
	var b strings.Builder
	n, err := r.Copy(ctx, &b, src, name, offset)
	if n != int64(b.Len()) {
		return "", fmt.Errorf("Copy reported %d bytes and wrote %d", n, b.Len())
	}
	return b.String(), err
}

func respond(status int, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, text, status) }
}

var forgotten = respond(http.StatusNotFound, "Unknown container. Container either has not started or has already completed")

// A liveLog is served as a NodeManager serves one.
type liveLog struct {
	mu     sync.Mutex
	text   string
	sent   int
	before func() (cut bool) // called for each request; cut hangs up halfway
}

func (l *liveLog) add(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text += text
}

func (l *liveLog) serve(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	cut := l.before != nil && l.before()
	whole, part := l.text, l.text
	if size, err := strconv.Atoi(r.FormValue("size")); err == nil {
		part = whole[max(len(whole)+size, 0):]
	}
	l.sent += len(part)
	l.mu.Unlock()
	_, _ = fmt.Fprintf(w, "Container: c on n\nLogAggregationType: LOCAL\n=====\nLogType:f\nLogLength:%d\nLogContents:\n", len(whole))
	if cut {
		_, _ = io.WriteString(w, part[:len(part)/2])
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
	_, _ = io.WriteString(w, part+"End of LogType:f.\n*****\n\n")
}

func TestCopyFromANodeIsExactAtAnyOffset(t *testing.T) {
	text := strings.Repeat("LogLength:3\nLogContents:\nEnd of LogType:f.\n\x00\xff", 1000)
	r := newReader(t, nil, (&liveLog{text: text}).serve)
	n := len(text)
	for offset, want := range map[int]string{0: text, 1: text[1:], n / 2: text[n/2:], n - 1: text[n-1:], n: "", n + 9: "", -7: text[n-7:], -2 * n: text} {
		got, err := read(t.Context(), r, source(1), "f", int64(offset))
		require.NoError(t, err)
		require.Equal(t, want, got, "offset %d", offset)
	}
}

func TestFollowWritesEachByteOnceThroughFaults(t *testing.T) {
	for seed := range uint64(10) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			log, polls := &liveLog{}, 0
			log.before = func() bool { // the log grows between the requests of one read too
				log.text += strings.Repeat(fmt.Sprintln(len(log.text)), random.IntN(1<<random.IntN(13)))
				return polls <= 40 && random.IntN(5) == 0
			}
			r := newReader(t, nil, func(w http.ResponseWriter, req *http.Request) {
				if polls < 3 {
					respond(http.StatusNotFound, "Container is not yet running")(w, req)
				} else {
					log.serve(w, req)
				}
			})
			var got strings.Builder
			require.NoError(t, r.Follow(t.Context(), &got, source(1), "f", 0, func(context.Context) (bool, error) {
				synctest.Wait()
				polls++
				return polls > 40, nil
			}))
			require.Equal(t, log.text, got.String())
		})
	}
}

func TestFollowFetchesLittleOfALargeLogAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, polls := &liveLog{text: strings.Repeat("x", 4<<20)}, 0
		require.NoError(t, newReader(t, nil, log.serve).Follow(t.Context(), io.Discard, source(1), "f", 0, func(context.Context) (bool, error) {
			log.add("more\n")
			polls++
			return polls == 100, nil
		}))
		require.Less(t, log.sent, 5<<20)
	})
}

func TestFollowStartsAgainOnATruncatedLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		states, log := []string{"first run\n", "2nd\n"}, &liveLog{}
		var got strings.Builder
		require.NoError(t, newReader(t, nil, log.serve).Follow(t.Context(), &got, source(1), "f", 0, func(context.Context) (bool, error) {
			synctest.Wait()
			log.text, states = states[0], states[1:]
			return len(states) == 0, nil
		}))
		require.Equal(t, "first run\n2nd\n", got.String())
	})
}

func TestFollowEndsWithItsContextOrItsWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newReader(t, nil, (&liveLog{text: "x"}).serve)
		never := func(context.Context) (bool, error) { return false, nil }
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.ErrorIs(t, r.Follow(ctx, io.Discard, source(1), "f", 0, never), context.DeadlineExceeded)

		in, out := io.Pipe()
		require.NoError(t, in.Close())
		require.ErrorIs(t, r.Follow(t.Context(), out, source(1), "f", 0, never), io.ErrClosedPipe)
	})
}

func TestWhatANodesRefusalMeans(t *testing.T) {
	for _, tc := range []struct {
		serve http.HandlerFunc
		want  error
	}{
		{nil, logs.ErrIncomplete},
		{forgotten, fs.ErrNotExist},
		{respond(http.StatusServiceUnavailable, "<message>HTTP 404 Not Found</message>"), fs.ErrNotExist},
		{respond(http.StatusNotFound, "Cannot find this log on the local disk."), fs.ErrNotExist},
		{respond(http.StatusTemporaryRedirect, ""), fs.ErrNotExist},
		{respond(http.StatusInternalServerError, "User [ada] is not authorized to view the logs"), fs.ErrPermission},
		{respond(http.StatusUnauthorized, ""), fs.ErrPermission},
	} {
		r := newReader(t, nil, tc.serve)
		_, copyErr := read(t.Context(), r, source(1), "f", 0)
		_, listErr := r.List(t.Context(), source(1))
		for _, kind := range []error{logs.ErrIncomplete, fs.ErrNotExist, fs.ErrPermission} {
			require.Equal(t, errors.Is(tc.want, kind), errors.Is(copyErr, kind), "%v", copyErr)
			require.Equal(t, errors.Is(tc.want, kind), errors.Is(listErr, kind), "%v", listErr)
		}
	}
	r := newReader(t, nil, respond(http.StatusOK, "<html>Please sign in</html>"))
	_, err := read(t.Context(), r, source(1), "f", 0)
	require.ErrorContains(t, err, "does not start as a NodeManager's log does")
	_, err = read(t.Context(), r, source(1), "../other/stdout", 0)
	require.ErrorContains(t, err, "not the name of a file")
}

func FuzzNodeReply(f *testing.F) {
	f.Add("LogLength:9000\nLogContents:\nabc", int64(2))
	f.Add("<a><containerLogsInfo><containerLogInfo><fileSize>1</fileSize></containerLogInfo></containerLogsInfo></a>", int64(-5))
	f.Fuzz(func(t *testing.T, reply string, offset int64) {
		r := newReader(t, nil, respond(http.StatusOK, reply))
		got, _ := read(t.Context(), r, source(1), "f", offset)
		require.Contains(t, reply+"\n", got)
		_, _ = r.List(t.Context(), source(1))
	})
}
