package statuspage

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/webclient"
)

const (
	// surveyLife is how long the proxies' addresses, and which is active, are taken as known.
	surveyLife    = 5 * time.Second
	surveyTimeout = 2 * time.Second
)

// proxyFilter passes on the requests of the cluster's web proxies, and sends other visitors to one.
type proxyFilter struct {
	next      http.Handler
	log       *slog.Logger
	transport *webclient.RoundTripper
	proxies   []*proxy
	path      string

	addresses cached[[]netip.Addr]
	active    cached[*proxy]
}

type proxy struct {
	url.URL
	local     bool         // its address is 0.0.0.0, which is Hadoop's default and means this machine
	addresses []netip.Addr // from the last lookup that worked
}

func newProxyFilter(am amrm.Config, thisHost string, next http.Handler) (*proxyFilter, error) {
	roots, err := rpc.WebURLs(am.Conf)
	if address := am.Conf.Trimmed("yarn.web-proxy.address"); address != "" {
		roots, err = []string{webclient.YARNScheme(am.Conf) + "://" + address}, nil
	}
	if err != nil {
		return nil, err
	}
	f := &proxyFilter{
		next: next, log: am.Logger, transport: webclient.Transport(am.Conf, am.Dial),
		// The word redirect lets the proxy notice if it is itself sent back, and break the loop.
		path: "/proxy/redirect/" + am.Attempt.Application.String(),
	}
	for _, root := range roots {
		u, err := url.Parse(root)
		if err != nil {
			return nil, fmt.Errorf("the web proxy's address: %w", err)
		}
		ip, _ := netip.ParseAddr(u.Hostname())
		if ip.IsUnspecified() {
			u.Host = strings.TrimSuffix(net.JoinHostPort(thisHost, u.Port()), ":")
		}
		f.proxies = append(f.proxies, &proxy{URL: *u, local: ip.IsUnspecified()})
	}
	return f, nil
}

func (f *proxyFilter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	visitor, _ := netip.ParseAddrPort(r.RemoteAddr) // one that is not an address is no proxy's
	switch addresses := f.addresses.get(f.resolve); {
	case slices.Contains(addresses, visitor.Addr().Unmap()):
		f.next.ServeHTTP(w, r)
	case len(addresses) == 0:
		http.Error(w, "The ApplicationMaster cannot find the address of the cluster's web proxy.", http.StatusServiceUnavailable)
	default:
		target := f.active.get(f.findActive).URL
		target.Path, target.RawPath, target.RawQuery = f.path+r.URL.Path, f.path+r.URL.EscapedPath(), r.URL.RawQuery
		w.Header().Set("Location", target.String()) // http.Redirect would add a body that repeats it
		w.WriteHeader(http.StatusFound)
	}
}

func (f *proxyFilter) resolve(ctx context.Context) (all []netip.Addr) {
	var lookups sync.WaitGroup
	for _, p := range f.proxies {
		lookups.Go(func() {
			if found, err := p.lookUp(ctx); err == nil {
				p.addresses = found
			} else {
				f.log.Warn("a web proxy's address was not found", "proxy", p.Host, "error", err)
			}
		})
	}
	lookups.Wait()
	for _, p := range f.proxies {
		for _, address := range p.addresses {
			all = append(all, address.Unmap())
		}
	}
	return all
}

func (p *proxy) lookUp(ctx context.Context) (found []netip.Addr, err error) {
	if !p.local {
		return net.DefaultResolver.LookupNetIP(ctx, "ip", p.Hostname())
	}
	own, err := net.InterfaceAddrs()
	for _, address := range own {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			found = append(found, prefix.Addr())
		}
	}
	return found, err
}

// findActive prefers the RM that says it is active to one that merely answers,
// as when it wants Kerberos: a standby passes visitors on.
func (f *proxyFilter) findActive(ctx context.Context) *proxy {
	best := f.proxies[0]
	if len(f.proxies) == 1 {
		return best
	}
	type answer struct {
		proxy  *proxy
		status int
	}
	answers := make(chan answer, len(f.proxies))
	for _, p := range f.proxies {
		go func() { answers <- answer{p, f.probe(ctx, p)} }()
	}
	for range f.proxies {
		if a := <-answers; a.status == http.StatusOK {
			return a.proxy
		} else if a.status != 0 {
			best = a.proxy
		}
	}
	return best
}

// probe returns zero if there is no answer.
func (f *proxyFilter) probe(ctx context.Context, p *proxy) (status int) {
	request := &http.Request{Method: http.MethodGet, URL: &url.URL{Scheme: p.Scheme, Host: p.Host, Path: "/isActive"}, Header: http.Header{}, Close: true}
	response, err := f.transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

// cached is a value that is found again after surveyLife, once for all who wait.
type cached[T any] struct {
	flight singleflight.Group // which also guards the other fields
	value  T
	found  time.Time
}

func (c *cached[T]) get(find func(context.Context) T) T {
	value, _, _ := c.flight.Do("", func() (any, error) {
		if time.Since(c.found) >= surveyLife {
			ctx, cancel := context.WithTimeout(context.Background(), surveyTimeout)
			defer cancel()
			c.value, c.found = find(ctx), time.Now()
		}
		return c.value, nil
	})
	return value.(T)
}
