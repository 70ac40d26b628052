package fleet

import (
	"context"
	"fmt"
	"path"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/spindle-yarn/spindle/appclient/filestore"
	"github.com/spindle-yarn/spindle/fleet/internal/journal"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

// How long the journal's file system may keep failing. A fault at the start is
// more often a wrong path than an outage.
const (
	openPatience  = 10 * time.Second
	writePatience = 15 * time.Minute
)

// batch is entries on their way to the journal, and what waits for them.
type batch struct {
	entries []journal.Entry
	then    []func()
}

func (f *Fleet) openJournal(ctx context.Context) error {
	am := f.rm.Config()
	cfg := filestore.Config{Conf: am.Conf, Dial: am.Dial}
	if _, ok := am.Credentials.Token(records.HDFSTokenKind, ""); ok {
		cfg.Identity = security.TokenIdentity(am.Credentials) // which renewal keeps fresh
	}
	store, dir, err := filestore.Open(cfg, f.cfg.Journal)
	if err != nil {
		return err
	}
	f.store = store
	// Trying again also gets past an earlier AM that is still tidying the directory.
	return f.persist(ctx, openPatience, func() error {
		opened, err := journal.Open(ctx, store, path.Join(dir, am.Attempt.Application.String()))
		if err == nil {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.journal = opened
		}
		return err
	})
}

func (f *Fleet) persist(ctx context.Context, limit time.Duration, do func() error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, do() },
		backoff.WithMaxElapsedTime(limit),
		backoff.WithNotify(func(err error, _ time.Duration) { f.log.Warn("journal failed and will be tried again", "error", err) }))
	return backoff.LastError(err)
}

// record adds a task's present state to the next batch.
func (f *Fleet) record(r *role, i int) {
	if f.cfg.Journal == "" {
		return
	}
	t := &r.tasks[i]
	entry := journal.Entry{Role: r.Name, Index: i, Done: t.state == Succeeded}
	if !entry.Done {
		entry.Attempt, entry.Failures = int(t.attempt), t.history().failures
		if t.container != nil && t.state != Stopping {
			entry.Container = t.container.ID
		}
	}
	f.pending.entries = append(f.pending.entries, entry)
}

// onceRecorded calls then, under the lock, when all that was recorded is stored.
func (f *Fleet) onceRecorded(then func()) { f.pending.then = append(f.pending.then, then) }

// flush stores the pending batch, unless one is being stored: the slower the
// file system, the larger the batches.
func (f *Fleet) flush() {
	if f.storing {
		return
	}
	b, j := f.pending, f.journal
	f.pending = batch{}
	if j == nil || len(b.entries) == 0 {
		b.finish()
		return
	}
	f.storing = true
	f.background.Go(func() {
		err := f.persist(f.ctx, writePatience, func() error { return j.Append(f.ctx, b.entries) })
		f.locked(func() {
			if err != nil {
				f.abandoned = fmt.Errorf("write the journal: %w", err)
				return
			}
			f.storing = false
			b.finish()
		})
	})
}

func (b batch) finish() {
	for _, then := range b.then {
		then()
	}
}
