//go:build hadoop

package main

import "context"

var miniClusterArtifacts = []string{
	"org.apache.hadoop:hadoop-yarn-server-tests:${hadoop.release}:tests",
	"org.apache.hadoop:hadoop-common:${hadoop.release}:tests",
	"org.junit.jupiter:junit-jupiter-api:6.1.3:",
	"org.junit.platform:junit-platform-commons:6.1.3:",
	"org.opentest4j:opentest4j:1.3.0:",
}

// enterUnitTest runs the same test again and again in one process, as a suite does.
func enterUnitTest(ctx context.Context, b *bench, s side, _ int) (runner, error) {
	p, err := b.startWorkload(ctx, s, pair{spindle: "interop/bench/spindle/batch", java: jvm{
		main:      "bench.UnitTest",
		artifacts: miniClusterArtifacts,
		options:   append([]string{"-Dtest.build.data=" + b.dir, "-Djava.io.tmpdir=" + b.dir}, briefJVM...),
	}}, "unit-test", containersInJob)
	if err != nil {
		return runner{}, err
	}
	return runner{p.alone, p.close}, nil
}
