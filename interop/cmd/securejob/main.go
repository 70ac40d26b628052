//go:build hadoop

// Securejob is the AM and the task of the tests on secure clusters. Both print
// all that they hold, as a careless user might.
//
//	securejob master FILE   runs one task
//	securejob outlive FILE  runs one task once its first tokens have expired,
//	                        and then fails if it is the first attempt
//	securejob task FILE     prints FILE from HDFS and asks the RM for its report
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/appclient/filestore"
	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

func main() {
	run := runMaster
	if os.Args[1] == "task" {
		run = runTask
	}
	if err := run(context.Background(), os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func runTask(ctx context.Context, file string) error {
	cfg, err := appclient.ConfigFromEnv()
	if err != nil {
		return err
	}
	if cfg.Identity, err = security.IdentityFromEnv(cfg.Conf); err != nil {
		return err
	}
	fmt.Printf("I am %v with %+v\n", cfg.Identity, cfg.Identity.Credentials().Tokens())
	store, path, err := filestore.Open(filestore.Config{Conf: cfg.Conf, Identity: cfg.Identity}, file)
	if err != nil {
		return err
	}
	content, err := store.Open(ctx, path, 0)
	if err != nil {
		return err
	}
	if _, err := io.Copy(os.Stdout, content); err != nil {
		return err
	}
	here, err := conf.ContainerFromEnv()
	if err != nil {
		return err
	}
	client, err := appclient.New(cfg)
	if err != nil {
		return err
	}
	report, err := client.Application(here.ID.Attempt.Application).Report(ctx)
	fmt.Println("the RM says the owner is", report.User)
	return err
}

func runMaster(ctx context.Context, file string) error {
	cfg, err := amrm.ConfigFromEnv()
	if err != nil {
		return err
	}
	cfg.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
	master, err := appclient.OpenMaster(ctx, cfg)
	if err != nil {
		return err
	}
	rm, err := amrm.Register(ctx, cfg)
	if err != nil {
		return err
	}
	fmt.Printf("%#v\n%#v\n", cfg.Credentials.Tokens(), rm.Registration())
	cfg.Logger.Info("registered", "config", cfg, "registration", rm.Registration())

	outlive := os.Args[1] == "outlive" && cfg.Attempt.Number == 1
	if outlive {
		for _, token := range cfg.Credentials.Tokens() {
			if d, err := security.ParseDelegation(token); err == nil {
				time.Sleep(time.Until(d.Expires.Add(time.Second)))
			}
		}
	}
	binary, _ := master.Binary()
	err = runContainer(rm, master, records.Launch{Args: []string{"./job", "task", file}, Files: map[string]records.LocalResource{"job": binary}})
	switch {
	case outlive:
		return errors.Join(errors.New("the first attempt fails on purpose"), err)
	case err != nil:
		return master.Finish(ctx, rm, records.Failed, err.Error())
	}
	return master.Finish(ctx, rm, records.Succeeded, "")
}

func runContainer(rm *amrm.Client, master *appclient.Master, launch records.Launch) error {
	nm := nmclient.New(nmclient.ConfigFor(rm))
	defer nm.Close()
	_, err := rm.Ask(amrm.Request{Resource: records.Resource{MemoryMB: 128, VCores: 1}})
	for err == nil {
		select {
		case event, ok := <-rm.Events():
			if !ok {
				return rm.Err()
			}
			fmt.Printf("%+v\n", event)
			switch e := event.(type) {
			case amrm.Allocated:
				nm.StartAsync(e.Container, launch)
			case amrm.Completed:
				if e.Status.ExitStatus != 0 {
					err = fmt.Errorf("the task failed: %s", e.Status.Diagnostics)
				}
				return errors.Join(err, master.Announce(appclient.Task{Name: "task", State: "ended", Container: e.Container, Status: e.Status}))
			}
		case result := <-nm.Results():
			err = result.Err
		}
	}
	return err
}
