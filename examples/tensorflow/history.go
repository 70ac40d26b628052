package main

import (
	"context"
	"time"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/monitor/timeline"
	"github.com/spindle-yarn/spindle/records"
)

// Hops's entities in the Timeline Service. Their events are these with _START and _END.
const (
	attemptEntity   = "YARNTF_APP_ATTEMPT"
	containerEntity = "YARNTF_CONTAINER"
)

// publishHistory returns when the fleet has ended.
func publishHistory(rm *amrm.Client, domain string, events <-chan fleet.Event) {
	cfg := timeline.ConfigFor(rm)
	cfg.Domain = domain
	publisher := timeline.New(cfg)
	defer publisher.Close()
	publish := func(entity, id, suffix string, at time.Time, info map[string]any) {
		publisher.Publish(timeline.Entity{
			Type: entity, ID: id, Filters: map[string]string{"user": publisher.User()},
			Events: []timeline.Event{{Type: entity + suffix, Time: at, Info: info}},
		})
	}

	attempt := rm.Config().Attempt.String()
	publish(attemptEntity, attempt, "_START", time.Now(), nil)
	started := map[string]records.ContainerID{} // by task
	for event := range events {
		change, ok := event.(fleet.TaskChanged)
		if !ok {
			continue
		}
		t := change.Task
		if id, running := started[t.String()]; t.State == fleet.Starting {
			started[t.String()] = t.Container.ID
			publish(containerEntity, t.Container.ID.String(), "_START", t.Since,
				map[string]any{"Node": t.Container.Node.String(), "Resources": t.Container.Resource.String()})
		} else if running && t.State != fleet.Running && t.State != fleet.Stopping {
			delete(started, t.String())
			exit := t.ExitStatus
			if exit == records.StatusUnset && t.State != fleet.Failed {
				exit = records.StatusKilledByAM
			}
			publish(containerEntity, id.String(), "_END", t.Since, map[string]any{"State": "COMPLETE", "Exit Status": int(exit)})
		}
	}
	publish(attemptEntity, attempt, "_END", time.Now(), nil)
}

// createDomain is the submitter's part. As in Hops, the job runs even if it fails.
func createDomain(ctx context.Context, client appclient.Config, o *options) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	publisher := timeline.New(timeline.Config{Conf: client.Conf, Identity: client.Identity, Dial: client.Dial})
	defer publisher.Close()
	publisher.PublishDomain(timeline.Domain{ID: o.job.Domain, Readers: o.viewACLs, Writers: o.modifyACLs})
	if err := publisher.Flush(ctx); err != nil {
		note("the timeline domain %s was not created: %v", o.job.Domain, err)
	}
}
