package timeline

import (
	"fmt"
	"strings"

	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/records"
)

// Follow publishes the history of f's tasks. Call it before [fleet.Fleet.Run],
// and [Publisher.Close] after that has returned.
//
// A task is an entity of type SPINDLE_TASK, with an ID such as
// application_1_0001_worker_3 and the filters application, role and user. Its
// events are named for the states in which a run begins or ends: RUNNING,
// SUCCEEDED, FAILED, STOPPED, and BACKING_OFF or WAITING before another run.
// Their details are attempt, container, node, logs, exitStatus and reason.
func (p *Publisher) Follow(f *fleet.Fleet) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if f == nil || !p.Enabled() || p.closing {
		return
	}
	events := f.Events(p.ctx)
	p.followers.Go(func() {
		for event := range events {
			if changed, ok := event.(fleet.TaskChanged); ok {
				p.publishTask(f.Application(), changed.Task)
			}
		}
	})
}

func (p *Publisher) publishTask(app records.ApplicationID, t fleet.Task) {
	info := map[string]any{"attempt": t.Attempt}
	switch t.State {
	case fleet.Recovering, fleet.Allocated, fleet.Starting, fleet.Stopping:
		return
	case fleet.Running: // its status and reason are the last run's
	default:
		if t.ExitStatus != records.StatusUnset {
			info["exitStatus"] = t.ExitStatus
		}
		if t.Reason != "" {
			info["reason"] = t.Reason
		}
	}
	if logs := t.LogURL(); logs != "" {
		info["container"], info["node"], info["logs"] = t.Container.ID, t.Container.Node, logs
	}
	p.Publish(Entity{
		Type: "SPINDLE_TASK", ID: fmt.Sprintf("%v_%s_%d", app, t.Role, t.Index),
		Filters: map[string]string{"application": app.String(), "role": t.Role, "user": p.user},
		Events:  []Event{{Type: strings.ToUpper(strings.ReplaceAll(t.State.String(), " ", "_")), Time: t.Since, Info: info}},
	})
}
