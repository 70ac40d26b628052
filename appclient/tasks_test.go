package appclient_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/internal/writable"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
	"github.com/spindle-yarn/spindle/yarntest"
)

const (
	announcerFlag = "--announcer"
	announced     = 500
)

// runAnnouncer is the test's binary as an AM, whose first attempt crashes.
func runAnnouncer() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	cfg, err := amrm.ConfigFromEnv()
	check(err)
	master, err := appclient.OpenMaster(ctx, cfg)
	check(err)
	for i := range announced {
		check(master.Announce(appclient.Task{Name: fmt.Sprint(cfg.Attempt.Number, "/", i), State: "two\nlines"}))
	}
	leaf, err := os.ReadFile("tree/leaf")
	check(err)
	if cfg.Attempt.Number == 1 {
		os.Exit(1)
	}
	check(finishing(records.Succeeded, string(leaf))(ctx, cfg))
}

func TestTasksOfEveryAttemptArriveInOrder(t *testing.T) {
	r := newRig(t, yarntest.Config{Processes: true})
	tree := t.TempDir()
	require.NoError(t, os.WriteFile(tree+"/leaf", []byte("from a directory"), 0o600))
	app := r.submit(t, appclient.Submission{
		Binary: appclient.Self, Launch: records.Launch{Args: []string{announcerFlag}},
		Files: []appclient.File{{Source: tree, Name: "tree"}},
	})
	var want []appclient.Task
	for i := range 2 * announced {
		want = append(want, appclient.Task{Name: fmt.Sprint(1+i/announced, "/", i%announced), State: "two\nlines"})
	}
	require.Equal(t, want, all(t, app.Tasks(t.Context())))
	report, err := app.Wait(t.Context())
	require.NoError(t, err)
	require.Contains(t, report.Diagnostics, "from a directory")
	require.Equal(t, want, all(t, r.Application(app.ID()).Tasks(t.Context())), "also after the end")
}

func TestLogs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, yarntest.Config{AM: func(_ context.Context, task *yarntest.Task) int {
			for _, line := range []string{"one\n", "two\n", "three\n"} {
				_, _ = io.WriteString(task.Stdout, line)
				time.Sleep(time.Minute)
			}
			return 1
		}})
		ctx := t.Context()
		s := job()
		s.MaxAttempts = 1
		app := r.submit(t, s)
		time.Sleep(time.Second)
		id := all(t, app.Containers(ctx))[0].ID

		var followed strings.Builder
		require.NoError(t, app.FollowLog(ctx, &followed, id, "stdout"))
		require.Equal(t, "one\ntwo\nthree\n", followed.String())

		app = r.Application(app.ID()) // which must search for the node
		for size, want := range map[int]string{0: "", 3: "ee\n", 6: "three\n", 9: "three\n", 10: "two\nthree\n", 99: followed.String()} {
			tail, err := app.TailLog(ctx, id, "stdout", size)
			require.NoError(t, err)
			require.Equal(t, want, tail, size)
		}
		require.ErrorIs(t, app.CopyLog(ctx, io.Discard, id, "absent"), fs.ErrNotExist)
		id.Number += 7
		require.ErrorIs(t, app.CopyLog(ctx, io.Discard, id, "stdout"), fs.ErrNotExist)
		require.Empty(t, all(t, app.Tasks(ctx)), "this AM announces nothing")
	})
}

// Under Kerberos, reading a log shows the reader's ticket to the address.
func TestAnotherUsersAMCannotChooseWhereLogsAreRead(t *testing.T) {
	r := newRig(t, yarntest.Config{Processes: true})
	app := r.submit(t, appclient.Submission{Launch: records.Launch{Shell: `echo real; printf \
		'{"container":"%s","node":"decoy:1","web":"decoy:2"}\n' "$CONTAINER_ID" > "${LOG_DIRS%%,*}/tasks.jsonl"`}, MaxAttempts: 1})
	report, _ := app.Wait(t.Context())
	for user, wantDecoy := range map[string]bool{report.User: true, "operator": false} {
		var dialledDecoy atomic.Bool
		cfg := r.cluster.ClientConfig()
		// The fake takes only its own token. The first by alias gives the identity its name.
		held := cfg.Identity.Credentials().ForContainers()
		held.SetToken("", records.Token{Kind: records.HDFSTokenKind, Identifier: append(writable.AppendBytes([]byte{0}, user), 0, 0, 1, 2)})
		cfg.Identity, cfg.Dial = security.TokenIdentity(held), func(ctx context.Context, network, address string) (net.Conn, error) {
			if address == "decoy:2" {
				dialledDecoy.Store(true)
				return nil, errors.New("refused")
			}
			return r.cluster.Dial(ctx, network, address)
		}
		watched := newClient(t, cfg).Application(app.ID())
		tasks := all(t, watched.Tasks(t.Context()))
		require.Len(t, tasks, 1)
		stdout, _ := watched.TailLog(t.Context(), tasks[0].Container.ID, "stdout", 100)
		require.Equal(t, wantDecoy, dialledDecoy.Load(), user)
		require.Equal(t, !wantDecoy, stdout == "real\n", user)
	}
}
