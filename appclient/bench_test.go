package appclient_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

// BenchmarkSubmit times staging small files, submitting, and cleaning up after a kill.
func BenchmarkSubmit(b *testing.B) {
	for _, files := range []int{0, 100, 1000} {
		b.Run(strconv.Itoa(files)+"-files", func(b *testing.B) {
			r := newRig(b, yarntest.Config{HistoryLimit: -1})
			s := appclient.Submission{Launch: records.Launch{Shell: "true"}}
			for i := range files {
				s.Files = append(s.Files, appclient.File{Name: strconv.Itoa(i), Content: make([]byte, 1024)})
			}
			for b.Loop() {
				app, _, err := r.SubmitUnmanaged(b.Context(), s)
				require.NoError(b, err)
				require.NoError(b, app.Abort())
			}
		})
	}
}
