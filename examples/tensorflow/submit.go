package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/appclient/filestore"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
	"github.com/spindle-yarn/spindle/yarntest"
)

// submit runs the job from the user's machine, and returns once it has ended.
func submit(ctx context.Context, o *options) error {
	files, err := o.shippedFiles()
	if err != nil {
		return err
	}
	var cfg appclient.Config
	if o.local {
		cluster, err := yarntest.Start(yarntest.Config{Processes: true, DominantResources: true})
		if err != nil {
			return err
		}
		defer cluster.Close()
		cfg = cluster.ClientConfig()
	} else if cfg, err = clusterConfig(o); err != nil {
		return err
	}
	cfg.Logger = o.job.logger()
	client, err := appclient.New(cfg)
	if err != nil {
		return err
	}
	defer client.Close()

	if o.job.HomeDir, err = homeDir(ctx, cfg); err != nil {
		note("YARNTF_HOME_DIR will be empty: %v", err)
	}
	if o.createDomain && o.job.Domain != "" {
		createDomain(ctx, cfg, o)
	}
	s, err := o.submission(files)
	if err != nil {
		return err
	}
	if o.given["am_memory"] || o.given["am_vcores"] {
		if s.AMResource, err = fitMaster(ctx, client, s.AMResource); err != nil {
			return err
		}
	}
	app, err := client.Submit(ctx, s)
	if err == nil {
		defer app.Abort() // after Ctrl-C or an error; otherwise it has ended already
		err = follow(ctx, app, o.job.lead())
	}
	if ctx.Err() != nil && err != nil {
		return exitCodeError{fmt.Errorf("the job is killed: %w", context.Cause(ctx)), exitJobFailed}
	}
	if _, ended := errors.AsType[*appclient.EndError](err); ended {
		return exitCodeError{err, exitJobFailed}
	}
	return err
}

func clusterConfig(o *options) (appclient.Config, error) {
	cfg, err := appclient.ConfigFromEnv()
	if err == nil && o.keytab+o.principal != "" {
		cfg.Identity, err = security.KerberosIdentity(security.KerberosConfig{Keytab: o.keytab, Principal: o.principal})
	}
	return cfg, err
}

// fitMaster lowers the AM's size to the cluster's maximum. The AM does so for the tasks.
func fitMaster(ctx context.Context, client *appclient.Client, size records.Resource) (records.Resource, error) {
	limit, err := client.MaxResource(ctx)
	if err != nil || size.Fits(limit) {
		return size, err
	}
	note("the ApplicationMaster's %v is lowered to the cluster's maximum: %v", size, size.Min(limit))
	return size.Min(limit), nil
}

// homeDir is the URL of the user's home on the default file system.
func homeDir(ctx context.Context, cfg appclient.Config) (string, error) {
	store, _, err := filestore.Open(filestore.Config{Conf: cfg.Conf, Identity: cfg.Identity, Dial: cfg.Dial}, "")
	if err != nil {
		return "", err
	}
	defer store.Close()
	home, err := store.Home(ctx)
	if err != nil {
		return "", err
	}
	return store.URL(home), nil
}

func (o *options) submission(files []appclient.File) (appclient.Submission, error) {
	encoded, err := o.job.encode()
	credentials := new(security.Credentials)
	credentials.SetSecretKey(secretAlias, records.NewSecret([]byte(rand.Text())))
	return appclient.Submission{
		Name:      o.job.Name,
		Type:      "YARNTF",
		Queue:     o.queue,
		Priority:  int32(o.amPriority),
		NodeLabel: o.label,
		Lifetime:  seconds(o.lifetimeS),

		Binary:     o.binary,
		Launch:     records.Launch{Args: []string{asMaster}, Stdout: "AppMaster.stdout", Stderr: "AppMaster.stderr"},
		AMResource: records.Resource{MemoryMB: int64(o.amMemory), VCores: int32(o.amVCores)},
		Files:      append(files, appclient.File{Name: jobFile, Content: encoded}),

		MaxAttempts:    int32(o.attempts),
		AttemptWindow:  time.Duration(max(o.attemptWindowMS, 0)) * time.Millisecond,
		KeepContainers: o.keepContainers,

		Credentials: credentials,
		ShipKeytab:  o.keytab != "" && !o.local,
		Console:     os.Stderr,
	}, err
}
