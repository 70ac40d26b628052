// Package server puts the model behind Hadoop RPC, in memory or on loopback.
// Every port demands a token. The nodes' web servers, which demand none, exist
// only in memory.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spindle-yarn/spindle/internal/memnet"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest/internal/model"
	"github.com/spindle-yarn/spindle/yarntest/internal/tokens"
)

// The ports of daemons in memory. On loopback the system chooses.
const (
	schedulerPort = 8030
	clientPort    = 8032
	nodePort      = 8041

	firstFreePort, freePorts = 32768, 32768
)

const webAddress = "web.yarntest:80"

// Server is the ports of all daemons.
type Server struct {
	Faults

	model      *model.Cluster
	loopback   bool
	memory     memnet.Network
	signer     *tokens.Signer // for the client port
	logs       func() http.Handler
	portsTaken atomic.Int64 // by AMs, in memory

	mu      sync.Mutex
	closed  bool
	rms     [][2]*port // each RM's scheduler and client port
	active  int
	nodes   map[records.NodeID]*port
	perHost map[string]int32
	web     *http.Server
	webDone sync.WaitGroup
}

// port is an address at which a daemon listens, or will again.
type port struct {
	address records.NodeID
	config  func() rpc.ServerConfig
	server  *rpc.Server // nil while nothing listens
	refuses bool
}

// New starts the first of rms ResourceManagers.
func New(m *model.Cluster, loopback bool, rms int, logs func() http.Handler) (*Server, error) {
	s := &Server{
		model: m, loopback: loopback, logs: logs, signer: tokens.NewSigner(records.RMTokenKind),
		nodes: map[records.NodeID]*port{}, perHost: map[string]int32{},
	}
	for i := range rms {
		host := fmt.Sprintf("rm%d.yarntest", i+1)
		pair := [2]*port{
			{address: records.NodeID{Host: host, Port: schedulerPort}, config: s.schedulerConfig},
			{address: records.NodeID{Host: host, Port: clientPort}, config: s.clientConfig},
		}
		s.rms = append(s.rms, pair)
		for _, p := range pair {
			if loopback {
				p.address = records.NodeID{Host: "127.0.0.1"}
			}
			if err := s.listen(p); err != nil {
				s.Close()
				return nil, err
			}
		}
	}
	for _, standby := range s.rms[1:] {
		standby[0].close()
		standby[1].close()
	}
	return s, nil
}

func (s *Server) listen(p *port) error {
	if p.server != nil || p.refuses || s.closed {
		return nil
	}
	var l net.Listener
	var err error
	if s.loopback {
		l, err = new(net.ListenConfig).Listen(context.Background(), "tcp", p.address.String())
	} else {
		l, err = s.memory.Listen(p.address.String())
	}
	if err != nil {
		return err
	}
	if tcp, ok := l.Addr().(*net.TCPAddr); ok && s.loopback {
		p.address.Port = int32(tcp.AddrPort().Port())
	}
	p.server = rpc.Serve(l, p.config())
	return nil
}

func (p *port) close() {
	if p.server != nil {
		_ = p.server.Close() // nothing is lost with a listener
		p.server = nil
	}
}

// Settings are the keys by which a client finds the RMs.
func (s *Server) Settings() map[string]string {
	const prefix = "yarn.resourcemanager."
	settings := map[string]string{"hadoop.security.token.service.use_ip": "false"}
	var ids []string
	for i, rm := range s.rms {
		suffix := ""
		if len(s.rms) > 1 {
			ids = append(ids, "rm"+strconv.Itoa(i+1))
			suffix = "." + ids[i]
			settings[prefix+"ha.enabled"], settings[prefix+"ha.rm-ids"] = "true", strings.Join(ids, ",")
		}
		settings[prefix+"hostname"+suffix] = rm[0].address.Host
		settings[prefix+"scheduler.address"+suffix] = rm[0].address.String()
		settings[prefix+"address"+suffix] = rm[1].address.String()
	}
	return settings
}

// ClientToken lets its holder use the client port as user.
func (s *Server) ClientToken(user string) records.Token {
	const life = 100 * 365 * 24 * time.Hour
	var service []string
	for _, rm := range s.rms {
		service = append(service, rm[1].address.String())
	}
	id := tokens.Delegation{Owner: user, Issued: time.Now(), MaxDate: time.Now().Add(life)}
	return s.signer.Sign(id.Bytes(), strings.Join(service, ","))
}

// StopRM ends the active RM.
func (s *Server) StopRM() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.model.StopRM()
	for _, p := range s.rms[s.active] {
		p.close()
	}
}

// StartRM starts the RM again, or with failover the other one.
func (s *Server) StartRM(failover bool, late []records.NodeID) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if failover {
		s.active = (s.active + 1) % len(s.rms)
	}
	s.model.StartRM(late)
	return errors.Join(s.listen(s.rms[s.active][0]), s.listen(s.rms[s.active][1]))
}

// AddNode gives a node a port. In memory it listens only once it is dialled.
func (s *Server) AddNode(host string) (records.NodeID, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &port{address: records.NodeID{Host: host, Port: nodePort + 10*s.perHost[host]}}
	p.config = func() rpc.ServerConfig { return s.nodeConfig(p.address) }
	s.perHost[host]++
	if s.loopback {
		if ip, err := netip.ParseAddr(host); host != "localhost" && (err != nil || !ip.IsLoopback()) {
			return records.NodeID{}, fmt.Errorf("host %q is neither localhost nor a loopback address", host)
		}
		p.address.Port = 0
		if err := s.listen(p); err != nil {
			return records.NodeID{}, err
		}
	}
	s.nodes[p.address] = p
	return p.address, nil
}

// SetReachable closes a node's connections, and says whether it takes new ones.
func (s *Server) SetReachable(id records.NodeID, reachable bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.nodes[id]
	if p == nil {
		return fmt.Errorf("no node %v", id)
	}
	if p.refuses = !reachable; p.refuses {
		p.close()
	} else if p.server != nil {
		p.server.Disconnect()
	} else if s.loopback {
		return s.listen(p)
	}
	return nil
}

// Disconnect closes every connection.
func (s *Server) Disconnect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.eachPort(func(p *port) {
		if p.server != nil {
			p.server.Disconnect()
		}
	})
}

func (s *Server) eachPort(f func(*port)) {
	for _, rm := range s.rms {
		f(rm[0])
		f(rm[1])
	}
	for _, p := range s.nodes {
		f(p)
	}
}

// Listen opens a port for an AM that runs on host, or on no node if that is empty.
// In place of all interfaces it takes the AM's own, so that no other machine can connect.
func (s *Server) Listen(ctx context.Context, network, address, host string) (net.Listener, error) {
	asked, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	if ip, _ := netip.ParseAddr(asked); asked != "" && !ip.IsUnspecified() {
		host = asked
	}
	host = cmp.Or(host, "127.0.0.1")
	if s.loopback {
		return new(net.ListenConfig).Listen(ctx, network, net.JoinHostPort(host, port))
	}
	if port == "0" || port == "" {
		port = strconv.FormatInt(firstFreePort+s.portsTaken.Add(1)%freePorts, 10)
	}
	return s.memory.Listen(net.JoinHostPort(host, port))
}

// Dial reaches any daemon, and AMs' ports.
func (s *Server) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	id, _ := records.ParseNodeID(address) // what is no host and port is no daemon's
	web, err := s.wake(id)
	switch {
	case err != nil:
		return nil, &net.OpError{Op: "dial", Net: network, Err: fmt.Errorf("%s: %w", address, err)}
	case web:
		return s.memory.Dial(ctx, network, webAddress)
	case s.loopback:
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	return s.memory.Dial(ctx, network, address)
}

// wake starts the server that is about to be dialled, if it is one that starts on demand.
func (s *Server) wake(id records.NodeID) (web bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if id.Port != model.WebPort || s.perHost[id.Host] == 0 {
		if p := s.nodes[id]; p != nil && s.model.NodeUp(id) {
			return false, s.listen(p)
		}
		return false, nil
	}
	if s.closed || !s.model.HostUp(id.Host) {
		return false, syscall.ECONNREFUSED
	}
	if s.web == nil {
		l, err := s.memory.Listen(webAddress)
		if err != nil {
			return false, err
		}
		s.web = &http.Server{Handler: s.logs(), ReadHeaderTimeout: time.Minute}
		s.webDone.Go(func() { _ = s.web.Serve(l) }) // it ends only at Close
	}
	return true, nil
}

// Close closes every port and waits for the calls in progress.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.eachPort((*port).close)
	if s.web != nil {
		_ = s.web.Close() // nothing is lost with a listener
		s.webDone.Wait()
	}
}
