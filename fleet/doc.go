// Package fleet keeps the containers that an AM declares running.
//
// Describe the work as roles, each a number of tasks with one size and one way
// to launch them, and call [Run]. The fleet asks for containers, starts tasks in
// order, retries those that fail, replaces those that are preempted or lost,
// avoids bad nodes, and reports the outcome to the RM. With a journal, the next
// attempt of the AM adopts the tasks that still run and skips those that are done.
//
// A task is not started again until its earlier container is known to have
// ended, or that container's node has been silent for [Config.StopTimeout].
//
// # What may run twice
//
// A task runs again after it failed, was preempted or was lost, and when its
// gang restarts. A task that had succeeded runs again only if
//   - its node was lost, or the container was killed, before the RM heard of the success;
//   - the AM died after it heard of the success and before the journal held it;
//   - the RM restarted while no AM was running, and so forgot the success; or
//   - the AM restarted and there is no journal.
//
// Two runs of one task overlap only if the earlier one is on a node that the AM
// cannot reach, or if a restarted AM is told of it later than
// [Config.AdoptTimeout] or, without a journal, later than at registration. It is
// then stopped as soon as it is reported.
package fleet
