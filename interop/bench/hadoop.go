//go:build hadoop

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

const user = "alice"

// hadoop is a real cluster with HDFS and one node.
type hadoop struct {
	*cluster.Cluster
	client *appclient.Client
	config appclient.Config
	// env is a submitter's.
	env []string
	// masterOptions is a file from which each JVM in a container takes options.
	masterOptions string
}

func (b *bench) startHadoop(ctx context.Context) error {
	if b.hadoop != nil {
		return nil
	}
	dir, err := os.MkdirTemp(b.dir, "hadoop-")
	if err != nil {
		return err
	}
	h := &hadoop{masterOptions: filepath.Join(dir, "master.options")}
	h.Cluster, err = cluster.Start(ctx, filepath.Join(dir, "cluster"), cluster.Config{
		HDFS: true, MemoryOnly: true,
		Nodes: []cluster.Node{{MemoryMB: 32768, VCores: 256}},
		Settings: cluster.Settings{
			"yarn.nodemanager.admin-env": "JDK_JAVA_OPTIONS=@" + h.masterOptions,
			// The one node stands for many, which would each be given a container at once.
			"yarn.scheduler.capacity.per-node-heartbeat.maximum-offswitch-assignments": "100",
		},
	})
	if err != nil {
		return err
	}
	h.env, h.config.Identity = append(h.Env(), "HADOOP_USER_NAME="+user), security.SimpleIdentity(user)
	if h.config.Conf, err = conf.Load(h.ConfDir); err == nil {
		h.client, err = appclient.New(h.config)
	}
	if err != nil {
		h.Close()
		return err
	}
	b.hadoop = h
	return nil
}

func (b *bench) stopHadoop() {
	if h := b.hadoop; h != nil {
		_ = h.client.Close() // there is nothing left to lose
		h.Close()
		b.hadoop = nil
	}
}

// awaitIdle waits until no container is left to take CPU from the next turn.
func (h *hadoop) awaitIdle(ctx context.Context) error {
	for {
		for node, err := range h.client.Nodes(ctx, records.NodeRunning) {
			if err != nil || node.Containers == 0 {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// latest returns the application that was submitted last.
func (h *hadoop) latest(ctx context.Context) (latest records.ApplicationReport, err error) {
	for report, failure := range h.client.Applications(ctx, records.ApplicationFilter{}) {
		if err = errors.Join(err, failure); report.ID.Number > latest.ID.Number {
			latest = report
		}
	}
	return latest, err
}

// checkLatest is the check that a side did the whole job: its application
// succeeded, and the node has the logs of that many containers.
func (h *hadoop) checkLatest(ctx context.Context, containers int) error {
	if err := h.awaitIdle(ctx); err != nil {
		return err
	}
	app, err := h.latest(ctx)
	if err != nil {
		return err
	}
	ran, err := os.ReadDir(filepath.Join(h.NMs[0].Dir, "userlogs", app.ID.String()))
	if err == nil && (app.FinalStatus != records.Succeeded || len(ran) != containers) {
		err = fmt.Errorf("%v ended as %v after %d containers, not %d", app.ID, app.FinalStatus, len(ran), containers)
	}
	return err
}
