// Package nmclient is an ApplicationMaster's side of the NodeManagers: it
// starts, stops, watches and upgrades the containers that package amrm obtains.
//
//	nm := nmclient.New(nmclient.ConfigFor(rm))
//	defer nm.Close()
//	for {
//		select {
//		case ev, ok := <-rm.Events():
//			if !ok {
//				return rm.Err()
//			}
//			if ev, ok := ev.(amrm.Allocated); ok {
//				nm.StartAsync(ev.Container, records.Launch{Args: argv})
//			}
//		case res := <-nm.Results():
//			if errors.Is(res.Err, nmclient.ErrUnusable) {
//				rm.Release(res.Container.ID) // and ask for another
//			} else if res.Err != nil {
//				return res.Err
//			}
//		}
//	}
//
// # Calls
//
// Each call has two forms. StartAsync and its like return at once and put one
// [Result] on [Client.Results]. Start and its like wait, and put nothing there.
// Either form has read its arguments when it returns, so the caller may change
// them. If the context of a waiting call ends, a call that was not yet sent is
// withdrawn; otherwise the error also matches [ErrUncertain].
//
// Calls on one container take effect in the order in which they were made,
// whatever their form, so a stop never overtakes a start. Calls to one node
// share a connection and, where YARN allows, a request.
//
// A call that needs the container's process, such as Signal or Restart, waits
// while the container is being launched, for [Config.RetryFor] at most. It fails
// rather than keep a later stop waiting.
//
// # Faults
//
// A node that does not answer is tried again for [Config.RetryFor], and does not
// hold up the others. A start whose reply was lost runs once and is reported as
// it turned out. A signal, reinitialization, upgrade, restart or rollback whose
// reply was lost cannot be repeated safely, and fails with [ErrUncertain].
//
// A start succeeds when the node has accepted it. If a file cannot be fetched or
// the program cannot be run, that comes from the RM, as the container's completion.
package nmclient
