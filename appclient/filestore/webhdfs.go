package filestore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/identity"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/webclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

const (
	maxReplyBytes = 32 << 20 // of one JSON reply; a page of a listing is about 300 KiB
	maxDataNodes  = 3        // tried for one transfer
	// loneNameNodeTries is how often a NameNode with no standby is dialled.
	loneNameNodeTries = 3
)

var errNotWebHDFS = errors.New("the reply is not one of WebHDFS")

// hdfs is a Store that speaks WebHDFS.
type hdfs struct {
	conf *conf.Config
	root url.URL // the scheme and host by which nodes know the file system

	scheme    string
	nameNodes []string
	active    atomic.Int64 // index of the NameNode to try first

	tries              int
	firstWait, maxWait time.Duration

	direct        *webclient.RoundTripper
	authenticated http.RoundTripper
	id            *identity.Identity
	dial          rpc.DialFunc
}

func newHDFS(cfg Config, u *url.URL) (*hdfs, error) {
	c := cfg.Conf
	h := &hdfs{conf: c, root: url.URL{Scheme: u.Scheme, Host: u.Host}}
	var err error
	if h.scheme, err = webScheme(c, u); err != nil {
		return nil, fmt.Errorf("%s: %w", &h.root, err)
	}
	if h.nameNodes, err = nameNodes(c, u, h.scheme); err != nil {
		return nil, fmt.Errorf("%s: %w", &h.root, err)
	}
	if h.tries, err = c.Int("dfs.http.client.failover.max.attempts"); err != nil {
		return nil, err
	}
	if h.firstWait, err = c.Duration("dfs.http.client.failover.sleep.base.millis", time.Millisecond); err != nil {
		return nil, err
	}
	if h.maxWait, err = c.Duration("dfs.http.client.failover.sleep.max.millis", time.Millisecond); err != nil {
		return nil, err
	}
	if cfg.Identity == nil {
		if cfg.Identity, err = security.IdentityFromEnv(c); err != nil {
			return nil, err
		}
	}
	h.direct = webclient.Transport(c, cfg.Dial)
	h.authenticated, h.id, h.dial = h.authenticate(cfg.Identity), (*identity.Identity)(cfg.Identity), cfg.Dial
	return h, nil
}

// An operation is one WebHDFS request.
type operation struct {
	method, path string
	query        url.Values
	// replyLost is set once a try has failed in a way that leaves its effect unknown.
	replyLost bool
}

func newOperation(method, op, name string) *operation {
	return &operation{method: method, path: name, query: url.Values{"op": {op}}}
}

func get(op, name string) *operation { return newOperation(http.MethodGet, op, name) }
func put(op, name string) *operation { return newOperation(http.MethodPut, op, name) }

// with sets a parameter, unless it is empty.
func (o *operation) with(name, value string) *operation {
	if value != "" {
		o.query.Set(name, value)
	}
	return o
}

// request addresses the operation's file on host, with query.
func (h *hdfs) request(ctx context.Context, o *operation, host, query string, body io.Reader) *http.Request {
	u := &url.URL{Scheme: h.scheme, Host: host, Path: "/webhdfs/v1" + path.Clean(o.path), RawQuery: query}
	// Servers take ";" for the start of a parameter, and some take "+" for a space.
	u.RawPath = strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(u.Path))
	req := &http.Request{Method: o.method, URL: u, Header: http.Header{}}
	// Required where the filter against request forgery is on, and harmless elsewhere.
	req.Header.Set(h.conf.Trimmed("dfs.webhdfs.rest-csrf.custom-header"), `""`)
	if body != nil {
		req.Body, req.ContentLength = io.NopCloser(body), -1
		req.Header.Set("Content-Type", "application/octet-stream")
	}
	return req.WithContext(ctx)
}

// call has the active NameNode do o, and decodes its answer into reply, if not nil.
func (h *hdfs) call(ctx context.Context, o *operation, reply any) error {
	return h.askNameNode(ctx, o, func(resp *http.Response) error {
		data, err := io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes))
		switch {
		case err != nil:
			return err
		case resp.StatusCode != http.StatusOK:
			return fmt.Errorf("%w: HTTP status %d", errNotWebHDFS, resp.StatusCode)
		case reply != nil && json.Unmarshal(data, reply) != nil:
			return errNotWebHDFS
		}
		return nil
	})
}

// askNameNode sends o to each NameNode in turn until one serves it, and lets read have the answer.
func (h *hdfs) askNameNode(ctx context.Context, o *operation, read func(*http.Response) error) error {
	if !path.IsAbs(o.path) {
		return errRelativePath
	}
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval, pause.MaxInterval, pause.Multiplier = h.firstWait, h.maxWait, 2
	first, count := int(h.active.Load()), len(h.nameNodes)
	failures := make([]error, count)
	for try := 1; ; try++ {
		i := (first + try - 1) % count
		err := roundTrip(h.authenticated, h.request(ctx, o, h.nameNodes[i], o.query.Encode(), nil), read)
		if ctx.Err() != nil && err != nil {
			return errors.Join(append([]error{ctx.Err()}, failures...)...)
		}
		away := webclient.Transient(err)
		if !away && !isStandbyOrBusy(err) {
			h.active.Store(int64(i))
			return err
		}
		_, unsent := errors.AsType[*webclient.DialError](err)
		o.replyLost = o.replyLost || away && !unsent
		failures[i] = fmt.Errorf("NameNode %s://%s: %w", h.scheme, h.nameNodes[i], err)
		if try >= max(h.tries, count) || count == 1 && away && try >= loneNameNodeTries {
			return fmt.Errorf("%w after %d tries (check that WebHDFS is on, and dfs.namenode.%s-address): %w", records.ErrUnreachable, try, h.scheme, errors.Join(failures...))
		}
		if try%count == 0 {
			select {
			case <-ctx.Done(): // the next try reports it
			case <-time.After(pause.NextBackOff()):
			}
		}
	}
}

// isStandbyOrBusy also knows the forms in which a token's check wraps these exceptions.
func isStandbyOrBusy(err error) bool {
	remote, ok := errors.AsType[*records.RemoteError](err)
	return ok && (errors.Is(err, records.ErrStandby) || errors.Is(err, records.ErrNotReady) ||
		strings.HasSuffix(remote.Class, "SecurityException") &&
			(strings.Contains(remote.Message, "StandbyException") || strings.Contains(remote.Message, "RetriableException")))
}

func roundTrip(transport http.RoundTripper, req *http.Request, read func(*http.Response) error) error {
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusBadRequest {
		return refusal(resp)
	}
	return read(resp)
}

// transfer does an operation whose data the NameNode leaves to a DataNode. The
// second context is for that part. The caller closes the response's body.
func (h *hdfs) transfer(ctx, dataCtx context.Context, o *operation, content io.Reader) (*http.Response, error) {
	var dead []string
	var dialErr error
	for len(dead) < maxDataNodes {
		target, err := h.findDataNode(ctx, o.with("excludedatanodes", strings.Join(dead, ",")))
		if err != nil {
			return nil, errors.Join(dialErr, err)
		}
		resp, err := h.askDataNode(dataCtx, o, target, content)
		if err == nil {
			return resp, nil
		}
		if _, unsent := errors.AsType[*webclient.DialError](err); !unsent || ctx.Err() != nil {
			return nil, err
		}
		dead, dialErr = append(dead, target.Hostname()), err
	}
	return nil, dialErr
}

func (h *hdfs) askDataNode(ctx context.Context, o *operation, target *url.URL, content io.Reader) (*http.Response, error) {
	// The query says who we are, by a name or by a token that the NameNode put there.
	resp, err := h.direct.RoundTrip(h.request(ctx, o, target.Host, target.RawQuery, content))
	done := sync.OnceFunc(func() { h.cancelMinted(ctx, target) })
	if err != nil {
		done()
		return nil, fmt.Errorf("DataNode %s://%s: %w", h.scheme, target.Host, err)
	}
	resp.Body = closeThen{resp.Body, done}
	if resp.StatusCode >= http.StatusMultipleChoices {
		defer resp.Body.Close()
		return nil, refusal(resp)
	}
	return resp, nil
}

type closeThen struct {
	io.ReadCloser
	then func()
}

func (c closeThen) Close() error {
	defer c.then()
	return c.ReadCloser.Close()
}

func (h *hdfs) findDataNode(ctx context.Context, o *operation) (target *url.URL, err error) {
	err = h.askNameNode(ctx, o, func(resp *http.Response) error {
		target, err = resp.Location()
		switch {
		case err != nil: // its text may hold a token
			return fmt.Errorf("%w: HTTP status %d names no DataNode", errNotWebHDFS, resp.StatusCode)
		case target.Scheme != h.scheme:
			return fmt.Errorf("the NameNode, reached by %s, points to %s://%s", h.scheme, target.Scheme, target.Host)
		}
		return nil
	})
	return target, err
}

// refusal turns a failed response into an error that holds no token.
func refusal(resp *http.Response) error {
	err := webclient.Refusal(resp)
	if _, remote := errors.AsType[*records.RemoteError](err); !remote && resp.StatusCode == http.StatusNotFound {
		return fmt.Errorf("%w: %w", errNotWebHDFS, err)
	}
	return err
}
