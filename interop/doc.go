// Package interop holds the tests that run Spindle against real Apache Hadoop.
//
// They need Linux, a JDK and Maven, and carry the build tag hadoop:
//
//	make test-hadoop
//	make test-hadoop RUN=TestCluster HADOOP_VERSION=3.4.3
//
// Package cluster starts the daemons, package relay stands between a client and
// a daemon to watch or break their conversation, and the directory java holds
// the programs that play the other side with Hadoop's own classes. Tests whose
// names end in Core are the ones that CI runs.
package interop
