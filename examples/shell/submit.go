package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
	"github.com/spindle-yarn/spindle/yarntest"
)

// submit runs the job from the user's machine, and returns once it has ended.
func submit(ctx context.Context, o options) (err error) {
	var cfg appclient.Config
	if o.local {
		cluster, err := yarntest.Start(yarntest.Config{Processes: true})
		if err != nil {
			return err
		}
		defer cluster.Close()
		cfg = cluster.ClientConfig()
	} else if cfg, err = clusterConfig(o); err != nil {
		return err
	}
	cfg.Logger = slog.Default()
	client, err := appclient.New(cfg)
	if err != nil {
		return err
	}
	defer client.Close()

	app, err := client.Submit(ctx, appclient.Submission{
		Name:       "shell: " + o.launch.Args[0],
		Queue:      o.queue,
		Binary:     o.binary,
		Launch:     records.Launch{Args: masterArgs(os.Args[1:])},
		Files:      appclient.ParseFiles(o.files, o.archives),
		ShipKeytab: o.keytab != "" && !o.local,
		Console:    os.Stderr,
	})
	if err != nil {
		return err
	}
	defer app.Abort() // after Ctrl-C or an error; otherwise it has ended already
	return printOutput(ctx, app, o.count)
}

func clusterConfig(o options) (appclient.Config, error) {
	cfg, err := appclient.ConfigFromEnv()
	if errors.Is(err, conf.ErrNotFound) {
		return cfg, fmt.Errorf("%w, or try --local", err)
	}
	if err == nil && o.keytab+o.principal != "" {
		cfg.Identity, err = security.KerberosIdentity(security.KerberosConfig{Keytab: o.keytab, Principal: o.principal})
	}
	return cfg, err
}

// printOutput prints each task's output as it ends, so that none is mixed with another's.
func printOutput(ctx context.Context, app *appclient.Application, count int) error {
	printed := map[string]bool{} // a second attempt runs every task again
	for task, err := range app.Tasks(ctx) {
		if err != nil {
			return err
		}
		switch id := task.Container.ID; {
		case task.State == failed:
			// A command that never started has no logs; YARN's diagnostics say why.
			_ = app.CopyLog(ctx, os.Stdout, id, "stdout")
			why := task.Status.Diagnostics
			if tail, err := app.TailLog(ctx, id, "stderr", 4096); err == nil && task.Status.ExitStatus > 0 {
				why = "the end of its stderr:\n" + cmp.Or(tail, "(nothing)")
			}
			_, _ = app.Wait(ctx) // so that it ends as failed, not as killed
			return fmt.Errorf("%s failed with exit status %s; %s", id, task.Status.ExitStatus, strings.TrimSpace(why))
		case task.State == succeeded && !printed[task.Name]:
			printed[task.Name] = true
			if err := app.CopyLog(ctx, os.Stdout, id, "stdout"); err != nil {
				return err
			}
			if err := app.CopyLog(ctx, os.Stderr, id, "stderr"); err != nil {
				return err
			}
		}
	}
	_, err := app.Wait(ctx)
	if err == nil && len(printed) < count {
		return errors.New("the job succeeded, but the cluster has not kept the logs that hold its output")
	}
	return err
}
