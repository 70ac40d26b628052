package yarntest_test

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/yarntest"
)

func TestAnAMListensWhereTheClusterDials(t *testing.T) {
	greet := func(t *testing.T, c *yarntest.Cluster) {
		listen := c.NewApplication(yarntest.AppConfig{}).AMConfig().Listen
		_, err := listen(t.Context(), "tcp", "no port")
		require.Error(t, err)
		for _, address := range []string{":0", "0.0.0.0:0", "127.0.0.1:0"} {
			l, err := listen(t.Context(), "tcp", address)
			require.NoError(t, err)
			context.AfterFunc(t.Context(), func() { _ = l.Close() })
			require.Regexp(t, `^127\.0\.0\.1:[1-9]`, l.Addr().String())

			near, err := c.Dial(t.Context(), "tcp", l.Addr().String())
			require.NoError(t, err)
			far, err := l.Accept()
			require.NoError(t, err)
			_, err = io.WriteString(far, "hello")
			require.NoError(t, err)
			require.NoError(t, far.Close())
			text, err := io.ReadAll(near)
			require.NoError(t, err)
			require.Equal(t, "hello", string(text))
			require.NoError(t, near.Close())
		}
	}
	onFakeTime(t, yarntest.Config{}, greet)
	greet(t, yarntest.New(t, yarntest.Config{Loopback: true}))
}
