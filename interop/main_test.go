//go:build hadoop

package interop_test

import (
	"os"
	"testing"

	"github.com/spindle-yarn/spindle/interop/cluster"
)

func TestMain(m *testing.M) {
	os.Exit(cluster.RunTests(m))
}
