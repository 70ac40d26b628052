package amrm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unsafe"

	"github.com/spindle-yarn/spindle/amrm/internal/ledger"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// DefaultPartition as a [Request.NodeLabel] means the nodes that have no label.
const DefaultPartition = "<DEFAULT_PARTITION>"

// Request describes containers that the AM wants. The client copies what it needs,
// so the caller may reuse the slices.
type Request struct {
	// Count is how many. Zero means one.
	Count int
	// Resource is the size of each, which the RM rounds up.
	Resource records.Resource
	// Profile names one of [Registration.Profiles]. Amounts set in Resource override it.
	Profile string
	// Priority orders this AM's asks: lower numbers are served first.
	Priority int32

	// Hosts and Racks are where the containers should run. Hosts are named as the RM
	// names them, and their racks are looked up. Racks start with a slash.
	Hosts, Racks []string
	// Strict allows no other place. Without it they are preferences. The
	// CapacityScheduler serves a strict rack only if its node-locality-delay is 0,
	// whatever the client: name the rack's hosts instead.
	Strict bool
	// NodeLabel picks a partition. Empty means the application's, or else the queue's.
	NodeLabel string
	// ExecutionType is a wish: a cluster without opportunistic allocation grants
	// guaranteed containers.
	ExecutionType records.ExecutionType

	// Tags mark the containers for constraints to refer to, and Constraint limits
	// where they go. Either makes this a scheduling request, which the cluster must
	// have enabled, and which takes no Hosts, Racks or NodeLabel.
	Tags       []string
	Constraint records.Constraint

	// ID is the allocation request ID, from 1 to 2⁶²-1. Zero lets the client pick,
	// which is best. Outstanding asks with the same ID and priority must be alike
	// but for their Count, Value, Hosts and Racks.
	ID int64
	// Value is the caller's own, and comes back in the events of this ask.
	Value any
}

// Ask is the handle of a [Request] that was made. The nil Ask, which goes with a
// container of an earlier attempt, wants nothing and cannot be changed.
type Ask struct {
	entry  ledger.Ask // first, for handleOf
	client *Client
	value  any
}

// Ask asks for containers. Each arrives as an [Allocated] event, or is counted off
// in a [Rejected] one. A request that the cluster could never serve fails with
// [ErrInvalidAsk].
func (c *Client) Ask(req Request) (*Ask, error) {
	a := &Ask{client: c, value: req.Value}
	var spec ledger.Spec
	c.mu.Lock()
	defer c.unlock()
	if err := c.check(&req, &spec); err != nil {
		return nil, err
	}
	if err := c.ledger.Add(&a.entry, &spec, max(req.Count, 1), c.now()); err != nil {
		return nil, invalidAsk(err)
	}
	return a, nil
}

// Check returns the error that [Client.Ask] would for req, unless that is a clash
// with another ask's ID. It asks for nothing.
func (c *Client) Check(req Request) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.check(&req, &ledger.Spec{})
}

func invalidAsk(err error) error { return fmt.Errorf("amrm: %w: %w", ErrInvalidAsk, err) }

var errNoAsk = invalidAsk(errors.New("the Ask is nil, as it is for a container of an earlier attempt"))

// check validates req and fills in spec. The caller holds c.mu.
func (c *Client) check(req *Request, spec *ledger.Spec) error {
	if err := c.refusal(); err != nil {
		return err
	}
	spec.ID, spec.Priority, spec.ExecutionType = req.ID, req.Priority, req.ExecutionType
	spec.Hosts, spec.Racks, spec.Strict = req.Hosts, req.Racks, req.Strict
	if spec.Labelled = req.NodeLabel != ""; req.NodeLabel != DefaultPartition {
		spec.Label = req.NodeLabel
	}
	err := req.validate()
	if err == nil && (len(req.Tags) > 0 || !req.Constraint.IsZero()) {
		spec.Tags, spec.Constraint = req.Tags, req.Constraint
		err = cmp.Or(req.validateScheduling(), c.noPlacement)
	}
	if err == nil {
		spec.Resource, err = c.registration.sizeOf(req)
	}
	if err != nil {
		return invalidAsk(err)
	}
	return nil
}

// maxName bounds the names of hosts, racks, labels and tags.
const maxName = 1024

func (req *Request) validate() error {
	switch {
	case req.Count < 0:
		return fmt.Errorf("the count %d is negative", req.Count)
	case req.ID < 0 || req.ID >= ledger.FirstOwnID:
		return fmt.Errorf("the ID %d is not between 1 and 2^62-1", req.ID)
	case req.ExecutionType > records.Opportunistic:
		return fmt.Errorf("%v is not an execution type", req.ExecutionType)
	case req.Strict && len(req.Hosts)+len(req.Racks) == 0:
		return errors.New("a strict ask names no host or rack")
	case req.NodeLabel != "" && (len(req.NodeLabel) > maxName || strings.ContainsAny(req.NodeLabel, "&|")):
		return fmt.Errorf("%.100q is not a single node label", req.NodeLabel)
	}
	for _, host := range req.Hosts {
		if !isPlace(host) || host[0] == '/' {
			return fmt.Errorf("%.100q is not the name of a host", host)
		}
	}
	for _, rack := range req.Racks {
		if !isPlace(rack) || rack[0] != '/' {
			return fmt.Errorf("%.100q is not the name of a rack, which starts with a slash", rack)
		}
	}
	return nil
}

// isPlace reports whether name could be that of a host or rack. One with a stray
// space or line ending would match no node, and nothing would say so.
func isPlace(name string) bool {
	return name != "" && len(name) <= maxName && name != wire.AnyLocation && name[0] > ' ' && name[len(name)-1] > ' ' &&
		!strings.HasPrefix(name, "\ufeff")
}

func (req *Request) validateScheduling() error {
	if len(req.Hosts)+len(req.Racks) > 0 || req.NodeLabel != "" {
		return errors.New("tags and constraints do not mix with hosts, racks or a node label; see records.InPartition")
	}
	for _, tag := range req.Tags {
		if tag == "" || len(tag) > maxName {
			return fmt.Errorf("%.100q is not a tag", tag)
		}
	}
	return req.Constraint.Validate()
}

// sizeOf expands req's profile and checks the size.
func (r *Registration) sizeOf(req *Request) (records.Resource, error) {
	if req.Profile == "" {
		return req.Resource, r.checkSize(req.Resource)
	}
	size, ok := r.Profiles[req.Profile]
	switch {
	case r.Lost:
		return size, fmt.Errorf("profile %q cannot be expanded, since the reply to registration was lost", req.Profile)
	case len(r.Profiles) == 0:
		return size, fmt.Errorf("there is no profile %q: %w", req.Profile, records.ErrFeatureDisabled)
	case !ok:
		return size, fmt.Errorf("there is no profile %q, only %q", req.Profile, slices.Sorted(maps.Keys(r.Profiles)))
	}
	size.MemoryMB, size.VCores = cmp.Or(req.Resource.MemoryMB, size.MemoryMB), cmp.Or(req.Resource.VCores, size.VCores)
	for name, amount := range req.Resource.Named() {
		size = size.WithQuantity(name, amount)
	}
	return size, r.checkSize(size)
}

// checkSize refuses what the RM would, and what it would silently drop or round down.
func (r *Registration) checkSize(size records.Resource) error {
	plain := size == records.Resource{MemoryMB: size.MemoryMB, VCores: size.VCores}
	if !plain || size.MemoryMB < 0 || size.VCores < 0 {
		if err := size.Validate(); err != nil {
			return err
		}
	}
	switch limit := &r.MaxResource; {
	case *limit == records.Resource{}: // the RM has not said
		return nil
	case size.MemoryMB > limit.MemoryMB:
		return fmt.Errorf("%d MB of memory is more than the maximum of %d MB", size.MemoryMB, limit.MemoryMB)
	case size.VCores > limit.VCores:
		return fmt.Errorf("%d vcores is more than the maximum of %d", size.VCores, limit.VCores)
	case plain:
		return nil
	}
	return r.checkNamed(size)
}

func (r *Registration) checkNamed(size records.Resource) error {
	for name, amount := range size.Named() {
		i := slices.IndexFunc(r.ResourceTypes, func(t records.ResourceType) bool { return t.Name == name })
		if i < 0 {
			return fmt.Errorf("%v of %s is more than the maximum of 0: the cluster has no such resource", amount, name)
		}
		if unit := r.ResourceTypes[i].Unit; unit != amount.Unit {
			if _, exact := amount.In(unit); !exact {
				return fmt.Errorf("%v of %s is not a whole number in the cluster's unit %q", amount, name, unit)
			}
		}
		if limit := r.MaxResource.Get(name); amount.Compare(limit) > 0 {
			return fmt.Errorf("%v of %s is more than the maximum of %v", amount, name, limit)
		}
	}
	return nil
}

// Value returns the request's Value.
func (a *Ask) Value() any {
	if a == nil {
		return nil
	}
	return a.value
}

// Request returns what is asked for, with its profile expanded. Count is the
// number granted so far plus the number outstanding.
func (a *Ask) Request() Request {
	if a == nil {
		return Request{}
	}
	a.client.mu.Lock()
	defer a.client.mu.Unlock()
	return a.request()
}

func (a *Ask) request() Request {
	spec := a.entry.Spec()
	if spec.Labelled && spec.Label == "" {
		spec.Label = DefaultPartition
	}
	return Request{
		Count: a.entry.Granted() + a.entry.Outstanding(), Resource: spec.Resource, Priority: spec.Priority,
		Hosts: spec.Hosts, Racks: spec.Racks, Strict: spec.Strict, NodeLabel: spec.Label, ExecutionType: spec.ExecutionType,
		Tags: spec.Tags, Constraint: spec.Constraint, ID: spec.ID, Value: a.value,
	}
}

// Outstanding returns how many containers are still to be granted. Those that
// have been granted may still be waiting among the events.
func (a *Ask) Outstanding() int {
	if a == nil {
		return 0
	}
	a.client.mu.Lock()
	defer a.client.mu.Unlock()
	return a.entry.Outstanding()
}

// Add asks for n more containers, also after all have been granted: Add(1) replaces
// one that was lost. A negative n asks for fewer, down to none.
func (a *Ask) Add(n int) error {
	if a == nil {
		return errNoAsk
	}
	a.client.mu.Lock()
	defer a.client.unlock()
	return a.add(n)
}

// Resize makes the ask what it would be had its Count been total: the containers
// granted so far count towards it, and none is taken back.
func (a *Ask) Resize(total int) error {
	if a == nil {
		return errNoAsk
	}
	if total < 0 {
		return invalidAsk(fmt.Errorf("the count %d is negative", total))
	}
	a.client.mu.Lock()
	defer a.client.unlock()
	return a.add(total - a.entry.Granted() - a.entry.Outstanding())
}

func (a *Ask) add(n int) error {
	c := a.client
	if err := c.refusal(); err != nil {
		return err
	}
	switch err := c.ledger.Change(&a.entry, n, c.now()); {
	case err == nil:
		return nil
	case errors.Is(err, ErrCancelled):
		return fmt.Errorf("amrm: %w", err)
	default:
		return invalidAsk(err)
	}
}

// Cancel withdraws what is outstanding, for good. Containers that were granted
// before are still delivered; those that the RM grants later are released. It
// may be repeated.
func (a *Ask) Cancel() {
	if a == nil {
		return
	}
	a.client.mu.Lock()
	defer a.client.unlock()
	a.client.ledger.Cancel(&a.entry)
}

// Asks lists those that are outstanding, oldest first.
func (c *Client) Asks() []*Ask {
	c.mu.Lock()
	defer c.mu.Unlock()
	return handlesOf(c.ledger.Asks())
}

// AsksWithID lists those that are outstanding under one allocation request ID, oldest first.
func (c *Client) AsksWithID(id int64) []*Ask {
	c.mu.Lock()
	defer c.mu.Unlock()
	return handlesOf(c.ledger.AsksWithID(id))
}

// handleOf returns the Ask that begins with entry, or nil. A pointer back would make each a fifth larger.
func handleOf(entry *ledger.Ask) *Ask { return (*Ask)(unsafe.Pointer(entry)) }

func handlesOf(entries []*ledger.Ask) []*Ask {
	asks := make([]*Ask, len(entries))
	for i, entry := range entries {
		asks[i] = handleOf(entry)
	}
	return asks
}
