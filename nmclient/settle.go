package nmclient

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

var errUnmentioned = errors.New("the node's reply does not mention the container: is its Token another's?")

// settleReply gives each call of batch its part of reply.
func (c *Client) settleReply(s *session, batch []*call, reply wire.NodeReply) {
	kind := batch[0].sends()
	if !ops[kind].batched {
		batch[0].inFlight = false
		c.finish(batch[0], nil)
		return
	}
	var byID map[records.ContainerID]*wire.NodeOutcome
	find := func(i int, id records.ContainerID) *wire.NodeOutcome {
		if i < len(reply.Outcomes) && reply.Outcomes[i].ID == id { // as when all succeed
			return &reply.Outcomes[i]
		}
		if byID == nil {
			byID = make(map[records.ContainerID]*wire.NodeOutcome, len(reply.Outcomes))
			for i := range reply.Outcomes {
				byID[reply.Outcomes[i].ID] = &reply.Outcomes[i]
			}
		}
		return byID[id]
	}
	proven := false
	for i, k := range batch {
		k.inFlight = false
		if kind == OpStart {
			k.serviceData = reply.ServiceData
		}
		switch o := find(i, k.Container.ID); {
		case o == nil:
			k.uncertain = true
			c.finish(k, errUnmentioned)
		case o.Err != nil:
			c.settleRefusal(k, o.Err)
		case k.signal != 0:
			c.settleProbe(k, o.Status)
		default:
			if k.localizations = o.Localizations; k.Op == OpStatus {
				k.status = o.Status
			}
			proven = kind == OpStart || kind == OpUpdate
			c.finish(k, nil)
		}
	}
	if proven {
		c.proven[s.node.id] = s.token
	}
}

var (
	errEnded      = because(ErrUnknownContainer, errors.New("it has ended"))
	errUnlaunched = errors.New("the container has no process yet")
)

// settleProbe lets a signal go once its container has a process. A node drops one
// that comes sooner, and may then never launch the container (ContainerLaunch.signalContainer).
func (c *Client) settleProbe(k *call, status *records.ContainerStatus) {
	switch {
	case status.State == records.ContainerComplete:
		c.finish(k, errEnded)
	case status.SubState == records.SubStateScheduled:
		c.awaitLaunch(k, errUnlaunched)
	default:
		k.body = encodeBody(OpSignal, &wire.NodeRequest{ID: k.Container.ID, Signal: k.signal})
		k.signal, k.uncertain = 0, false
		c.offer(k)
	}
}

// settleFailure deals with a request that failed as a whole, and reports
// whether the node answered.
func (c *Client) settleFailure(s *session, batch []*call, began time.Time, err error, mayHaveRun bool) (answered bool) {
	n := s.node
	for _, k := range batch {
		k.inFlight, k.uncertain = false, k.uncertain || mayHaveRun
	}
	remote, refused := errors.AsType[*records.RemoteError](err)
	switch {
	case c.closed:
		return false
	case errors.Is(err, records.ErrNotReady):
	case refused && atHandshake(err):
		c.settleBadToken(s, batch, remote)
		return true
	case refused:
		n.failures = 0
		c.settleAbort(batch, remote)
		return true
	case errors.Is(err, rpc.ErrTooLarge) && !mayHaveRun:
		if len(batch) > 1 {
			c.halve(batch)
		} else {
			c.finish(batch[0], because(records.ErrInvalidLaunch, err))
		}
		return true
	case errors.Is(err, rpc.ErrAuthentication) || errors.Is(err, wire.ErrMalformed):
		c.finishAll(batch, err)
		return true
	}
	c.settleSilence(s, batch, began, err)
	return false
}

func atHandshake(err error) bool {
	e, ok := errors.AsType[*rpc.Error](err)
	return ok && e.Handshake
}

func (c *Client) finishAll(batch []*call, err error) {
	for _, k := range batch {
		c.finish(k, err)
	}
}

func (c *Client) retry(k *call) {
	c.stats.Retries++
	c.offer(k)
}

// settleSilence follows a request to which no answer came.
func (c *Client) settleSilence(s *session, batch []*call, began time.Time, err error) {
	n := s.node
	down := atHandshake(err)
	if s.dismissed {
		// The caller's context did not end, so its error should not say so.
		down, err = false, errors.New("it was silent while other nodes waited for a connection")
	}
	if !errors.Is(err, records.ErrUnreachable) {
		err = because(records.ErrUnreachable, err)
	}
	for _, k := range batch {
		if k.uncertain && ops[k.sends()].once {
			c.finish(k, err)
		} else {
			c.retry(k)
		}
	}
	if down {
		// A node that comes back without its state would run an uncertain
		// start for a second time.
		for range n.ready[OpStart].len {
			k := n.pop(OpStart)
			if k.uncertain {
				k.inquire(errNodeWentAway)
			}
			n.push(k)
		}
	}
	c.backOff(n, began, err)
	if n.failures == 1 {
		c.running.Go(func() { c.cfg.Logger.Warn("node does not answer", "node", n.id, "err", err) })
	}
}

var errNodeWentAway = errors.New("the node went away during the start, and came back without the container")

// settleBadToken follows a node's refusal of the connection.
func (c *Client) settleBadToken(s *session, batch []*call, refusal error) {
	n := s.node
	if latest, _ := c.cfg.NMTokens.Get(n.id); bytes.Equal(latest.Identifier, s.token.Identifier) {
		n.refused = latest.Identifier
	}
	if other, _ := c.token(n); bytes.Equal(other.Identifier, s.token.Identifier) {
		c.finishAll(batch, because(errLockedOut, refusal))
		return
	}
	for _, k := range batch {
		c.retry(k)
	}
}

var errLockedOut = errors.New("the node refuses this AM's token")

// settleAbort follows an exception in place of a reply. ContainerManagerImpl
// throws one when it comes to a bad container token, without saying which, and
// after it has started those before it. The batch is halved until the culprit
// is alone.
func (c *Client) settleAbort(batch []*call, abort *records.RemoteError) {
	if len(batch) == 1 {
		c.settleRefusal(batch[0], abort)
		return
	}
	if errors.Is(abort, records.ErrUnsupported) {
		c.finishAll(batch, abort)
		return
	}
	for _, k := range batch {
		k.uncertain = k.uncertain || k.Op == OpStart
	}
	c.halve(batch)
}

func (c *Client) halve(batch []*call) {
	for _, k := range batch {
		k.batchLimit = (len(batch) + 1) / 2
		c.retry(k)
	}
}

// Most refusals are a plain YarnException, told apart only by ContainerManagerImpl's words.
const (
	saysRelaunch    = "Attempt to relaunch the same"
	saysRunning     = "already is running"
	saysExpired     = "This token is expired"
	saysNeverHad    = "is not handled by this NodeManager"
	saysEnded       = "was recently stopped"
	saysMissing     = "does not exist!"
	saysIncreasing  = "resource is being increased"
	saysUncommitted = "Nothing to Commit"
)

var (
	saysVersions  = regexp.MustCompile(`update version \[(\d+)] >= requested version \[(\d+)]`)
	saysLaunching = regexp.MustCompile(
		`(?s)state is \[(NEW|LOCALIZING|SCHEDULED|RELAUNCHING|REINITIALIZING\w*|RUNNING), .*\[GUARANTEED]`)
)

// ContainerManagerImpl files the refusal of an update's token under no container, and then trips over that.
const classNullPointer = "java.lang.NullPointerException"

var errUpdateToken = because(records.ErrInvalidContainer,
	errors.New("the node refuses its token, as it does one that has expired or predates an RM restart"))

// settleRefusal deals with a node's refusal of one call.
func (c *Client) settleRefusal(k *call, refusal *records.RemoteError) {
	says := func(words string) bool { return strings.Contains(refusal.Message, words) }
	versions := saysVersions.FindStringSubmatch(refusal.Message)
	switch {
	case errors.Is(refusal, records.ErrNotReady) || says(saysIncreasing):
		c.postpone(k, refusal)
	case saysLaunching.MatchString(refusal.Message):
		c.awaitLaunch(k, refusal)

	case k.doubt != nil && says(saysEnded),
		k.uncertain && (says(saysRelaunch) || says(saysRunning) || says(saysUncommitted)),
		versions != nil && versions[1] == versions[2]:
		c.finish(k, nil)
	case k.doubt != nil:
		k.uncertain = !says(saysNeverHad) || errors.Is(k.doubt, errNodeWentAway)
		c.finish(k, k.doubt)

	case says(saysRelaunch) || says(saysRunning):
		c.finish(k, because(ErrAlreadyStarted, refusal))
	case says(saysNeverHad) || says(saysEnded) || says(saysMissing):
		c.finish(k, because(ErrUnknownContainer, refusal))
	case says(saysExpired):
		c.fail(k, because(ErrTokenExpired, refusal))
	case k.Op == OpUpdate && refusal.Class == classNullPointer:
		c.finish(k, because(errUpdateToken, refusal))
	case errors.Is(refusal, records.ErrInvalidAuxService):
		c.fail(k, because(records.ErrInvalidLaunch, refusal))
	default:
		c.fail(k, refusal)
	}
}

// fail ends k with err. An uncertain start first asks whether an earlier copy ran.
func (c *Client) fail(k *call, err error) {
	if k.Op == OpStart && k.uncertain {
		k.inquire(err)
		c.retry(k)
		return
	}
	c.finish(k, err)
}

// awaitLaunch postpones k, unless that would keep a stop waiting too.
func (c *Client) awaitLaunch(k *call, refusal error) {
	if k.awaitsStop() {
		c.finish(k, fmt.Errorf("gave way to a stop: %w", refusal))
		return
	}
	c.postpone(k, refusal)
}

// postpone tries k again later, without holding up its node's other containers.
func (c *Client) postpone(k *call, refusal error) {
	if k.postponed++; k.postponed > 1 && c.outOfTime(k.made) {
		c.finish(k, refusal)
		return
	}
	c.after(c.pace.Delay(min(k.postponed-1, 2)), func() { c.retry(k) })
}
