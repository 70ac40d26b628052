// Package cluster runs real Apache Hadoop on loopback, each daemon in its own
// JVM. It needs Linux, a JDK, Maven and the build tag hadoop.
//
// A test asks for the cluster it needs:
//
//	c := cluster.Get(t, cluster.Config{HA: true})
//	cfg, err := conf.Load(c.ConfDir)
//	…
//	c.Failover(t)
//
// One cluster runs at a time, and consecutive tests with equal configurations
// share it. No daemon or container outlives the process that started it,
// however that process ends.
//
// HADOOP_VERSION picks the release and JAVA_HOME the JDK; releases before 3.4.3
// need JDK 17. What is worked out once for a release is kept under spindle/ in
// the user's cache directory.
package cluster
