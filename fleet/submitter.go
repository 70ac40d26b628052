package fleet

import (
	"context"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/records"
)

// noteNews keeps a change for the submitter, unless it is only a step on the way.
func (f *Fleet) noteNews(t Task) {
	if t.State == Recovering || t.State == Allocated || t.State == Stopping || t.Attempt == 0 && t.State != Failed {
		return
	}
	news := appclient.Task{Name: t.String(), State: t.State.String(), Container: t.Container}
	exited := t.ExitStatus != records.StatusUnset && t.State != Starting && t.State != Running
	if exited || t.State == Failed {
		news.Status = records.ContainerStatus{ID: t.Container.ID, State: records.ContainerComplete, ExitStatus: t.ExitStatus, Diagnostics: t.Reason}
	}
	f.news = append(f.news, news)
}

// announce writes to a file, which is why it runs without the lock.
func (f *Fleet) announce() {
	f.mu.Lock()
	news := f.news
	f.news = nil
	f.mu.Unlock()
	for _, t := range news {
		if err := f.cfg.Master.Announce(t); err != nil {
			f.log.Warn("the submitter could not be told of a task", "error", err)
			return
		}
	}
}

func (c Config) finish(ctx context.Context, rm *amrm.Client, status records.FinalStatus, diagnostics string) error {
	if c.Master != nil {
		return c.Master.Finish(ctx, rm, status, diagnostics)
	}
	return rm.Finish(ctx, status, diagnostics)
}
