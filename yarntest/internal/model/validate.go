package model

import (
	"slices"
	"strings"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// validate refuses a whole heartbeat for one item that is invalid.
func (m *Cluster) validate(a *attempt, req wire.AllocateRequest) *records.RemoteError {
	if len(req.Rows) > 0 {
		largest := m.maximum(a.app)
		for _, r := range req.Rows {
			if err := m.validateRow(a.app, r, largest); err != nil {
				return err
			}
		}
	}
	if slices.Contains(req.Blacklist, wire.AnyLocation) {
		return invalidBlacklist.with("Cannot add * to the blacklist!")
	}
	for _, id := range req.Release {
		if id.Attempt != a.ID && !a.app.KeepContainers {
			return invalidRelease.with("Cannot release container : %v not belonging to this application attempt : %v", id, a.ID)
		}
	}
	return nil
}

func (m *Cluster) validateRow(app *App, r wire.AskRow, largest records.Resource) *records.RemoteError {
	var label string
	if r.Label != nil || r.Name == wire.AnyLocation {
		label = app.labelOf(r)
	}
	if label != "" && len(m.partitions) == 1 && m.partitions[0].label == "" {
		return invalidLabel.with("Invalid resource request, node label not enabled but request contains label expression")
	}
	const refusal = "Invalid resource request! Cannot allocate containers as requested resource is "
	size := m.known(r.Resource)
	for _, t := range m.types {
		if amount := size.Get(t.Name).Value; amount < 0 {
			return invalidResource.with(refusal+"less than 0! Requested resource type=[%s], Requested resource=%v", t.Name, size)
		} else if amount > largest.Get(t.Name).Value {
			return invalidResource.with(refusal+"greater than maximum allowed allocation. Requested resource type=[%s], "+
				"Requested resource=%v, maximum allowed allocation=%v", t.Name, size, largest)
		}
	}
	switch q := app.queue; {
	case label == "" || q == nil:
	case r.Name != wire.AnyLocation:
		return invalidLabel.with("Invalid resource request, queue=%s specified node label expression in a resource request has resource name = %s", q.Name, r.Name)
	case strings.Contains(label, "&&"):
		return invalidLabel.with("Invalid resource request, queue=%s specified more than one node label in a node label expression, node label expression = %s", q.Name, label)
	case !q.CanUse(label):
		return invalidLabel.with("Invalid resource request, queue=%s doesn't have permission to access all labels in resource request. "+
			"labelExpression of resource request=%s. Queue labels=%s", q.Name, label, strings.Join(q.Labels, ","))
	case m.partition(label) == nil:
		return invalidLabel.with("Invalid label resource request, cluster do not contain , label= %s", label)
	}
	return nil
}
