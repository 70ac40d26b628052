//go:build hadoop

package cluster

import (
	"os/exec"
	"path/filepath"
	"strconv"
)

// Most of a daemon's start goes on loading classes. The first cluster to run a
// kind of daemon therefore saves its classes, as the JVM parsed them, in a
// class data sharing archive that later JVMs map into memory.

const archiveName = "classes.jsa"

func (h *Hadoop) archiveDir(main, jars string) string {
	return filepath.Join(h.cache, "archive"+filepath.Ext(main)+"-"+digest(jars))
}

// useArchive returns the option that loads an archive. A JVM goes on without
// one that is missing or that it cannot use.
func (h *Hadoop) useArchive(main, jars string) []string {
	if path := filepath.Join(h.archiveDir(main, jars), archiveName); exists(path) {
		return []string{"-XX:SharedArchiveFile=" + path, "-Xlog:disable"}
	}
	return nil
}

func (d *Daemon) saveArchive() {
	if !d.Running() {
		return
	}
	h := d.cluster.hadoop
	// Only speed depends on this. A JDK before 17 cannot do it, and then the
	// empty directory keeps us from asking again.
	_ = makeOnce(h.archiveDir(d.main, d.jars), func(tmp string) error {
		_ = exec.Command(h.tool("jcmd"), strconv.Itoa(d.PID()), "VM.cds", "static_dump", filepath.Join(tmp, archiveName)).Run()
		return nil
	})
}
