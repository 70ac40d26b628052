package statuspage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/nmclient"
)

// Config describes a page. Every field is optional.
type Config struct {
	// Title heads the page. Empty means the application's ID.
	Title string
	// Fleet adds roles and tasks. Without one the page lists the containers that the AM holds.
	Fleet *fleet.Fleet
	// Handlers are further pages, by their [http.ServeMux] patterns. They have
	// the same visitors as the page, and get only GET and HEAD requests. Links
	// in them must be relative, since the proxy puts a prefix before each path.
	Handlers map[string]http.Handler
	// Address is the host and port to listen on, as where a firewall leaves few
	// open. With one, only the proxy is answered even outside a container. Empty
	// means a free port.
	Address string
}

// Page is a status page that is being served.
type Page struct {
	cfg     Config
	rm      *amrm.Client
	nm      *nmclient.Client // for links to logs; it never connects
	url     string
	started time.Time
	history history

	server     *http.Server
	cancel     context.CancelFunc
	background sync.WaitGroup
}

// Start serves rm's page and makes it the tracking URL. The caller must close it.
func Start(rm *amrm.Client, cfg Config) (*Page, error) {
	p := &Page{cfg: cfg, rm: rm, started: time.Now()}
	if err := p.start(); err != nil {
		return nil, fmt.Errorf("statuspage: %w", err)
	}
	return p, nil
}

func (p *Page) start() error {
	if p.rm == nil {
		return errors.New("the amrm client is nil")
	}
	am := p.rm.Config()
	handler, err := p.routes()
	if err != nil {
		return err
	}
	at, err := choosePlace(am, p.cfg.Address)
	if err != nil {
		return err
	}
	listener, err := am.Listen(context.Background(), "tcp", at.address)
	if err != nil {
		return err
	}
	p.url = "http://" + listener.Addr().String() + "/"
	if tcp, ok := listener.Addr().(*net.TCPAddr); ok && at.proxied { // yarntest's network has no proxy
		if tcp.IP.IsUnspecified() {
			p.url = "http://" + net.JoinHostPort(at.host, strconv.Itoa(tcp.Port)) + "/"
		}
		if handler, err = newProxyFilter(am, at.host, handler); err != nil {
			return errors.Join(err, listener.Close())
		}
	}

	ctx, cancel := context.WithCancel(context.Background())
	p.nm, p.cancel = nmclient.New(nmclient.ConfigFor(p.rm)), cancel
	p.server = &http.Server{
		Handler: readOnly(handler), BaseContext: func(net.Listener) context.Context { return ctx },
		ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(am.Logger.Handler(), slog.LevelWarn),
	}
	p.background.Go(func() { p.history.record(ctx, p.rm) })
	p.background.Go(func() {
		if err := p.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			am.Logger.Warn("the status page has stopped", "error", err)
		}
	})
	p.rm.SetTrackingURL(p.url)
	return nil
}

// A place is where the page listens.
type place struct {
	address string
	host    string // this machine's name
	proxied bool
}

func choosePlace(am amrm.Config, address string) (_ place, err error) {
	here, _ := conf.ContainerFromEnv() // zero outside one
	inContainer := here.ID.Attempt == am.Attempt
	at := place{address: address, host: cmp.Or(am.Host, here.Node.Host), proxied: inContainer || address != ""}
	if at.host == "" && at.proxied {
		at.host, err = os.Hostname()
	}
	switch ip, _ := netip.ParseAddr(at.host); {
	case address != "":
	case !inContainer:
		at.address = "127.0.0.1:0"
	case ip.IsLoopback() || at.host == "localhost":
		at.address = net.JoinHostPort(at.host, "0")
	default: // on the node itself its name may mean loopback, as on Debian
		at.address = ":0"
	}
	return at, err
}

func (p *Page) routes() (_ http.Handler, err error) {
	defer func() { // a ServeMux has no other way to refuse a pattern
		if refusal := recover(); refusal != nil {
			err = fmt.Errorf("Config.Handlers: %v", refusal)
		}
	}()
	mux := http.NewServeMux()
	mux.HandleFunc("/{$}", serveDocument)
	mux.HandleFunc("/status.json", p.serveStatus)
	for pattern, handler := range p.cfg.Handlers {
		mux.Handle(pattern, handler)
	}
	return mux, nil
}

func readOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "The status page is read-only.", http.StatusMethodNotAllowed)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// URL is the page's own address, which ends with a slash. Visitors reach it
// through the tracking URL in the RM's report of the application.
func (p *Page) URL() string { return p.url }

// Close stops serving and drops the connections. It may be repeated.
func (p *Page) Close() error {
	p.cancel()
	err := p.server.Close()
	p.background.Wait()
	return errors.Join(err, p.nm.Close())
}
