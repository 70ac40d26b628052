//go:build hadoop

package main

import (
	"strconv"
	"strings"
	"time"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/interop/bench/workload"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
)

// launch starts N containers, each with a command of its own, from a client that has no connections yet.
func launch(r *workload.Round, rm *amrm.Client) error {
	held, err := hold(rm, r.N)
	if err != nil {
		return err
	}
	l := records.Launch{
		Args: []string{"./worker", "--master", "am.example.com:7077", "--task", ""},
		Env:  map[string]string{},
		Files: map[string]records.LocalResource{"worker": {
			URL: "hdfs://cluster/user/alice/.staging/application_1700000000000_0001/worker", ModTime: time.UnixMilli(1_700_000_000_000), Size: 1 << 20,
		}},
	}
	for i := range 10 {
		l.Env["SETTING_"+strconv.Itoa(i)] = strings.Repeat("v", 52)
	}
	nm := nmclient.New(nmclient.ConfigFor(rm))
	defer nm.Close()
	return r.Measure(func() error {
		for i, container := range held {
			l.Args[len(l.Args)-1] = strconv.Itoa(i)
			nm.StartAsync(container, l)
		}
		for range held {
			if result := <-nm.Results(); result.Err != nil {
				return result.Err
			}
		}
		return nil
	})
}
