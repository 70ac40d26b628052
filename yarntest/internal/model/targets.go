package model

import (
	"slices"

	"github.com/spindle-yarn/spindle/records"
)

// Restartable lists the applications whose AM the cluster runs and would run again.
func (m *Cluster) Restartable() (apps []*App) {
	m.lock()
	defer m.unlock()
	for _, app := range m.alive {
		if app.MaxAttempts > 1 && !app.state.Ended() && !app.lastRun.returned() {
			apps = append(apps, app)
		}
	}
	return apps
}

// Targets lists, in a fixed order, the live containers other than AMs, or each application's last to end.
func (m *Cluster) Targets(ended bool) (ids []records.ContainerID) {
	m.lock()
	defer m.unlock()
	for _, app := range m.alive {
		if kept := app.ended.values; ended && len(kept) > 0 {
			if c := kept[(app.ended.oldest+len(kept)-1)%len(kept)]; !c.master {
				ids = append(ids, c.ID)
			}
		}
		for id, c := range app.live {
			if !ended && !c.master {
				ids = append(ids, id)
			}
		}
	}
	slices.SortFunc(ids, records.ContainerID.Compare)
	return ids
}

// RollKeysSafely rolls the keys of NM and AMRM tokens. On a real cluster the
// last roll-over is a day old, so this one waits until every AM has moved on from it.
func (m *Cluster) RollKeysSafely() {
	m.lock()
	settled := !slices.ContainsFunc(m.alive, func(app *App) bool { return app.attempt.heldKey != m.nextAMRMKey })
	m.unlock()
	if m.RollNMKey(); settled {
		m.RollAMRMKey()
	}
}
