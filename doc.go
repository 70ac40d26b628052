// Package spindle is a library for writing Hadoop YARN ApplicationMasters (AMs)
// in Go: one static binary, with no JVM. This package holds only the overview.
//
//   - [github.com/spindle-yarn/spindle/fleet] keeps declared containers running, with retries and recovery.
//   - [github.com/spindle-yarn/spindle/amrm] asks the ResourceManager (RM) for containers.
//   - [github.com/spindle-yarn/spindle/nmclient] starts and stops them on NodeManagers.
//   - [github.com/spindle-yarn/spindle/appclient] submits applications, follows them and reads their logs.
//   - [github.com/spindle-yarn/spindle/yarntest] is a fake cluster for tests and local runs.
//   - [github.com/spindle-yarn/spindle/monitor] has a status page, metrics and a timeline publisher.
//   - [github.com/spindle-yarn/spindle/records], [github.com/spindle-yarn/spindle/conf] and
//     [github.com/spindle-yarn/spindle/security] hold plain values, settings and credentials.
//
// A whole AM:
//
//	// run runs argv in n containers, and replaces those that the cluster takes away.
//	func run(ctx context.Context, cfg amrm.Config, n int, argv []string) error {
//		rm, err := amrm.Register(ctx, cfg) // on a cluster, cfg is from amrm.ConfigFromEnv
//		if err != nil {
//			return err
//		}
//		defer rm.Close()
//		nm := nmclient.New(nmclient.ConfigFor(rm))
//		defer nm.Close()
//
//		ask, err := rm.Ask(amrm.Request{Count: n, Resource: records.Resource{MemoryMB: 512, VCores: 1}})
//		for n > 0 && err == nil {
//			select {
//			case event := <-rm.Events():
//				switch e := event.(type) {
//				case amrm.Allocated: // already matched to its ask and counted off
//					nm.StartAsync(e.Container, records.Launch{Args: argv})
//				case amrm.Completed:
//					if class := e.Status.ExitStatus.Class(); class == records.ExitSucceeded {
//						n--
//					} else if class.IsFailure() {
//						err = fmt.Errorf("%v exited with %v", e.Container.ID, e.Status.ExitStatus)
//					} else { // preempted or lost
//						err = ask.Add(1)
//					}
//				case amrm.Resynced: // the RM restarted
//					go func() { _, _ = nm.ReleaseLost(ctx, rm, e.Containers) }()
//				case amrm.Rejected:
//					err = e.Err
//				case nil: // the session is over
//					return rm.Err()
//				}
//			case result := <-nm.Results():
//				if errors.Is(result.Err, nmclient.ErrUnusable) {
//					rm.Release(result.Container.ID) // comes back as Completed
//				} else {
//					err = result.Err
//				}
//			case <-ctx.Done():
//				return ctx.Err()
//			}
//		}
//		if err != nil {
//			return errors.Join(err, rm.Finish(ctx, records.Failed, err.Error()))
//		}
//		return rm.Finish(ctx, records.Succeeded, "")
//	}
package spindle
