//go:build hadoop

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spindle-yarn/spindle/internal/sasl"
	"github.com/spindle-yarn/spindle/interop/bench/stub"
	"github.com/spindle-yarn/spindle/interop/bench/workload"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

// stubbed is a workload that runs against the stub.
type stubbed struct {
	workload string
	nodes    int
	private  bool
	// jvm is steadyJVM if nil.
	jvm []string
	// expect says how the stub behaves, and what it must have seen when a round is over.
	expect func(n int) (stub.Plan, stub.Tally)
}

func (w stubbed) enter(ctx context.Context, b *bench, s side, size int) (runner, error) {
	site, err := w.newSite(b)
	if err != nil {
		return runner{}, err
	}
	if w.jvm == nil {
		w.jvm = steadyJVM
	}
	programs := pair{"interop/bench/spindle/am", jvm{main: "bench.Master", conf: site.dir, options: w.jvm}, site.env}
	p, err := b.startWorkload(ctx, s, programs, w.workload, size)
	if err != nil {
		site.Close()
		return runner{}, err
	}
	plan, want := w.expect(size)
	return runner{
		round: func() (sample, error) {
			site.Expect(plan)
			got, err := p.round(site.Open, site.Shut)
			return got, cmp.Or(err, site.saw(want))
		},
		close: func() error {
			site.Close()
			return p.close()
		},
	}, nil
}

// A site is a stub, with the files and the environment that YARN would give an AM.
type site struct {
	*stub.Cluster
	dir string
	env []string
}

func (w stubbed) newSite(b *bench) (*site, error) {
	protection, level := sasl.Authentication, "authentication"
	if w.private {
		protection, level = sasl.Privacy, "privacy"
	}
	dir, err := os.MkdirTemp(b.dir, "site-")
	if err != nil {
		return nil, err
	}
	c, err := stub.Start(w.nodes, protection)
	if err != nil {
		return nil, err
	}
	core := [][2]string{{"hadoop.rpc.protection", level}, {"site.root", "/data/alice"}}
	yarn := [][2]string{
		{"yarn.resourcemanager.scheduler.address", c.Scheduler},
		{"yarn.resourcemanager.placement-constraints.handler", "scheduler"},
	}
	for i := range workload.Settings {
		if key, value := workload.Setting(i); i%3 == 0 {
			core = append(core, [2]string{key, strings.Replace(value, "/data/alice", "${site.root}", 1)})
		} else {
			yarn = append(yarn, [2]string{key, value})
		}
	}
	env, err := writeSite(dir, core, yarn, c.Master, c.Token())
	if err != nil {
		c.Close()
		return nil, err
	}
	return &site{c, dir, env}, nil
}

// writeSite puts an AM's files in dir, and returns its environment.
func writeSite(dir string, core, yarn [][2]string, master records.ContainerID, token records.Token) ([]string, error) {
	var credentials security.Credentials
	credentials.AddToken(token)
	tokens, err := credentials.MarshalBinary()
	for name, data := range map[string][]byte{"core-site.xml": siteFile(core), "yarn-site.xml": siteFile(yarn), "tokens": tokens} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return []string{
		"HADOOP_CONF_DIR=" + dir, "YARN_CONF_DIR=" + dir, "HADOOP_TOKEN_FILE_LOCATION=" + filepath.Join(dir, "tokens"), "CONTAINER_ID=" + master.String(),
	}, err
}

func siteFile(settings [][2]string) []byte {
	text := []byte("<?xml version=\"1.0\"?>\n<configuration>\n")
	for _, s := range settings {
		text = fmt.Appendf(text, "  <property>\n    <name>%s</name>\n    <value>%s</value>\n  </property>\n", s[0], s[1])
	}
	return append(text, "</configuration>\n"...)
}

// saw is the check that a side did the whole job.
func (s *site) saw(want stub.Tally) error {
	if got := s.Tally(); got != want {
		return fmt.Errorf("the stub saw\n\t%+v, not\n\t%+v", got, want)
	}
	return nil
}
