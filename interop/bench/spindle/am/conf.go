//go:build hadoop

package main

import (
	"fmt"

	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/interop/bench/workload"
)

// loadConf loads the site files N times, and reads each of their settings.
func loadConf(r *workload.Round) error {
	return r.Measure(func() error {
		for range r.N {
			c, err := conf.FromEnv()
			if err != nil {
				return err
			}
			for i := range workload.Settings {
				if key, want := workload.Setting(i); c.Get(key) != want {
					return fmt.Errorf("%s is %q, not %q", key, c.Get(key), want)
				}
			}
		}
		return nil
	})
}
