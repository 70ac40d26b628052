package yarntest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest/internal/capacity"
	"github.com/spindle-yarn/spindle/yarntest/internal/model"
)

// Config describes a cluster. The zero value is three nodes and one queue, in
// memory, with Hadoop's defaults.
type Config struct {
	// Nodes are those at the start. Nil means three; an empty slice, none.
	Nodes []Node
	// Queues are the children of the root queue. Nil means one, "default".
	Queues []Queue
	// QueueMappings choose queues for applications. The first that matches holds.
	QueueMappings []QueueMapping
	// Groups gives each user's groups, the primary one first.
	Groups map[string][]string

	// MinAllocation is the smallest container, and sizes are rounded up to its
	// multiples. Its zero fields mean 1,024 MB and one vcore.
	MinAllocation records.Resource
	// MaxAllocation limits a container in the amounts that it sets. So does the largest node.
	MaxAllocation records.Resource
	// DominantResources schedules by every resource. Otherwise, as by default
	// in Hadoop, only memory counts, and every grant has one vcore and no GPU.
	DominantResources bool
	// StrictRacks serves asks that are strict about a rack. Otherwise they wait
	// for ever, as in Hadoop unless yarn.scheduler.capacity.node-locality-delay is 0.
	StrictRacks bool
	// Profiles are the resource profiles that AMs are told of.
	Profiles map[string]records.Resource
	// Placement chooses who handles asks with tags or constraints.
	Placement Placement
	// Opportunistic enables opportunistic containers. Ten can wait at each node.
	Opportunistic bool
	// AutoUpdate has the RM tell nodes of updated containers, so that the AM need not.
	AutoUpdate bool
	// HA adds a standby RM, for [Cluster.Failover].
	HA bool
	// AuxServices are the nodes' auxiliary services, with the data that each returns to a start.
	AuxServices map[string][]byte
	// Collector is the address that replies give for the Timeline Service's collector.
	Collector string
	// MaxAttempts caps the attempts of applications that a client submits. Zero means 2.
	MaxAttempts int

	// GrantDelay is how long the scheduler takes to act on a change. With zero
	// it grants right after the heartbeat that asked, so that the next one delivers.
	GrantDelay time.Duration
	// ContainerExpiry is the time to start a container. Zero means 10 minutes.
	ContainerExpiry time.Duration
	// AMExpiry is how long an AM may be silent. Zero means 15 minutes.
	AMExpiry time.Duration
	// Manual leaves grants to [Application.Grant] and [Application.GrantAll].
	Manual bool

	// Run is what containers do. Nil means that they run until they are
	// stopped, unless Processes is set.
	Run Body
	// AM is Run for the AMs of applications that a client submits. See [RunAM].
	AM Body
	// Processes runs the containers that have no Body as real processes, with
	// their files localized. It needs bash, and implies Loopback.
	Processes bool
	// Loopback serves on TCP ports of this machine, each of which demands a
	// token. Such a cluster cannot run inside testing/synctest.
	Loopback bool

	// Seed decides the cluster's own choices. Zero means the environment's
	// YARNTEST_SEED or, without that, a random one.
	Seed uint64
	// HistoryLimit is how many events are kept, and how many ended containers
	// of each application. Zero means 100,000; a negative number, none.
	HistoryLimit int
	// Conf adds to the settings that clients get, as to shorten their retries.
	Conf map[string]string
}

// Node describes a NodeManager, or several that are alike.
type Node struct {
	// Count is how many. Zero means one.
	Count int
	// Host is its name. Empty means node1, node2 and so on, or with
	// [Config.Loopback] a loopback address, which a name then must be too.
	Host string
	// Rack begins with a slash. Empty means /default-rack.
	Rack string
	// Label is its partition, which serves only asks for that label.
	Label string
	// Attributes are for placement constraints. A name with no prefix gets "rm.yarn.io/".
	Attributes map[string]string
	// Resource is its size. Zero fields mean 8,192 MB and 8 vcores.
	Resource records.Resource
}

// Queue describes a queue of the CapacityScheduler. Its percentages hold in
// every partition that it can use.
type Queue struct {
	Name string
	// Capacity is its percentage of the parent. Those of siblings add up to
	// 100, or are all zero for equal parts.
	Capacity float64
	// MaxCapacity is its percentage of the parent's maximum. Zero means 100.
	MaxCapacity float64
	// UserLimit is the percentage of the queue that a user can have however
	// many others want some. Zero means 100.
	UserLimit float64
	// UserLimitFactor is the multiple of Capacity that one user can have. Zero
	// means 1, and -1 no limit.
	UserLimitFactor float64
	// MaxAMPercent is the percentage that AMs can take. Zero means no limit, where Hadoop has 10.
	MaxAMPercent float64
	// MaxAllocation lowers [Config.MaxAllocation]. Zero means the parent's.
	MaxAllocation records.Resource
	// SubmitACL says who may submit, in the form of [records.ACLs]. Whoever may
	// submit to the parent may too. If none on the way has an ACL, anyone may.
	SubmitACL string
	// NodeLabels are the partitions that it can use. Nil means the parent's, which at the root are all.
	NodeLabels []string
	// DefaultNodeLabel is that of asks which name none. Empty means the parent's.
	DefaultNodeLabel string
	// Stopped rejects new applications.
	Stopped  bool
	Children []Queue
}

// QueueMapping sends the applications of a user or of a group to a queue.
type QueueMapping struct {
	// User may be "%user", for everyone.
	User, Group string
	// Queue may hold "%user" and "%primary_group".
	Queue string
	// Override applies the mapping also to applications that name a queue.
	Override bool
}

// Placement is a handler for placement constraints.
type Placement uint8

// The values of yarn.resourcemanager.placement-constraints.handler.
const (
	PlacementDisabled Placement = iota
	PlacementScheduler
	PlacementProcessor
)

var placementHandlers = map[Placement]string{PlacementDisabled: "disabled", PlacementScheduler: "scheduler", PlacementProcessor: "placement-processor"}

const seedVariable = "YARNTEST_SEED"

func (cfg Config) withDefaults() (Config, error) {
	if cfg.Nodes == nil {
		cfg.Nodes = []Node{{Count: 3}}
	}
	if err := errors.Join(cfg.MinAllocation.Validate(), cfg.MaxAllocation.Validate()); err != nil {
		return cfg, err
	}
	if cfg.GrantDelay < 0 || cfg.ContainerExpiry < 0 || cfg.AMExpiry < 0 || cfg.MaxAttempts < 0 {
		return cfg, errors.New("a duration or Config.MaxAttempts is negative")
	}
	if placementHandlers[cfg.Placement] == "" {
		return cfg, fmt.Errorf("Config.Placement %d is no handler", cfg.Placement)
	}
	cfg.MinAllocation.MemoryMB = cmp.Or(cfg.MinAllocation.MemoryMB, 1024)
	cfg.MinAllocation.VCores = cmp.Or(cfg.MinAllocation.VCores, 1)
	cfg.MaxAttempts = cmp.Or(cfg.MaxAttempts, 2)
	cfg.ContainerExpiry = cmp.Or(cfg.ContainerExpiry, 10*time.Minute)
	cfg.AMExpiry = cmp.Or(cfg.AMExpiry, 15*time.Minute)
	cfg.HistoryLimit = cmp.Or(cfg.HistoryLimit, 100_000)
	cfg.Loopback = cfg.Loopback || cfg.Processes
	if text := os.Getenv(seedVariable); cfg.Seed == 0 && text != "" {
		var err error
		if cfg.Seed, err = strconv.ParseUint(text, 10, 64); err != nil {
			return cfg, fmt.Errorf("%s: %w", seedVariable, err)
		}
	}
	cfg.Seed = cmp.Or(cfg.Seed, 1+rand.Uint64N(1e9)) //nolint:gosec // No secret comes of it.
	return cfg, nil
}

func (cfg Config) model(runner model.Runner) (model.Config, error) {
	queues, err := capacity.NewTree(capacity.Calculator{Dominant: cfg.DominantResources, Min: cfg.MinAllocation}, queueSettings(cfg.Queues))
	out := model.Config{
		Queues: queues, Groups: maps.Clone(cfg.Groups), MaxAllocation: cfg.MaxAllocation, MaxAttempts: clamp(cfg.MaxAttempts),
		Profiles: maps.Clone(cfg.Profiles), Placement: model.Placement(cfg.Placement), AuxServices: maps.Clone(cfg.AuxServices), Collector: cfg.Collector,
		Opportunistic: cfg.Opportunistic, AutoUpdate: cfg.AutoUpdate, Manual: cfg.Manual, StrictRacks: cfg.StrictRacks,
		GrantDelay: cfg.GrantDelay, ContainerExpiry: cfg.ContainerExpiry, AMExpiry: cfg.AMExpiry,
		Seed: cfg.Seed, HistoryLimit: cfg.HistoryLimit, Runner: runner,
	}
	for _, mapping := range cfg.QueueMappings {
		out.Mappings = append(out.Mappings, model.Mapping(mapping))
	}
	return out, err
}

func clamp(n int) int32 { return int32(min(max(n, 0), 1<<31-1)) } //nolint:gosec // Clamped.

func queueSettings(queues []Queue) (settings []capacity.Settings) {
	for _, q := range queues {
		settings = append(settings, capacity.Settings{
			Name: q.Name, Capacity: q.Capacity, MaxCapacity: q.MaxCapacity, UserLimit: q.UserLimit, UserLimitFactor: q.UserLimitFactor,
			MaxAMPercent: q.MaxAMPercent, MaxAllocation: q.MaxAllocation, SubmitACL: q.SubmitACL, Labels: slices.Clone(q.NodeLabels),
			DefaultLabel: q.DefaultNodeLabel, Stopped: q.Stopped, Children: queueSettings(q.Children),
		})
	}
	return settings
}
