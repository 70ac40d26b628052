// Package amrm is an ApplicationMaster's side of the ResourceManager (RM).
//
// [Register] starts a session that heartbeats by itself. The AM says what it wants
// with [Client.Ask], [Client.Release] and [Client.Blacklist], none of which waits,
// and reads what happens from [Client.Events]:
//
//	rm, err := amrm.Register(ctx, cfg)
//	if err != nil {
//		return err
//	}
//	defer rm.Close()
//	if _, err := rm.Ask(amrm.Request{Count: n, Resource: size}); err != nil {
//		return err
//	}
//	for event := range rm.Events() {
//		switch event := event.(type) {
//		case amrm.Allocated:
//			// Start event.Container through package nmclient.
//		case amrm.Completed:
//			if n--; n == 0 {
//				return rm.Finish(ctx, records.Succeeded, "")
//			}
//		}
//	}
//	return rm.Err()
//
// The client matches each grant to an ask (one that names its host, then its rack,
// then any; the oldest first), counts it off, and releases what no ask can use. It
// resends lost heartbeats, follows token roll-over and RM failover, and restates
// everything to an RM that has restarted.
//
// # Guarantees
//
//  1. Every grant is delivered once, matched to one ask, or is released.
//  2. A delivered container yields one [Completed], never two: on the RM's report
//     or on the caller's release. A restarted RM does not report containers that
//     were unstarted or whose node died meanwhile; see [Resynced].
//  3. Once things are quiet, the RM's view of asks, releases and blacklist equals the
//     client's, whatever was lost, repeated or restarted in between. Requests handed
//     to the RM's placement processor cannot be cancelled; their surplus is released.
//  4. A heartbeat never waits for the reader of events, a rack script or a host
//     lookup. A slow reader loses no event.
//  5. One invalid ask never holds up the others: it is refused at the call, or
//     comes back in a [Rejected] event.
//  6. Nothing hangs, panics or exits the process. Every wait ends with its context,
//     and the error that ends a client is typed; see [Client.Err].
//  7. Memory follows what is outstanding, not what has happened.
package amrm
