package scenarios_test

import (
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/records"
)

// headroom asserts on the megabytes in each AM's replies, once the scheduler has had its turn.
func (w *world) headroom(masters []*master, want ...int64) {
	w.Helper()
	time.Sleep(quiet)
	becomes(w, want, func() (got []int64) {
		for _, am := range masters {
			got = append(got, am.beat().Headroom.MemoryMB)
		}
		return got
	})
}

// The queue has 4,915 MB and may grow to 9,216. A user gets at least half of it, and at most 7,372 MB.
func headroomUnderAUserLimit(w *world) {
	first, second, bob := w.masterIn("alice", "shared"), w.masterIn("alice", "shared"), w.masterIn("bob", "shared")
	all := []*master{first, second, bob}
	held := first.get(anywhere(2, mb(512)))
	second.get(anywhere(1, mb(512)))
	bob.get(anywhere(1, mb(512)))
	w.headroom(all, 1024, 1024, 2048) // nobody asks, so each user has half of the queue

	first.release(held[0])
	w.headroom(all, 1536, 1536, 2048)

	first.ask(anywhere(99, mb(512)))
	held = first.takeOnly(14)
	w.headroom(all, 0, 0, 512) // alice alone asks, and is stopped by the factor

	first.ask(anywhere(0, mb(512)))
	w.headroom(all, 0, 0, 512)

	first.release(held[:10]...)
	w.headroom(all, 0, 0, 2048)

	bob.ask(strict(anywhere(1, mb(512))))
	second.ask(strict(anywhere(1, mb(512))))
	w.headroom(all, 0, 0, 2048) // both ask for what cannot be had

	bob.ask(anywhere(99, mb(512)))
	bob.takeOnly(8)
	w.headroom(all, 1024, 1024, 0) // each has half of what the two hold

	first.release(held[10:]...)
	w.headroom(all, 2048, 2048, 0)
}

// The parent may grow to 6,144 MB, and adhoc to half of that. A queue's limit is
// as of when the scheduler last served it, so it lags while the queue asks for nothing.
func headroomInNestedQueues(w *world) {
	etl, adhoc, outside := w.masterIn("alice", "etl"), w.masterIn("bob", "adhoc"), w.masterIn("alice", "default")
	all := []*master{etl, adhoc, outside}
	for _, am := range all {
		am.get(anywhere(1, mb(512)))
	}
	w.headroom(all, 2048, 512, 2560)

	adhoc.ask(anywhere(99, mb(512)))
	borrowed := adhoc.takeOnly(5)
	w.headroom(all, 2048, 0, 2560) // adhoc is at its own maximum

	etl.ask(anywhere(99, mb(512)))
	etl.takeOnly(5)
	w.headroom(all, 0, 0, 2560) // and now the parent is at its

	etl.ask(anywhere(0, mb(512)))
	adhoc.ask(anywhere(0, mb(512)))
	adhoc.release(borrowed[:4]...)
	w.headroom(all, 0, 512, 2560) // etl has not heard of the room

	etl.ask(strict(anywhere(1, mb(512))))
	w.headroom(all, 512, 512, 2560)

	outside.get(anywhere(15, mb(512)))
	w.headroom(all, 0, 0, 0) // the cluster is full
}

func headroomHasEveryResource(w *world) {
	am := w.master()
	am.get(anywhere(1, mb(512)))
	am.rest()
	assert.Equal(w, size(1536, 1).With(records.GPU, 1), am.last.Headroom)
	am.get(anywhere(1, mb(1024).With(records.GPU, 1)))
	am.rest()
	assert.Equal(w, size(1024, 1), am.last.Headroom)
}

func anUnmanagedAMIsSureOfHeadroomOnlyOnceItAsks(w *world) {
	am := w.master()
	time.Sleep(quiet)
	assert.Contains(w, []int64{0, 3072}, am.beat().Headroom.MemoryMB, "none on 3.5.0 and the fake, and all of it on 3.3.6")
	am.get(anywhere(1, mb(512)))
	w.headroom([]*master{am}, 2560)
}

// The queue has 614 MB, which rounds up to 1,024, and a user at the limit gets one more container.
func theUserLimitFactorCapsOneUser(w *world) {
	am := w.masterIn("erin", "ops")
	am.ask(anywhere(9, mb(512)))
	am.takeOnly(3)
	assert.Zero(w, am.last.Headroom.MemoryMB)
}

func (w *world) queueOf(user, named string) string {
	w.Helper()
	am := w.masterIn(user, named)
	assert.Equal(w, leaf(w.report(am.app).Queue), leaf(am.registration.Queue))
	return leaf(am.registration.Queue)
}

func mappingsChooseQueuesForUsersAndGroups(w *world) {
	assert.Equal(w, "etl", w.queueOf("dave", ""))
	assert.Equal(w, "etl", w.queueOf("dave", "default"))
	assert.Equal(w, "shared", w.queueOf("dave", "shared"))
	assert.Equal(w, "ops", w.queueOf("carol", ""))
	assert.Equal(w, "default", w.queueOf("alice", ""))
}

func aMappingCanOverrideTheQueue(w *world) {
	assert.Equal(w, "urgent", w.queueOf("bob", "labelled"))
}

func (w *world) refusal(user string, s appclient.Submission) error {
	s.Launch = idle
	_, err := w.client(user).Submit(w.Context(), s)
	return err
}

func submitACLsAreEnforced(w *world) {
	for _, user := range []string{"dave", "carol", "erin"} { // by name, by group, and by the parent's ACL
		assert.Equal(w, "ops", w.queueOf(user, "ops"))
	}
	w.refused(w.refusal("alice", appclient.Submission{Queue: "ops"}), yarnException,
		"org.apache.hadoop.security.AccessControlException: User alice does not have permission to submit")
}

func unusableQueuesRejectApplications(w *world) {
	for queue, text := range map[string]string{"nowhere": "to unknown queue: nowhere", "staff": "to non-leaf queue", "closed": "root.staff.closed is STOPPED"} {
		var end *appclient.EndError
		if assert.ErrorAs(w, w.refusal("erin", appclient.Submission{Queue: queue}), &end) {
			assert.Equal(w, records.ApplicationFailed, end.Report.State)
			assert.Contains(w, end.Report.Diagnostics, text)
		}
	}
}

func anAMWaitsForTheQueuesLimitOnAMs(w *world) {
	s := appclient.Submission{Queue: "tiny", AMResource: mb(1024)}
	first := w.submit("erin", s)
	w.standIn(first, 1)
	second := w.submit("erin", s)
	time.Sleep(quiet)
	assert.Equal(w, records.ApplicationAccepted, w.report(second).State)
	assert.Contains(w, w.report(second).Diagnostics, "Queue's AM resource limit exceeded")
	assert.NoError(w, first.Abort())
	w.standIn(second, 1)
}
