package scenarios_test

import (
	"cmp"
	"errors"
	"path"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/records"
)

// A backend is what a scenario cannot do through the protocols. Where Hadoop
// brings a fault about by itself, its backend does nothing.
type backend interface {
	clientConfig(user string) appclient.Config
	// atLeast reports whether the cluster is of this release or a later one. The fake follows the latest.
	atLeast(major, minor int) bool
	// nodes are in the order of the setup's.
	nodes() []records.NodeID
	// asks is the RM's table: the count at each location that has one.
	asks(records.ApplicationID) map[string]int
	// idleMaster is an AM's command that leaves its work to the scenario, and masterToken that AM's token.
	idleMaster() records.Launch
	masterToken(records.AttemptID) (records.Token, bool)

	killMaster(records.ContainerID)
	dropRequest(method string)
	dropReply(method string)
	restartRM(late ...records.NodeID)
	reportNode(records.NodeID)
	failover()
	loseNode(records.NodeID)
	restartNode(records.NodeID)
	decommission(id records.NodeID, grace time.Duration)
	preempt(records.ContainerID)
	rollAMRMKey()
	expireAMRMKey()
	rollNMKey()
}

// A world is one scenario's test and cluster.
type world struct {
	*testing.T
	backend

	patience time.Duration
}

const (
	tick = 25 * time.Millisecond
	// quiet is how long nothing must happen to count as not happening: several heartbeats of every node.
	quiet = 500 * time.Millisecond
	// notice is the time from a preemption's warning to the kill.
	notice = 2 * time.Second
)

func nameOf(scenario func(*world)) string {
	return strings.TrimPrefix(path.Ext(runtime.FuncForPC(reflect.ValueOf(scenario).Pointer()).Name()), ".")
}

func (s setup) play(t *testing.T, b backend, scenario func(*world)) {
	scenario(&world{t, b, 15*time.Second + 8*s.config.AMExpiry})
}

func (w *world) within(done func() bool) bool {
	for deadline := time.Now().Add(w.patience); !done(); time.Sleep(tick) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func (w *world) until(what string, done func() bool) {
	w.Helper()
	require.True(w, w.within(done), "waited in vain until %s", what)
}

// becomes asserts that get returns want sooner or later.
func becomes[T any](w *world, want T, get func() T) {
	w.Helper()
	var got T
	w.within(func() bool {
		got = get()
		return assert.ObjectsAreEqual(want, got)
	})
	assert.Equal(w, want, got)
}

// refused asserts that err is an exception of this class whose message holds text.
func (w *world) refused(err error, class, text string) {
	w.Helper()
	remote, ok := errors.AsType[*records.RemoteError](err)
	if assert.True(w, ok, "want %s %q, have %v", class, text, err) {
		assert.Equal(w, class, remote.Class, remote.Message)
		assert.Contains(w, remote.Message, text)
	}
}

const (
	yarnPackage   = "org.apache.hadoop.yarn.exceptions."
	yarnException = yarnPackage + "YarnException"
	notRegistered = yarnPackage + "ApplicationMasterNotRegisteredException"
	outOfOrder    = yarnPackage + "InvalidApplicationMasterRequestException"
	noSuchAttempt = yarnPackage + "ApplicationAttemptNotFoundException"
	badResource   = yarnPackage + "InvalidResourceRequestException"
	badLabel      = yarnPackage + "InvalidLabelResourceRequestException"
	badToken      = "org.apache.hadoop.security.token.SecretManager$InvalidToken"
)

func (w *world) client(user string) *appclient.Client {
	w.Helper()
	client, err := appclient.New(w.clientConfig(user))
	require.NoError(w, err)
	w.Cleanup(func() { assert.NoError(w, client.Close()) })
	return client
}

// submit submits a managed application, by default with an idle AM.
func (w *world) submit(user string, s appclient.Submission) *appclient.Application {
	w.Helper()
	s.AMResource = cmp.Or(s.AMResource, mb(512))
	if s.Launch.Shell == "" {
		s.Launch = w.idleMaster()
	}
	app, err := w.client(user).Submit(w.Context(), s)
	require.NoError(w, err)
	w.Cleanup(func() { assert.NoError(w, app.Abort()) })
	return app
}

func (w *world) report(app *appclient.Application) records.ApplicationReport {
	w.Helper()
	report, err := app.Report(w.Context())
	require.NoError(w, err)
	return report
}

// outcome waits for the application's last report.
func (w *world) outcome(app *appclient.Application) records.ApplicationReport {
	w.Helper()
	w.until("the application ends", func() bool { return w.report(app).State.Ended() })
	return w.report(app)
}

// leaf is a queue's own name. Some releases report the whole path.
func leaf(queue string) string { return queue[strings.LastIndex(queue, ".")+1:] }

func nodesOf(containers []records.Container) (nodes []records.NodeID) {
	for _, c := range containers {
		nodes = append(nodes, c.Node)
	}
	return nodes
}

func idsOf(containers []records.Container) (ids []records.ContainerID) {
	for _, c := range containers {
		ids = append(ids, c.ID)
	}
	return ids
}
