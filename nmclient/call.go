package nmclient

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spindle-yarn/spindle/internal/launch"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// A call is one operation on one container, from the caller's request to its
// Result. Once it is submitted, Client.mu guards it.
type call struct {
	Op            Op
	Container     records.Container
	err           error
	serviceData   ServiceData
	status        *records.ContainerStatus // by pointer, since starts wait by the thousand
	localizations []records.Localization

	refusal error // why it cannot be made at all
	body    body
	made    time.Time    // when it was submitted
	expires time.Time    // when its container token does, if it sends one
	done    chan<- *call // where a caller waits, until it is reported; nil for Results

	after *call // the next call on this container
	link  *call // the next in whichever queue holds it

	inFlight  bool
	abandoned bool // its caller has stopped waiting
	uncertain bool // a copy may have run
	// doubt is set on an uncertain start that is not to be sent again. The call
	// asks for the container's status instead, and fails so if there is none.
	doubt error
	// signal is set while it waits for its container's process.
	// Until there is one, the call asks for the container's status instead.
	signal     records.Signal
	batchLimit int // set while a failed batch is being halved
	postponed  int
}

func (k *call) result() Result {
	r := Result{Op: k.Op, Container: k.Container, Err: k.err, ServiceData: k.serviceData, Localizations: k.localizations}
	if k.status != nil {
		r.Status = *k.status
	}
	return r
}

// sends is the kind of request that k goes out in next.
func (k *call) sends() Op {
	if k.doubt != nil || k.signal != 0 {
		return OpStatus
	}
	return k.Op
}

// inquire turns k, an uncertain start, into a question about its container.
func (k *call) inquire(doubt error) {
	k.doubt, k.batchLimit, k.body = doubt, 0, k.statusRequest()
}

func (k *call) statusRequest() body {
	return encodeBody(OpStatus, &wire.NodeRequest{ID: k.Container.ID})
}

// awaitsStop reports whether a stop of k's container is queued behind it.
func (k *call) awaitsStop() bool {
	for later := k.after; later != nil; later = later.after {
		if later.Op == OpStop && !later.abandoned {
			return true
		}
	}
	return false
}

func newCall(op Op, container records.Container, q *wire.NodeRequest, refusal error) *call {
	k := &call{Op: op, Container: container, refusal: refusal}
	sendsToken := op == OpStart || op == OpUpdate
	switch {
	case refusal != nil:
	case container.ID == (records.ContainerID{}) || container.Node.Host == "":
		k.refusal = errors.New("the container needs an ID and a Node")
	case sendsToken && container.Token.IsZero():
		k.refusal = errors.New("the container has no Token: use the one that the RM's event carried")
	default:
		if sendsToken {
			k.expires = wire.ContainerTokenExpiry(container.Token)
		}
		q.ID, q.Token = container.ID, container.Token
		k.body = encodeBody(op, q)
	}
	return k
}

func plainCall(op Op, container records.Container) *call {
	return newCall(op, container, &wire.NodeRequest{}, nil)
}

func (c *Client) launchCall(op Op, container records.Container, l records.Launch) *call {
	q := wire.NodeRequest{AutoCommit: op == OpReinitialize}
	l.ACLs = cmp.Or(l.ACLs, c.cfg.ACLs)
	var err error
	switch {
	case op != OpStart && len(l.Tokens)+len(l.Secrets) > 0:
		err = fmt.Errorf("%w: a node does not change the Tokens or Secrets of a running container", records.ErrInvalidLaunch)
	case l.Retry.Window > 0 && wire.PredatesRetryWindows(container.Token):
		err = fmt.Errorf("%w: a Retry.Window needs Hadoop 3.1: %w", records.ErrInvalidLaunch, records.ErrUnsupported)
	default:
		q.Context, err = c.encoder.Encode(&l, c.cfg.Credentials)
	}
	return newCall(op, container, &q, err)
}

func signalCall(container records.Container, signal records.Signal) *call {
	var err error
	if signal < records.SignalQuit || signal > records.SignalKill {
		err = fmt.Errorf("YARN has no signal %d", signal)
	}
	k := newCall(OpStatus, container, &wire.NodeRequest{}, err)
	k.Op, k.signal = OpSignal, signal
	return k
}

func localizeCall(container records.Container, files map[string]records.LocalResource) *call {
	encoded, err := launch.EncodeFiles(files)
	return newCall(OpLocalize, container, &wire.NodeRequest{Context: wire.LaunchContext{Files: encoded}}, err)
}

// A queue is a list of calls, threaded through their links.
type queue struct {
	first, last *call
	len         int
}

func (q *queue) push(k *call) {
	if q.len++; q.len == 1 {
		q.first = k
	} else {
		q.last.link = k
	}
	q.last = k
}

func (q *queue) pop() *call {
	k := q.first
	q.first, k.link = k.link, nil
	if q.len--; q.len == 0 {
		q.last = nil
	}
	return k
}
