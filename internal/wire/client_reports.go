package wire

import (
	"cmp"
	"maps"
	"slices"

	"github.com/spindle-yarn/spindle/internal/pb"
	"github.com/spindle-yarn/spindle/records"
)

// ApplicationReport is a report with what only an unmanaged AM may see.
type ApplicationReport struct {
	records.ApplicationReport

	// AMRMToken is there between the launch of an unmanaged attempt and its registration.
	AMRMToken records.Token
}

// Hadoop fills fields that have no value with these.
const (
	unavailable       = "N/A"
	labelNotSet       = "<Not set>"
	defaultPartition  = "<DEFAULT_PARTITION>"
	noAttempt, noPort = -1, -1
)

func available(text string) string {
	if text == unavailable || text == labelNotSet || text == defaultPartition {
		return ""
	}
	return text
}

func tokenUnlessZero(t records.Token) []byte {
	if t.IsZero() {
		return nil
	}
	return AppendToken(nil, t)
}

// AppendApplicationReport appends the body of an ApplicationReportProto.
func AppendApplicationReport(b []byte, a ApplicationReport) []byte {
	deadline := &pb.ReportedTimeout{ApplicationTimeoutType: new(lifetimeTimeout), ExpireTime: new("UNLIMITED")}
	if !a.Deadline.IsZero() {
		deadline.ExpireTime = deadlineMessage(a.Deadline).ExpireTime
	}
	return AppendGenerated(b, &pb.ApplicationReport{
		ApplicationId:               AppendApplicationID(nil, a.ID),
		CurrentApplicationAttemptId: AppendAttemptID(nil, cmp.Or(a.Attempt, records.AttemptID{Application: a.ID, Number: noAttempt})),
		User:                        &a.User,
		Name:                        &a.Name,
		ApplicationType:             &a.Type,
		Queue:                       &a.Queue,
		ApplicationTags:             a.Tags,
		Priority:                    &pb.Priority{Priority: &a.Priority},
		UnmanagedApplication:        &a.Unmanaged,
		AppNodeLabelExpression:      new(cmp.Or(a.NodeLabel, labelNotSet)),
		AmNodeLabelExpression:       new(cmp.Or(a.AMNodeLabel, defaultPartition)),
		YarnApplicationState:        new(int32(a.State)),
		FinalApplicationStatus:      new(int32(a.FinalStatus)),
		Diagnostics:                 &a.Diagnostics,
		Progress:                    &a.Progress,
		Host:                        new(cmp.Or(a.Host, unavailable)),
		RpcPort:                     new(cmp.Or(int32(a.RPCPort), noPort)),
		TrackingUrl:                 new(cmp.Or(a.TrackingURL, unavailable)),
		OriginalTrackingUrl:         new(cmp.Or(a.OriginalTrackingURL, unavailable)),
		ClientToAmToken:             tokenUnlessZero(a.ClientToken),
		AmRmToken:                   tokenUnlessZero(a.AMRMToken),
		StartTime:                   new(Millis(a.Started)),
		LaunchTime:                  new(Millis(a.Launched)),
		FinishTime:                  new(Millis(a.Finished)),
		AppTimeouts:                 []*pb.ReportedTimeoutEntry{{ApplicationTimeoutType: new(lifetimeTimeout), ApplicationTimeout: deadline}},
		AppResourceUsage:            usageMessage(a.Usage),
		LogAggregationStatus:        unlessZero(int32(a.LogAggregation)),
	})
}

// ApplicationReport reads an ApplicationReportProto.
func (r Reader) ApplicationReport() ApplicationReport {
	m := &pb.ApplicationReport{}
	r.Generated(m)
	a := records.ApplicationReport{
		ID:                  r.Nested(m.ApplicationId).ApplicationID(),
		User:                m.GetUser(),
		Name:                m.GetName(),
		Type:                m.GetApplicationType(),
		Queue:               m.GetQueue(),
		Tags:                m.ApplicationTags,
		Priority:            m.GetPriority().GetPriority(),
		Unmanaged:           m.GetUnmanagedApplication(),
		NodeLabel:           available(m.GetAppNodeLabelExpression()),
		AMNodeLabel:         available(m.GetAmNodeLabelExpression()),
		State:               records.ApplicationState(m.GetYarnApplicationState()),
		FinalStatus:         records.FinalStatus(m.GetFinalApplicationStatus()),
		Diagnostics:         available(m.GetDiagnostics()),
		Progress:            m.GetProgress(),
		Host:                available(m.GetHost()),
		RPCPort:             int(max(m.GetRpcPort(), 0)),
		TrackingURL:         available(m.GetTrackingUrl()),
		OriginalTrackingURL: available(m.GetOriginalTrackingUrl()),
		ClientToken:         r.Nested(m.ClientToAmToken).Token(),
		Started:             Time(m.GetStartTime()),
		Launched:            Time(m.GetLaunchTime()),
		Finished:            Time(m.GetFinishTime()),
		Usage:               r.usage(m.AppResourceUsage),
		LogAggregation:      records.LogAggregationStatus(m.GetLogAggregationStatus()),
	}
	if attempt := r.Nested(m.CurrentApplicationAttemptId).AttemptID(); attempt.Number > 0 {
		a.Attempt = attempt
	}
	for _, t := range m.AppTimeouts {
		a.Deadline = parseDeadline(t.GetApplicationTimeout().GetExpireTime())
	}
	return ApplicationReport{a, r.Nested(m.AmRmToken).Token()}
}

func usageMessage(u records.ApplicationUsage) *pb.ApplicationUsage {
	entries := func(seconds map[string]int64) (list []*pb.ResourceSeconds) {
		for _, name := range slices.Sorted(maps.Keys(seconds)) {
			list = append(list, &pb.ResourceSeconds{Key: &name, Value: new(seconds[name])})
		}
		return list
	}
	return &pb.ApplicationUsage{
		NumUsedContainers:      new(int32(u.Containers)),
		NumReservedContainers:  new(int32(u.ReservedContainers)),
		UsedResources:          AppendResource(nil, u.Used),
		ReservedResources:      AppendResource(nil, u.Reserved),
		NeededResources:        AppendResource(nil, u.Needed),
		QueueUsagePercentage:   &u.QueuePercent,
		ClusterUsagePercentage: &u.ClusterPercent,
		MemorySeconds:          new(u.Seconds["memory-mb"]),
		VcoreSeconds:           new(u.Seconds["vcores"]),

		ApplicationResourceUsageMap:          entries(u.Seconds),
		ApplicationPreemptedResourceUsageMap: entries(u.PreemptedSeconds),
	}
}

// usage reads as zero the -1 that Hadoop reports once an application has ended.
func (r Reader) usage(m *pb.ApplicationUsage) records.ApplicationUsage {
	seconds := func(list []*pb.ResourceSeconds) (byName map[string]int64) {
		for _, entry := range list {
			if byName == nil {
				byName = map[string]int64{}
			}
			byName[entry.GetKey()] = entry.GetValue()
		}
		return byName
	}
	resource := func(b []byte) records.Resource { return r.Nested(b).Resource().Max(records.Resource{}) }
	return records.ApplicationUsage{
		Containers:         int(max(m.GetNumUsedContainers(), 0)),
		ReservedContainers: int(max(m.GetNumReservedContainers(), 0)),
		Used:               resource(m.GetUsedResources()),
		Reserved:           resource(m.GetReservedResources()),
		Needed:             resource(m.GetNeededResources()),
		QueuePercent:       m.GetQueueUsagePercentage(),
		ClusterPercent:     m.GetClusterUsagePercentage(),
		Seconds:            seconds(m.GetApplicationResourceUsageMap()),
		PreemptedSeconds:   seconds(m.GetApplicationPreemptedResourceUsageMap()),
	}
}

// AppendAttemptReport appends the body of an ApplicationAttemptReportProto.
func AppendAttemptReport(b []byte, a records.AttemptReport) []byte {
	m := &pb.AttemptReport{
		ApplicationAttemptId:        AppendAttemptID(nil, a.ID),
		YarnApplicationAttemptState: new(int32(a.State)),
		Diagnostics:                 &a.Diagnostics,
		Host:                        new(cmp.Or(a.Host, unavailable)),
		RpcPort:                     new(cmp.Or(int32(a.RPCPort), noPort)),
		TrackingUrl:                 new(cmp.Or(a.TrackingURL, unavailable)),
		OriginalTrackingUrl:         new(cmp.Or(a.OriginalTrackingURL, unavailable)),
		StartTime:                   new(Millis(a.Started)),
		FinishTime:                  new(Millis(a.Finished)),
	}
	if a.AMContainer != (records.ContainerID{}) {
		m.AmContainerId = AppendContainerID(nil, a.AMContainer)
	}
	return AppendGenerated(b, m)
}

// AttemptReport reads an ApplicationAttemptReportProto.
func (r Reader) AttemptReport() records.AttemptReport {
	m := &pb.AttemptReport{}
	r.Generated(m)
	return records.AttemptReport{
		ID:                  r.Nested(m.ApplicationAttemptId).AttemptID(),
		State:               records.AttemptState(m.GetYarnApplicationAttemptState()),
		Diagnostics:         available(m.GetDiagnostics()),
		AMContainer:         r.Nested(m.AmContainerId).ContainerID(),
		Host:                available(m.GetHost()),
		RPCPort:             int(max(m.GetRpcPort(), 0)),
		TrackingURL:         available(m.GetTrackingUrl()),
		OriginalTrackingURL: available(m.GetOriginalTrackingUrl()),
		Started:             Time(m.GetStartTime()),
		Finished:            Time(m.GetFinishTime()),
	}
}

// AppendContainerReport appends the body of a ContainerReportProto.
func AppendContainerReport(b []byte, c records.ContainerReport) []byte {
	b = AppendMessage(b, 1, AppendContainerID, c.ID)
	b = AppendMessage(b, 2, AppendResource, c.Resource)
	b = AppendMessage(b, 3, AppendNodeID, c.Node)
	b = AppendMessage(b, 4, AppendPriority, c.Priority)
	b = AppendInt(AppendInt(b, 5, Millis(c.Created)), 6, Millis(c.Finished))
	b = AppendBytes(AppendBytes(b, 7, c.Diagnostics), 8, c.LogURL)
	b = AppendInt(AppendInt(b, 9, c.ExitStatus), 10, c.State)
	return AppendExecutionType(AppendBytes(b, 11, c.NodeURL), 12, c.ExecutionType)
}

// ContainerReport reads a ContainerReportProto.
func (r Reader) ContainerReport() (c records.ContainerReport) {
	for r.Next() {
		switch r.Field() {
		case 1:
			c.ID = r.Message().ContainerID()
		case 2:
			c.Resource = r.Message().Resource()
		case 3:
			c.Node = r.Message().NodeID()
		case 4:
			c.Priority = r.Message().Priority()
		case 5:
			c.Created = Time(r.Int64())
		case 6:
			c.Finished = Time(r.Int64())
		case 7:
			c.Diagnostics = available(r.Text())
		case 8:
			c.LogURL = r.Text()
		case 9:
			c.ExitStatus = records.ExitStatus(r.Int32())
		case 10:
			c.State = records.ContainerState(r.Int32())
		case 11:
			c.NodeURL = r.Text()
		case 12:
			c.ExecutionType = r.ExecutionType()
		}
	}
	return c
}

// AppendQueueReport appends the body of a QueueInfoProto.
func AppendQueueReport(b []byte, q records.QueueReport) []byte {
	return AppendGenerated(b, queueMessage(q))
}

func queueMessage(q records.QueueReport) *pb.QueueReport {
	u := q.Usage
	m := &pb.QueueReport{
		QueueName: &q.Name, QueuePath: &q.Path, State: new(int32(q.State)),
		Capacity: &q.Capacity, MaximumCapacity: &q.MaxCapacity, CurrentCapacity: &q.UsedCapacity,
		AccessibleNodeLabels: q.NodeLabels, DefaultNodeLabelExpression: unlessZero(q.DefaultNodeLabel),
		PreemptionDisabled: new(!q.Preemptable),
		QueueStatistics: &pb.QueueUsage{
			NumAppsRunning: new(int64(u.RunningApplications)), NumAppsPending: new(int64(u.PendingApplications)),
			NumActiveUsers:      new(int64(u.ActiveUsers)),
			AllocatedContainers: new(int64(u.AllocatedContainers)),
			PendingContainers:   new(int64(u.PendingContainers)),
			ReservedContainers:  new(int64(u.ReservedContainers)),
			AvailableMemoryMb:   &u.Available.MemoryMB, AvailableVcores: new(int64(u.Available.VCores)),
			AllocatedMemoryMb: &u.Allocated.MemoryMB, AllocatedVcores: new(int64(u.Allocated.VCores)),
			PendingMemoryMb: &u.Pending.MemoryMB, PendingVcores: new(int64(u.Pending.VCores)),
			ReservedMemoryMb: &u.Reserved.MemoryMB, ReservedVcores: new(int64(u.Reserved.VCores)),
		},
	}
	for _, child := range q.Children {
		m.ChildQueues = append(m.ChildQueues, queueMessage(child))
	}
	return m
}

// QueueReport reads a QueueInfoProto.
func (r Reader) QueueReport() records.QueueReport {
	m := &pb.QueueReport{}
	r.Generated(m)
	return queueReport(m)
}

func queueReport(m *pb.QueueReport) records.QueueReport {
	u := m.GetQueueStatistics()
	q := records.QueueReport{
		// Releases before 3.4 have no path, and the fair scheduler's names are paths.
		Name: m.GetQueueName(), Path: cmp.Or(m.GetQueuePath(), m.GetQueueName()), State: records.QueueState(m.GetState()),
		Capacity: m.GetCapacity(), MaxCapacity: m.GetMaximumCapacity(), UsedCapacity: m.GetCurrentCapacity(),
		NodeLabels: m.AccessibleNodeLabels, DefaultNodeLabel: m.GetDefaultNodeLabelExpression(),
		Preemptable: !m.GetPreemptionDisabled(),
		Usage: records.QueueUsage{
			RunningApplications: int(u.GetNumAppsRunning()), PendingApplications: int(u.GetNumAppsPending()),
			ActiveUsers:         int(u.GetNumActiveUsers()),
			AllocatedContainers: int(u.GetAllocatedContainers()),
			PendingContainers:   int(u.GetPendingContainers()),
			ReservedContainers:  int(u.GetReservedContainers()),
			Available:           records.Resource{MemoryMB: u.GetAvailableMemoryMb(), VCores: int32(u.GetAvailableVcores())},
			Allocated:           records.Resource{MemoryMB: u.GetAllocatedMemoryMb(), VCores: int32(u.GetAllocatedVcores())},
			Pending:             records.Resource{MemoryMB: u.GetPendingMemoryMb(), VCores: int32(u.GetPendingVcores())},
			Reserved:            records.Resource{MemoryMB: u.GetReservedMemoryMb(), VCores: int32(u.GetReservedVcores())},
		},
	}
	for _, child := range m.ChildQueues {
		q.Children = append(q.Children, queueReport(child))
	}
	return q
}

// AppendNodeCounts appends the body of a YarnClusterMetricsProto.
func AppendNodeCounts(b []byte, n records.NodeCounts) []byte {
	return AppendGenerated(b, &pb.NodeCounts{
		NumNodeManagers: new(int32(n.Active + n.Unhealthy + n.Decommissioning)),
		NumActiveNms:    new(int32(n.Active)), NumUnhealthyNms: new(int32(n.Unhealthy)),
		NumDecommissioningNms: new(int32(n.Decommissioning)), NumDecommissionedNms: new(int32(n.Decommissioned)),
		NumLostNms: new(int32(n.Lost)), NumRebootedNms: new(int32(n.Rebooted)), NumShutdownNms: new(int32(n.Shutdown)),
	})
}

// NodeCounts reads a YarnClusterMetricsProto.
func (r Reader) NodeCounts() records.NodeCounts {
	m := &pb.NodeCounts{}
	r.Generated(m)
	return records.NodeCounts{
		Active: int(m.GetNumActiveNms()), Unhealthy: int(m.GetNumUnhealthyNms()),
		Decommissioning: int(m.GetNumDecommissioningNms()), Decommissioned: int(m.GetNumDecommissionedNms()),
		Lost: int(m.GetNumLostNms()), Rebooted: int(m.GetNumRebootedNms()), Shutdown: int(m.GetNumShutdownNms()),
	}
}
