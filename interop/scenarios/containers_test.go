package scenarios_test

import (
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

func exitCodesReachTheAM(w *world) {
	am := w.master()
	held := am.get(anywhere(2, mb(512)))
	require.NoError(w, am.start(held[0], exit("0")))
	require.NoError(w, am.start(held[1], exit("7")))
	am.endsWith(held[0], 0, "")
	am.endsWith(held[1], 7, "Container exited with a non-zero exit code 7.")
	am.rest()
	assert.Empty(w, am.heard.Completed, "a completion comes once")
	assert.EqualValues(w, 3072, am.last.Headroom.MemoryMB)
}

func aStoppedContainerIsForgottenOnceAcknowledged(w *world) {
	am := w.master()
	c := am.run(anywhere(1, mb(512)))[0]
	s := am.status(c)
	assert.Equal(w, []any{records.ContainerRunning, records.StatusUnset, mb(512)}, []any{s.State, s.ExitStatus, s.Resource})
	require.NoError(w, am.about(c, wire.NodeStop))
	am.endsWith(c, records.StatusKilledByAM, "Container killed by the ApplicationMaster.")

	time.Sleep(quiet)
	s = am.status(c)
	assert.Equal(w, []any{records.ContainerComplete, records.StatusKilledByAM}, []any{s.State, s.ExitStatus})
	am.await("the node forgets it", func() bool { return am.about(c, wire.NodeStatus) != nil })
	w.refused(am.about(c, wire.NodeStatus), yarnException, "was recently stopped")
	assert.NoError(w, am.about(c, wire.NodeStop))
	w.refused(am.start(c, idle), yarnException, "Attempt to relaunch the same container")
}

func aReleaseIsConfirmed(w *world) {
	am := w.master()
	running, unstarted := am.run(anywhere(1, mb(512)))[0], am.get(anywhere(1, mb(512)))[0]
	am.release(running, unstarted, records.Container{ID: records.ContainerID{Attempt: am.attempt, Number: 99}})
	am.endsWith(running, records.StatusAborted, "Container released by application")
	am.endsWith(unstarted, records.StatusAborted, "Container released by application")
	am.leavesItsNode(running)
	am.release(running)
	am.rest()
	assert.Empty(w, am.heard.Completed, "nothing answers for a container that the RM does not have")
}

func signalsEndContainers(w *world) {
	am := w.master()
	held := am.run(anywhere(2, mb(512)))
	for i, signal := range []records.Signal{records.SignalTerminate, records.SignalKill} {
		_, err := am.tell(held[i].Node, wire.NodeSignal, wire.NodeRequest{ID: held[i].ID, Signal: signal})
		assert.NoError(w, err)
	}
	am.endsWith(held[0], 143, "")
	am.endsWith(held[1], 137, "")
}

func anUnstartedContainerExpires(w *world) {
	am, began := w.master(), time.Now()
	c := am.get(anywhere(1, mb(1024)))[0]
	am.endsWith(c, records.StatusAborted, "Container expired since it was unused")
	assert.GreaterOrEqual(w, time.Since(began), expiry)
	w.refused(am.start(c, idle), yarnException, "This token is expired")
	am.takeOnly(0)
}
