package nmclient

import "github.com/spindle-yarn/spindle/records"

// Result is the outcome of an asynchronous call.
type Result struct {
	Op Op
	// Container is the one that the call was given.
	Container records.Container
	// Err is nil or an [*Error].
	Err error

	// ServiceData comes with OpStart.
	ServiceData ServiceData
	// Status comes with OpStatus.
	Status records.ContainerStatus
	// Localizations come with OpLocalizations.
	Localizations []records.Localization
}

// ServiceData is what a node's auxiliary services tell those who start
// containers, by service, such as the port of "mapreduce_shuffle". Results may
// share one, so do not change it.
type ServiceData map[string][]byte

// Results delivers one result for each asynchronous call made before Close.
// Results wait in memory until they are received, so a slow reader holds up
// nothing and loses nothing. Close closes the channel; from then on, Results
// returns a closed channel that holds whatever had not been received.
func (c *Client) Results() <-chan Result {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.results.channel
}

const resultBuffer = 128

// An outbox is the channel of results and, behind it, those that do not fit.
type outbox struct {
	channel chan Result
	backlog queue
}

func (o *outbox) len() int { return len(o.channel) + o.backlog.len }

// post hands k's result to the reader of Results. The caller holds c.mu.
func (c *Client) post(k *call) {
	o := &c.results
	if o.backlog.len == 0 && len(o.channel) < cap(o.channel) {
		o.channel <- k.result()
		return
	}
	if o.backlog.push(k); o.backlog.len == 1 && !c.closed {
		c.running.Go(func() { c.forward(o.channel, k) })
	}
}

// forward feeds the channel from the backlog, whose first is k, until that is empty.
func (c *Client) forward(channel chan<- Result, k *call) {
	for k != nil {
		select {
		case channel <- k.result():
		case <-c.closing:
			return
		}
		c.mu.Lock()
		c.results.backlog.pop()
		k = c.results.backlog.first
		c.mu.Unlock()
	}
}

// close moves what is unread to a channel that holds it all, so that no
// goroutine has to stay behind.
func (o *outbox) close() {
	rest := make(chan Result, o.len())
	close(o.channel)
	for result := range o.channel {
		rest <- result
	}
	for o.backlog.len > 0 {
		rest <- o.backlog.pop().result()
	}
	close(rest)
	o.channel = rest
}
