// Package yarntest is a fake YARN cluster for the tests of ApplicationMasters.
//
// The real clients talk Hadoop RPC to it, with tokens, so an AM runs unchanged.
// It schedules as the CapacityScheduler does and refuses what Hadoop refuses.
// Inside testing/synctest an hour of its time takes milliseconds.
//
//	synctest.Test(t, func(t *testing.T) {
//		c := yarntest.New(t, yarntest.Config{Run: yarntest.RunFor(time.Hour, 0)})
//		app := c.NewApplication(yarntest.AppConfig{AM: myAM})
//
//		time.Sleep(30 * time.Minute)
//		c.RestartRM()
//
//		report, err := app.Wait(t.Context())
//		require.NoError(t, err)
//		require.Equal(t, records.Succeeded, report.FinalStatus)
//		require.NoError(t, app.Check())
//	})
//
// A container is a Go function, a [Body], or with [Config.Processes] a real
// process. [Start] makes a cluster outside a test, as for a program's local mode,
// and [Cluster.ClientConfig] lets a client submit to it.
//
// Faults are methods of [Cluster] and [Application]. [Cluster.Inject] breaks
// chosen calls, and [Cluster.Chaos] draws faults from a seed. docs/testing.md is
// the guide, and lists the differences from Hadoop.
package yarntest
