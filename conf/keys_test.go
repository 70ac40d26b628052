package conf

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheManualListsEveryKey(t *testing.T) {
	manual, err := os.ReadFile("../docs/configuration.md")
	require.NoError(t, err)
	var missing []string
	for key := range knownKeys {
		if !strings.Contains(string(manual), "`"+key+"`") {
			missing = append(missing, key)
		}
	}
	require.Empty(t, missing)
}
