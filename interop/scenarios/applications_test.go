package scenarios_test

import (
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/internal/identity"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

func (w *world) reaches(app *appclient.Application, state records.ApplicationState) {
	w.Helper()
	becomes(w, state, func() records.ApplicationState { return w.report(app).State })
}

func anUnmanagedAMRunsAndFinishes(w *world) {
	am := w.unregistered("alice", appclient.Submission{Name: "job", Tags: []string{"Nightly"}})
	w.reaches(am.app, records.ApplicationAccepted)
	require.NoError(w, am.register())
	w.reaches(am.app, records.ApplicationRunning)
	held := am.run(anywhere(1, mb(512)))[0]
	assert.EqualValues(w, 1, held.ID.Sequence())
	am.send(wire.AllocateRequest{Progress: 0.25})
	becomes(w, 0.25, func() float32 { return w.report(am.app).Progress })
	r := w.report(am.app)
	assert.Equal(w, []any{"alice", "job", "YARN", []string{"nightly"}, true, "localhost", 7, records.Undefined},
		[]any{r.User, r.Name, r.Type, r.Tags, r.Unmanaged, r.Host, r.RPCPort, r.FinalStatus})

	confirmed, err := am.finish(records.Failed, "no luck")
	assert.NoError(w, err)
	assert.True(w, confirmed)
	r = w.outcome(am.app)
	assert.Equal(w, []any{records.ApplicationFinished, records.Failed, "no luck", float32(1)}, []any{r.State, r.FinalStatus, r.Diagnostics, r.Progress})
	becomes(w, 0, func() int { return w.report(am.app).Usage.Containers })
}

func aManagedAMFinishesInTwoCalls(w *world) {
	am := w.standIn(w.submit("alice", appclient.Submission{}), 1)
	own := am.own()
	assert.EqualValues(w, 1, own.Sequence())
	assert.EqualValues(w, 3072-512, am.beat().Headroom.MemoryMB, "the AM's own container counts")

	confirmed, err := am.finish(records.Succeeded, "first")
	assert.NoError(w, err)
	assert.False(w, confirmed)
	w.until("the RM confirms", func() bool {
		confirmed, err := am.finish(records.Failed, "second")
		require.NoError(w, err)
		return confirmed
	})
	w.killMaster(own)
	r := w.outcome(am.app)
	assert.Equal(w, []any{records.ApplicationFinished, records.Succeeded, int32(1)}, []any{r.State, r.FinalStatus, r.Attempt.Number})
}

// resubmit sends a submission as it is, where appclient would check it and choose its ID.
func (w *world) resubmit(s wire.Submission) error {
	w.Helper()
	client := w.clientConfig("alice")
	cfg, err := rpc.ClientConfig(client.Conf)
	require.NoError(w, err)
	cfg.Auth = (*identity.Identity)(client.Identity).Authenticator(client.Conf)
	s.Unmanaged, s.Launch = true, wire.AppendLaunchContext(nil, wire.LaunchContext{Command: []string{"true"}})
	_, err = w.dial(cfg).Call(w.Context(), "submitApplication", wire.Wrap(wire.AppendSubmission, s))
	return err
}

func aRepeatedSubmissionChangesNothing(w *world) {
	am := w.unregistered("alice", appclient.Submission{Name: "first"})
	assert.NoError(w, w.resubmit(wire.Submission{ID: am.app.ID(), Name: "second", Queue: "shared"}))
	require.NoError(w, am.register())
	assert.Equal(w, "first", w.report(am.app).Name)
	assert.Equal(w, "default", leaf(am.registration.Queue))
}

func badSubmissionsAreRefused(w *world) {
	id := records.ApplicationID{ClusterTimestamp: 1, Number: 1}
	for text, tags := range map[string][]string{
		"Too many applicationTags": strings.Split("abcdefghijk", ""),
		"is too long":              {strings.Repeat("x", 101)},
		"only have ASCII":          {"é"},
	} {
		w.refused(w.resubmit(wire.Submission{ID: id, Tags: tags}), yarnException, text)
	}
	_, err := w.client("alice").Application(id).Report(w.Context())
	w.refused(err, yarnPackage+"ApplicationNotFoundException", "doesn't exist in RM")
	w.refused(w.refusal("erin", appclient.Submission{Queue: "tiny", AMResource: mb(2048)}), badResource, "greater than maximum allowed allocation")
}

// isShutOut asserts that an attempt is over, on its old connection and on a new one.
func (am *master) isShutOut() {
	am.Helper()
	var err error
	am.until("the attempt is over", func() bool {
		err = am.try(wire.AllocateRequest{})
		return err != nil
	})
	am.refused(err, noSuchAttempt, "doesn't exist in ApplicationMasterService cache")
	time.Sleep(quiet / 2)
	am.connect()
	am.refused(am.try(wire.AllocateRequest{}), badToken, "not found in AMRMTokenSecretManager")
}

func onlyItsOwnerKillsAnApplication(w *world) {
	am := w.master()
	am.run(anywhere(1, mb(512)))
	w.refused(w.client("bob").Application(am.app.ID()).Kill(w.Context(), ""), yarnException, "User bob cannot perform operation MODIFY_APP")
	assert.NoError(w, am.app.Kill(w.Context(), "enough"))
	r := w.outcome(am.app)
	assert.Equal(w, []any{records.ApplicationKilled, records.Killed}, []any{r.State, r.FinalStatus})
	assert.Regexp(w, "was killed by user alice.* with diagnostic message: enough", r.Diagnostics)
	am.isShutOut()
}

func aFailingAMUsesUpItsAttempts(w *world) {
	once := w.submit("alice", appclient.Submission{MaxAttempts: 1, Launch: exit("3")})
	capped := w.submit("alice", appclient.Submission{MaxAttempts: 9, Launch: exit("3")})
	for attempts, app := range map[int32]*appclient.Application{1: once, 3: capped} {
		r := w.outcome(app)
		assert.Equal(w, []any{records.ApplicationFailed, records.Failed, attempts}, []any{r.State, r.FinalStatus, r.Attempt.Number})
		assert.Regexp(w, `(?s)failed \d times.*exitCode: 3.*Failing the application`, r.Diagnostics)
	}
}

func keptContainersPassToTheNextAttempt(w *world) {
	first := w.standIn(w.submit("alice", appclient.Submission{MaxAttempts: 2, KeepContainers: true}), 1)
	running, unstarted := first.run(anywhere(2, mb(512))), first.get(anywhere(1, mb(512)))[0]
	w.killMaster(first.own())
	first.isShutOut()

	second := w.standIn(first.app, 2)
	assert.ElementsMatch(w, idsOf(running), idsOf(second.registration.Survivors))
	second.endsWith(unstarted, records.StatusAborted, "Container of a completed application")
	assert.NoError(w, second.about(running[0], wire.NodeStop))
	second.endsWith(running[0], records.StatusKilledByAM, "")
	second.release(running[1])
	second.endsWith(running[1], records.StatusAborted, "released by application")
	assert.Empty(w, second.heard.Completed, "the first AM's own container is not reported")
}

// Nothing stops the AM of an attempt that its owner fails.
func aFailedAttemptsAMCanSurviveIt(w *world) {
	first := w.standIn(w.submit("alice", appclient.Submission{MaxAttempts: 2, KeepContainers: true}), 1)
	own := records.Container{ID: first.own()}
	first.rest()
	assert.NoError(w, w.client("alice").FailAttempt(w.Context(), first.attempt))

	second := w.standIn(first.app, 2)
	assert.Equal(w, []records.ContainerID{own.ID}, idsOf(second.registration.Survivors))
	second.release(own)
	second.endsWith(own, records.StatusAborted, "released by application")
}

func otherContainersDieWithTheirAttempt(w *world) {
	first := w.standIn(w.submit("alice", appclient.Submission{MaxAttempts: 2}), 1)
	held := first.run(anywhere(1, mb(512)))
	assert.NoError(w, w.client("alice").FailAttempt(w.Context(), first.attempt))

	second := w.standIn(first.app, 2)
	assert.Empty(w, second.registration.Survivors)
	second.rest()
	assert.Empty(w, second.heard.Completed)
	assert.Equal(w, 1, w.report(second.app).Usage.Containers)
	w.refused(second.try(wire.AllocateRequest{Release: idsOf(held)}), yarnPackage+"InvalidContainerReleaseException", "not belonging to this application attempt")
}

func aSilentAMExpires(w *world) {
	am := w.master()
	began := time.Now()
	am.beat()
	r := w.outcome(am.app)
	assert.GreaterOrEqual(w, time.Since(began), expiry)
	assert.Equal(w, records.ApplicationFailed, r.State)
	assert.Contains(w, r.Diagnostics, "timed out")
	am.isShutOut()
}

// The RM holds the containers for longer than the AM does, and for less than the whole scenario takes.
func usageIsCountedInResourceSeconds(w *world) {
	am, began := w.master(), time.Now()
	held := am.get(anywhere(4, mb(1024)))
	const hold = 1500 * time.Millisecond
	time.Sleep(hold)
	u := w.report(am.app).Usage
	assert.Equal(w, []any{4, size(4096, 4)}, []any{u.Containers, u.Used})
	am.release(held...)
	am.rest()
	least, most := hold.Seconds(), time.Since(began).Seconds()
	for name, amount := range map[string]float64{"memory-mb": 4096, "vcores": 4} {
		seconds := float64(w.report(am.app).Usage.Seconds[name])
		assert.GreaterOrEqual(w, seconds, amount*least-4, "Hadoop rounds down for each container")
		assert.LessOrEqual(w, seconds, amount*most)
	}
}
