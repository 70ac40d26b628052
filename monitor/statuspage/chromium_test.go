//go:build browser

package statuspage_test

import (
	"bufio"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A browser is one tab of headless Chromium, driven by the DevTools protocol over a pair of pipes.
type browser struct {
	t        *testing.T
	commands *os.File
	pipe     *os.File
	replies  *bufio.Reader
	session  string
	lastID   int

	requested  []string
	complaints []string // uncaught exceptions, failed loads and breaches of the page's policy
}

type object = map[string]any

func openBrowser(t *testing.T) *browser {
	program, err := exec.LookPath("chromium")
	require.NoError(t, err, "install Chromium")
	args := []string{
		"--headless", "--remote-debugging-pipe", "--user-data-dir=" + t.TempDir(), "--hide-scrollbars", "--disable-gpu",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	theirInput, commands, err := os.Pipe()
	require.NoError(t, err)
	replies, theirOutput, err := os.Pipe()
	require.NoError(t, err)
	ctx, kill := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, program, args...)
	var stderr strings.Builder
	cmd.ExtraFiles, cmd.Stderr, cmd.WaitDelay = []*os.File{theirInput, theirOutput}, &stderr, 10*time.Second
	t.Cleanup(kill)
	require.NoError(t, cmd.Start())
	_, _ = theirInput.Close(), theirOutput.Close()
	t.Cleanup(func() {
		_ = commands.Close() // at which it shuts down
		defer time.AfterFunc(30*time.Second, kill).Stop()
		if err := cmd.Wait(); t.Failed() {
			t.Logf("chromium (%v): %s", err, &stderr)
		}
		_ = replies.Close()
	})

	b := &browser{t: t, commands: commands, pipe: replies, replies: bufio.NewReader(replies)}
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	for _, domain := range []string{"Network", "Log", "Runtime"} {
		b.call(domain+".enable", object{}, nil)
	}
	return b
}

// call also takes note of the events that come before the reply.
func (b *browser) call(method string, params object, result any) {
	b.t.Helper()
	b.lastID++
	command := object{"id": b.lastID, "method": method, "params": params}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	text, err := json.Marshal(command)
	require.NoError(b.t, err)
	_, err = b.commands.Write(append(text, 0))
	require.NoError(b.t, err)
	require.NoError(b.t, b.pipe.SetReadDeadline(time.Now().Add(2*time.Minute)))
	for {
		text, err := b.replies.ReadBytes(0)
		require.NoError(b.t, err, method)
		var message struct {
			ID            int
			Method        string
			Params        struct{ Request struct{ URL string } }
			Result, Error json.RawMessage
		}
		require.NoError(b.t, json.Unmarshal(text[:len(text)-1], &message))
		switch {
		case message.Method == "Network.requestWillBeSent":
			b.requested = append(b.requested, message.Params.Request.URL)
		case message.Method == "Runtime.exceptionThrown", message.Method == "Log.entryAdded":
			b.complaints = append(b.complaints, string(text))
		case message.ID == b.lastID:
			require.Empty(b.t, string(message.Error), method)
			if result != nil {
				require.NoError(b.t, json.Unmarshal(message.Result, result))
			}
			return
		}
	}
}

func (b *browser) evaluate(script string) any {
	var reply struct{ Result struct{ Value any } }
	b.call("Runtime.evaluate", object{"expression": script, "returnByValue": true}, &reply)
	return reply.Result.Value
}

// await waits until the visible text of the element with this ID has want in it.
func (b *browser) await(id, want string) {
	b.t.Helper()
	var text string
	for deadline := time.Now().Add(time.Minute); !strings.Contains(text, want) && time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		text, _ = b.evaluate(`(e => e?.checkVisibility() && e.innerText)(document.getElementById("` + id + `"))`).(string)
	}
	require.Contains(b.t, text, want, b.complaints)
}

func (b *browser) emulate(width, height int, scheme string) {
	b.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
	b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
}

func (b *browser) screenshot() []byte {
	var reply struct{ Data []byte }
	b.call("Page.captureScreenshot", object{}, &reply)
	return reply.Data
}
