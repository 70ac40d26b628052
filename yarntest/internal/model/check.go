package model

import (
	"fmt"
	"slices"

	"github.com/spindle-yarn/spindle/records"
)

// mostDebts bounds the findings that are kept for one application.
const mostDebts = 100

// owe notes that the AM has failed one of its duties.
func (app *App) owe(format string, args ...any) {
	if len(app.debts) == mostDebts {
		app.debtsLeftOut++
		return
	}
	app.debts = append(app.debts, fmt.Sprintf(format, args...))
}

func (app *App) checkLaunch(id records.ContainerID, l records.Launch) {
	if slices.ContainsFunc(l.Tokens, func(t records.Token) bool { return t.Kind == records.AMRMTokenKind }) {
		app.owe("%v was handed the AMRM token", id)
	}
}

// noteLeaks finds what an AM that reports success still holds. It cannot
// have known of the grants in its last reply, nor of survivors not yet reported.
func (app *App) noteLeaks() {
	for _, c := range sorted(app.live) {
		switch {
		case c.master || !c.booked:
		case c.state == Acquired && c.reply != app.replies:
			app.owe("%v leaked: it was neither started nor released when the AM finished", c.ID)
		case c.state == Running && !c.task.killed && !c.unreported:
			app.owe("%v leaked: it was still running when the AM finished; stop it first, as with StopAll", c.ID)
		}
	}
}

// Debts lists the duties that app's AM has failed so far.
func (m *Cluster) Debts(app *App) []string {
	m.lock()
	defer m.unlock()
	debts := slices.Clone(app.debts)
	if app.debtsLeftOut > 0 {
		debts = append(debts, fmt.Sprintf("and %d more", app.debtsLeftOut))
	}
	for _, c := range sorted(app.live) {
		if c.state == Acquired && c.booked && !app.state.Ended() {
			debts = append(debts, fmt.Sprintf("%v leaked: it is neither started nor released", c.ID))
		}
	}
	return debts
}
