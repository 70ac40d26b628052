package amrm

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spindle-yarn/spindle/amrm/internal/ledger"
	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// The RM's replies reveal none of these settings.
const (
	placementHandlerKey = "yarn.resourcemanager.placement-constraints.handler"
	schedulerKey        = "yarn.resourcemanager.scheduler.class"
	autoCorrectKey      = "yarn.resourcemanager.scheduler.autocorrect.container.allocation"
)

var (
	errPlacementDisabled = fmt.Errorf("tags and constraints (see %s): %w", placementHandlerKey, records.ErrFeatureDisabled)
	errPlacementUnknown  = fmt.Errorf("tags and constraints need Hadoop 3.1: %w", records.ErrUnsupported)
)

// schedulerAnswers fails for an update that the cluster's scheduler would take and never answer.
func schedulerAnswers(settings *conf.Config, how records.UpdateType) error {
	class := settings.Trimmed(schedulerKey)
	class = class[strings.LastIndexByte(class, '.')+1:]
	if class == "FifoScheduler" || class == "FairScheduler" && (how == records.Increase || how == records.Decrease) {
		return fmt.Errorf("the %s never answers such an update: %w", class, records.ErrFeatureDisabled)
	}
	return nil
}

// ignoresScheduling reports whether the RM, which has just accepted the scheduling
// requests in request, only skipped a field that it does not know, as Hadoop 2 does.
func (h *heart) ignoresScheduling(ctx context.Context, request ledger.Heartbeat) bool {
	if h.readsScheduling || request.Scheduling == 0 || h.cfg.Conf.Trimmed(placementHandlerKey) != "disabled" {
		return false
	}
	// The settings may just be incomplete. Under a response ID that is used up, the probe changes nothing.
	_, err := h.rpc.Call(ctx, wire.MethodAllocate, wire.AppendSchedulingProbe(nil, request.ResponseID))
	_, answered := thrown(err)
	h.readsScheduling = answered && !errors.Is(err, records.ErrNotRegistered)
	return err == nil
}
