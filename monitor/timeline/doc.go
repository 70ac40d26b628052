// Package timeline publishes an application's events to version 1 or 1.5 of
// YARN's Timeline Service, where they outlast the application.
//
//	pub := timeline.New(timeline.ConfigFor(rm))
//	defer pub.Close()
//	pub.Publish(timeline.Entity{Type: "MY_JOB", ID: id, Events: []timeline.Event{{Type: "STARTED"}}})
//
// Publishing never waits and never fails the job. What is published is sent in
// order and in batches, and is kept while the server is away, up to 32 MiB. What
// does not fit, or is refused, is dropped and logged; [Publisher.Flush] reports
// it to a caller who wants to know. On a cluster without the service, a
// publisher does nothing.
package timeline
