// Package conf reads what a Hadoop program is told by its surroundings: the
// cluster's XML files, the environment of a container, and the rack of a host.
//
// Most programs need one call, in the submitter and the ApplicationMaster alike:
//
//	c, err := conf.FromEnv()
//
// It reads core-site.xml, hdfs-site.xml and yarn-site.xml as Hadoop's
// Configuration class does, with includes, final properties, variables and
// deprecated names. The keys that Spindle reads have Hadoop's defaults built in.
//
// Worker nodes often have no configuration directory, or a stale one. A
// submitter therefore puts [Config.ForContainers] into the environment of the
// ApplicationMaster, where [FromEnv] finds it. Package appclient does so for you.
//
// [ContainerFromEnv] says which container a process runs in, and [Racks] maps
// hosts to racks as the ResourceManager does.
package conf
