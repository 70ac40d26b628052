// Package monitor holds three ways to watch an ApplicationMaster. Each is a
// package of its own, so that a program links only those that it uses, and each
// works with or without package fleet.
//
//   - [github.com/spindle-yarn/spindle/monitor/statuspage] serves a page at the
//     application's tracking URL.
//   - [github.com/spindle-yarn/spindle/monitor/metrics] reports to Prometheus.
//   - [github.com/spindle-yarn/spindle/monitor/timeline] publishes events to
//     YARN's Timeline Service, where they outlast the application.
//
// docs/monitoring.md is the guide.
package monitor
