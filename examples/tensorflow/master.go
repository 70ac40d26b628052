package main

import (
	"context"
	"encoding/json/v2"
	"errors"
	"net/http"
	"sync"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/monitor/metrics"
	"github.com/spindle-yarn/spindle/monitor/statuspage"
	"github.com/spindle-yarn/spindle/records"
)

func masterMain(ctx context.Context) error {
	j, err := loadJob()
	if err != nil {
		return err
	}
	cfg, err := amrm.ConfigFromEnv()
	if err != nil {
		return err
	}
	cfg.Logger = j.logger()
	return runMaster(ctx, cfg, j)
}

// runMaster is the ApplicationMaster: a training, and what lets others see it.
func runMaster(ctx context.Context, cfg amrm.Config, j *job) error {
	auth, err := mutualTLS(cfg.Credentials)
	if err != nil {
		return err
	}
	master, err := appclient.OpenMaster(ctx, cfg)
	if err != nil {
		return err
	}
	defer master.Close()
	rm, err := amrm.Register(ctx, cfg)
	if err != nil {
		return err
	}
	defer rm.Close()
	cfg = rm.Config()

	listener, address, err := listen(ctx, cfg)
	if err != nil {
		return err
	}
	defer listener.Close()
	t, err := newTraining(j, rm, master, address)
	if err != nil { // another attempt would do no better
		return exitCodeError{errors.Join(err, master.Finish(ctx, rm, records.Failed, err.Error())), exitJobFailed}
	}
	defer serveRendezvous(listener, auth, t.roster, cfg.Logger).Close()

	page, err := statuspage.Start(rm, statuspage.Config{Title: j.Name, Fleet: t.fleet, Handlers: map[string]http.Handler{
		"/metrics": metrics.Handler(rm, metrics.Config{Fleet: t.fleet}),
		"/tensorboard": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json; charset=utf-8")
			_ = json.MarshalWrite(w, t.roster.tensorBoards()) // the visitor may have left
		}),
	}})
	if err != nil {
		return err
	}
	defer page.Close()

	var history sync.WaitGroup
	defer history.Wait()
	events := t.fleet.Events(context.WithoutCancel(ctx))
	history.Go(func() { publishHistory(rm, j.Domain, events) })

	if err := t.fleet.Run(ctx); err != nil {
		return exitCodeError{err, exitJobFailed}
	}
	return nil
}
