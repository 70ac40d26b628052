// Each runs every argument as a shell script in a container of its own. It is both
// the submitter and, on a node, the AM.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/records"
)

const asMaster = "--master"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := start(ctx, os.Args[1:])
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func start(ctx context.Context, args []string) error {
	if len(args) > 0 && args[0] == asMaster {
		cfg, err := amrm.ConfigFromEnv()
		if err != nil {
			return err
		}
		return run(ctx, cfg, args[1:])
	}
	cfg, err := appclient.ConfigFromEnv()
	if err != nil {
		return err
	}
	return submit(ctx, cfg, args)
}

func submit(ctx context.Context, cfg appclient.Config, scripts []string) error {
	client, err := appclient.New(cfg)
	if err != nil {
		return err
	}
	defer client.Close()
	app, err := client.Submit(ctx, appclient.Submission{
		Name:    "each",
		Binary:  appclient.Self,
		Launch:  records.Launch{Args: append([]string{asMaster}, scripts...)},
		Console: os.Stderr,
	})
	if err != nil {
		return err
	}
	defer app.Abort() // it matters only after an interrupt
	_, err = app.Wait(ctx)
	return err
}
