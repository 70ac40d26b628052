// Package appclient is the submitter's side of YARN: it stages files, submits an
// application, follows it, reads its logs, and reports on the cluster.
//
// A program that is both submitter and ApplicationMaster (AM) submits itself:
//
//	cfg, err := appclient.ConfigFromEnv()
//	...
//	client, err := appclient.New(cfg)
//	...
//	defer client.Close()
//	app, err := client.Submit(ctx, appclient.Submission{
//		Name:    "nightly",
//		Binary:  appclient.Self,
//		Launch:  records.Launch{Args: []string{"--master"}},
//		Files:   []appclient.File{{Source: "job.py"}},
//		Console: os.Stderr,
//	})
//	...
//	defer app.Abort() // kills it if Wait is interrupted
//	_, err = app.Wait(ctx)
//
// The same code runs on a cluster with Kerberos, after kinit: [Client.Submit]
// gathers the delegation tokens that the application needs.
//
// In the AM, [OpenMaster] gives the staged files to hand on to containers, keeps
// tokens fresh, and passes news of tasks to [Application.Tasks], from which the
// submitter learns whose logs to read.
//
// [Client.RunUnmanaged] runs an AM in this process against the real cluster,
// as under a debugger.
//
// Errors from the ResourceManager are [*records.RemoteError] and match that
// package's sentinels. An application that ends badly is an [*EndError].
package appclient
