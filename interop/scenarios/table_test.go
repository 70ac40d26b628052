package scenarios_test

import (
	"time"

	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

// A setup is a cluster and the scenarios that run on it. The real cluster's
// settings are derived from the fake's, and its scenarios run in this order.
type setup struct {
	name   string
	config yarntest.Config
	// together says that the scenarios mostly wait, and do not disturb each other.
	together  bool
	scenarios []func(*world)
}

var table = []setup{
	{name: "queues", config: threeNodes, scenarios: []func(*world){
		aGrantAnswersItsAsk,
		countsAreAbsolute,
		aCountSentAfterTheGrantRevivesTheAsk,
		theRMCountsDownOnlyTheRowsThatItUsed,
		lowerPrioritiesAndIDsComeFirst,
		memoryIsRoundedAndVCoresAreIgnored,
		theMaximumFollowsNodesAndQueues,
		aStrictAskKeepsToItsHost,
		aStrictRackStarvesUnderALocalityDelay,
		aStrictAskWithTheWrongRackHoldsUpNoOther,
		theBlacklistTakesHostsAndRacks,
		aNodeIsReservedForALargeAsk,

		antiAffinitySpreadsContainers,
		affinityAndAttributesChooseNodes,
		cardinalityCapsANode,
		theSchedulerRefusesChangesToARequest,
		theSchedulerDropsRequestsThatComeWithATotal,
		opportunisticContainersGiveWay,
		anIncreaseNeedsTheAMToTellTheNode,
		aDecreaseReachesTheNodeByItself,
		anIncreaseWaitsForRoom,
		containersArePromotedAndDemoted,
		badUpdatesComeBackAsErrors,

		headroomUnderAUserLimit,
		headroomInNestedQueues,
		anUnmanagedAMIsSureOfHeadroomOnlyOnceItAsks,
		theUserLimitFactorCapsOneUser,
		mappingsChooseQueuesForUsersAndGroups,
		submitACLsAreEnforced,
		unusableQueuesRejectApplications,
		anAMWaitsForTheQueuesLimitOnAMs,

		anUnmanagedAMRunsAndFinishes,
		aManagedAMFinishesInTwoCalls,
		aRepeatedSubmissionChangesNothing,
		badSubmissionsAreRefused,
		onlyItsOwnerKillsAnApplication,
		aFailingAMUsesUpItsAttempts,
		keptContainersPassToTheNextAttempt,
		aFailedAttemptsAMCanSurviveIt,
		otherContainersDieWithTheirAttempt,
		usageIsCountedInResourceSeconds,

		exitCodesReachTheAM,
		aStoppedContainerIsForgottenOnceAcknowledged,
		aReleaseIsConfirmed,
		signalsEndContainers,
		oneInvalidItemFailsAWholeHeartbeat,
		responseIDsComeInSequence,
		callsOutOfOrderAreRefused,
		nodesRefuseBadStarts,
		nodesRefuseStrangersAndUnknownContainers,

		aLostRequestHasNoEffect,
		aLostReplyIsSentAgain,
		aStartWhoseReplyWasLostHasHappened,
		anRMRestartPreservesRunningWork,
		aReleaseBeforeItsNodeReportsIsHonoured,
		aNodeThatRestartsLosesItsContainers,
		aDecommissionedNodeDrains,
	}},
	{name: "resources", config: gpusAndLabels, scenarios: []func(*world){
		vcoresAreScheduled,
		namedResourcesAreScheduled,
		headroomHasEveryResource,
		labelsChoosePartitions,
		aQueuesLabelIsTheDefault,
		badLabelsAreRefused,
		theProcessorTakesEveryRequestAsNew,
		theProcessorRejectsWhatItCannotPlace,
		theRMCanTellNodesOfUpdates,
		aMappingCanOverrideTheQueue,
		preemptionComesWithNotice,
		aLostNodeTakesItsContainersAndCanRejoin,
		aFailoverPreservesRunningWork,
	}},
	{name: "defaults", config: shortLived, together: true, scenarios: []func(*world){
		featuresThatAreOffAreRefused,
		aStrictRackIsServedWithoutALocalityDelay,
		opportunisticAsksAreGuaranteedWhereTheFeatureIsOff,
		anUnstartedContainerExpires,
		anUnusedIncreaseIsTakenBack,
		aSilentAMExpires,
		theAMRMTokenRollsOver,
		aNewNMTokenComesWithTheNextContainer,
	}},
}

const (
	east, west = "/east", "/west"
	zone       = "nm.yarn.io/zone"
)

// threeNodes has 12 GB, scheduled by memory alone.
var threeNodes = yarntest.Config{
	Nodes: []yarntest.Node{
		{Rack: east, Resource: size(4096, 8), Attributes: map[string]string{zone: "a"}},
		{Rack: east, Resource: size(4096, 8), Attributes: map[string]string{zone: "b"}},
		{Rack: west, Resource: size(4096, 8), Attributes: map[string]string{zone: "c"}},
	},
	MinAllocation: mb(512),
	MaxAllocation: size(8192, 4),
	Placement:     yarntest.PlacementScheduler,
	Opportunistic: true,
	MaxAttempts:   3,
	Queues: []yarntest.Queue{
		{Name: "default", Capacity: 25, UserLimitFactor: 4},
		{Name: "shared", Capacity: 40, MaxCapacity: 75, UserLimit: 50, UserLimitFactor: 1.5},
		{Name: "team", Capacity: 25, MaxCapacity: 50, Children: []yarntest.Queue{
			{Name: "etl", Capacity: 75, UserLimitFactor: 4},
			{Name: "adhoc", Capacity: 25, MaxCapacity: 50, UserLimitFactor: 8},
		}},
		{Name: "staff", Capacity: 10, SubmitACL: "erin", Children: []yarntest.Queue{
			{Name: "ops", Capacity: 50, SubmitACL: "dave ops"},
			{Name: "tiny", Capacity: 25, UserLimitFactor: 40, MaxAMPercent: 10, MaxAllocation: size(1024, 2)},
			{Name: "closed", Capacity: 25, Stopped: true},
		}},
	},
	Groups:        map[string][]string{"alice": {"users"}, "bob": {"users"}, "carol": {"users", "ops"}, "dave": {"users"}, "erin": {"users"}},
	QueueMappings: []yarntest.QueueMapping{{User: "dave", Queue: "etl"}, {Group: "ops", Queue: "ops"}},
}

// gpusAndLabels schedules every resource, on one plain node and one with a label.
var gpusAndLabels = yarntest.Config{
	Nodes: []yarntest.Node{
		{Resource: size(4096, 4).With(records.GPU, 2)},
		{Resource: size(2048, 4), Label: "fast"},
	},
	MinAllocation:     mb(512),
	MaxAllocation:     size(4096, 4).With(records.GPU, 2),
	DominantResources: true,
	Placement:         yarntest.PlacementProcessor,
	AutoUpdate:        true,
	HA:                true,
	Queues: []yarntest.Queue{
		{Name: "default", Capacity: 50, UserLimitFactor: 2},
		{Name: "urgent", Capacity: 25, UserLimitFactor: 4},
		{Name: "labelled", Capacity: 25, UserLimitFactor: 4, DefaultNodeLabel: "fast"},
	},
	QueueMappings: []yarntest.QueueMapping{{User: "bob", Queue: "urgent", Override: true}},
}

const expiry = 7 * time.Second

// shortLived has Hadoop's optional features off, and little patience.
var shortLived = yarntest.Config{
	Nodes:           []yarntest.Node{{Rack: east, Resource: size(32768, 32)}},
	StrictRacks:     true,
	MinAllocation:   mb(1024),
	MaxAllocation:   size(8192, 4),
	Queues:          []yarntest.Queue{{Name: "default", Capacity: 100}},
	AMExpiry:        expiry,
	ContainerExpiry: expiry,
}

func size(memoryMB int64, vcores int32) records.Resource {
	return records.Resource{MemoryMB: memoryMB, VCores: vcores}
}

func mb(n int64) records.Resource { return size(n, 1) }
