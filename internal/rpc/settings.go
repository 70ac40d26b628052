package rpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spindle-yarn/spindle/internal/sasl"
)

// Settings is Hadoop's configuration with its defaults, as a *conf.Config has it.
type Settings interface {
	Trimmed(key string) string
	Strings(key string) []string
	Bool(key string) bool
	Int(key string) (int, error)
	Duration(key string, unit time.Duration) (time.Duration, error)
}

const rmPrefix = "yarn.resourcemanager."

// SchedulerConfig is for an AM's calls to the RM. The caller adds Auth.
func SchedulerConfig(s Settings) (Config, error) {
	return rmConfig(s, ProtocolScheduler, "scheduler.address", "8030")
}

// ClientConfig is for a submitter's calls to the RM. The caller adds Auth.
func ClientConfig(s Settings) (Config, error) {
	return rmConfig(s, ProtocolClient, "address", "8032")
}

// NodeConfig is for calls to NMs. The caller adds Addresses and Auth for each.
func NodeConfig(s Settings) (Config, error) {
	r := &settingsReader{Settings: s}
	cfg := r.common(ProtocolNode)
	cfg.CallTimeout = cmp.Or(max(r.millis("yarn.rpc.nm-command-timeout"), 0), time.Minute)
	cfg.Retry = Retry{
		MaxWait:  r.maxWait("yarn.client.nodemanager-connect.max-wait-ms"),
		MaxDelay: min(r.interval("yarn.client.nodemanager-connect.retry-interval-ms"), defaultMaxDelay),
	}
	return cfg, r.err
}

// WebURLs gives the scheme, host and port of each RM's web interface.
func WebURLs(s Settings) ([]string, error) {
	scheme, key, port := "http://", "webapp.address", "8088"
	if strings.EqualFold(s.Trimmed("yarn.http.policy"), "HTTPS_ONLY") {
		scheme, key, port = "https://", "webapp.https.address", "8090"
	}
	urls, err := rmAddresses(s, key, port)
	for i := range urls {
		urls[i] = scheme + urls[i]
	}
	return urls, err
}

// TokenService is the name under which Java's clients look for a token that
// these servers accept. It resolves host names, unless the cluster keeps them.
func TokenService(ctx context.Context, s Settings, addresses ...string) (string, error) {
	useIP := s.Bool("hadoop.security.token.service.use_ip")
	services := make([]string, len(addresses))
	for i, address := range addresses {
		host, port, err := net.SplitHostPort(address)
		if err == nil && useIP {
			host, err = resolve(ctx, host)
		}
		if err != nil {
			return "", fmt.Errorf("naming the token service of %s: %w", address, err)
		}
		services[i] = net.JoinHostPort(strings.ToLower(host), port)
	}
	return strings.Join(services, ","), nil
}

// resolve prefers IPv4, as Java does.
func resolve(ctx context.Context, host string) (string, error) {
	if _, err := netip.ParseAddr(host); err == nil {
		return host, nil
	}
	ips, err := net.DefaultResolver.LookupIP(ctx, "ip", host)
	if err != nil {
		return "", err
	}
	return ips[max(slices.IndexFunc(ips, func(ip net.IP) bool { return ip.To4() != nil }), 0)].String(), nil
}

func rmConfig(s Settings, protocol, key, port string) (Config, error) {
	r := &settingsReader{Settings: s}
	cfg := r.common(protocol)
	cfg.CallTimeout = r.millis("ipc.client.rpc-timeout.ms") // Java takes 0 for no limit. Here it is the default: nothing may hang.
	interval := r.interval(rmPrefix + "connect.retry-interval.ms")
	cfg.Retry = Retry{MaxWait: r.maxWait(rmPrefix + "connect.max-wait.ms"), MaxDelay: min(interval, defaultMaxDelay)}
	if s.Bool(rmPrefix + "ha.enabled") {
		r.failover(&cfg.Retry, interval)
	}
	addresses, err := rmAddresses(s, key, port)
	cfg.Addresses = addresses
	return cfg, errors.Join(r.err, err)
}

// rmAddresses follows Hadoop's HAUtil: each RM has its own key, or else its own host name and the usual port.
func rmAddresses(s Settings, key, port string) ([]string, error) {
	keys := []string{rmPrefix + key}
	if s.Bool(rmPrefix + "ha.enabled") {
		keys = nil
		for _, id := range s.Strings(rmPrefix + "ha.rm-ids") {
			own, host := rmPrefix+key+"."+id, rmPrefix+"hostname."+id
			switch {
			case id == "":
			case s.Trimmed(own) != "":
				keys = append(keys, own)
			case s.Trimmed(host) != "":
				keys = append(keys, host)
			default:
				return nil, fmt.Errorf("the RM %q has no address: set %s or %s", id, host, own)
			}
		}
		if len(keys) == 0 {
			return nil, fmt.Errorf("%sha.enabled is true, but %[1]sha.rm-ids lists no RM", rmPrefix)
		}
	}
	var addresses []string
	for _, key := range keys {
		address, ok := hostPort(s.Trimmed(key), port)
		if !ok {
			return nil, fmt.Errorf("%s is %q, which is not a host or host:port", key, s.Trimmed(key))
		}
		if !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses, nil
}

// hostPort accepts what Hadoop's NetUtils does: a host with or without a port, or a URL.
func hostPort(text, defaultPort string) (string, bool) {
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || strings.Contains(u.Host, ",") || strings.Contains(u.Hostname(), ":") && u.Host[0] != '[' {
		return "", false
	}
	port := cmp.Or(u.Port(), defaultPort)
	_, err = strconv.ParseUint(port, 10, 16)
	return net.JoinHostPort(u.Hostname(), port), err == nil
}

// settingsReader keeps the first error.
type settingsReader struct {
	Settings
	err error
}

func (r *settingsReader) note(err error) {
	if r.err == nil {
		r.err = err
	}
}

func (r *settingsReader) number(key string) int {
	n, err := r.Int(key)
	r.note(err)
	return n
}

func (r *settingsReader) millis(key string) time.Duration {
	d, err := r.Duration(key, time.Millisecond)
	r.note(err)
	return d
}

// maxWait reads a limit for which -1 means none.
func (r *settingsReader) maxWait(key string) time.Duration {
	d := r.millis(key)
	if d < -time.Millisecond {
		r.note(fmt.Errorf("%s is %s; the only negative value allowed is -1", key, r.Trimmed(key)))
	}
	return d
}

// interval reads a pause between attempts, and raises it to what a server can bear.
func (r *settingsReader) interval(key string) time.Duration {
	d := r.millis(key)
	if d < 0 {
		r.note(fmt.Errorf("%s is %s; it must not be negative", key, r.Trimmed(key)))
	}
	return max(d, firstDelay)
}

func (r *settingsReader) common(protocol string) Config {
	cfg := Config{
		Protocol:         protocol,
		Secure:           strings.EqualFold(r.Trimmed("hadoop.security.authentication"), "kerberos"),
		FallbackToSimple: r.Bool("ipc.client.fallback-to-simple-auth-allowed"),
		ConnectTimeout:   r.millis("ipc.client.connect.timeout"),
		IdleTimeout:      r.millis("ipc.client.connection.maxidletime"),
		PingInterval:     r.millis("ipc.ping.interval"),
		MaxRequestBytes:  r.number("ipc.maximum.data.length"),
		MaxReplyBytes:    cmp.Or(max(r.number("ipc.maximum.response.length"), 0), math.MaxInt32),
	}
	if method := r.Trimmed("hadoop.security.authentication"); !cfg.Secure && !strings.EqualFold(method, "simple") {
		r.note(fmt.Errorf("hadoop.security.authentication is %q, which is not simple or kerberos", method))
	}
	if !r.Bool("ipc.client.ping") {
		cfg.PingInterval = -1
	}
	for _, name := range r.Strings("hadoop.rpc.protection") {
		level, err := sasl.ParseProtection(name)
		if err != nil {
			r.note(fmt.Errorf("hadoop.rpc.protection: %w", err))
		}
		cfg.Protection = append(cfg.Protection, level)
	}
	return cfg
}

// failover applies the yarn.client.failover keys. This client tries far more often than
// Java's, so a number of attempts stands for the time that Java would sleep between them.
func (r *settingsReader) failover(retry *Retry, interval time.Duration) {
	const prefix = "yarn.client.failover-"
	base, most := interval, interval
	if r.Trimmed(prefix+"sleep-base-ms") != "" {
		base = r.interval(prefix + "sleep-base-ms")
	}
	if r.Trimmed(prefix+"sleep-max-ms") != "" {
		most = r.interval(prefix + "sleep-max-ms")
	}
	retry.MaxDelay = min(most, defaultMaxDelay)
	attempts := r.number(prefix + "max-attempts")
	if attempts < 0 || r.Trimmed(prefix+"max-attempts") == "" {
		return
	}
	// Java's first failover is immediate. Then the sleep doubles, from twice the base, up to the most.
	sleeps := max(attempts-1, 0)
	retry.MaxWait = 0
	for ; sleeps > 0 && base < most/2; sleeps-- {
		base *= 2
		retry.MaxWait += base
	}
	if int64(sleeps) > int64((math.MaxInt64-retry.MaxWait)/most) {
		retry.MaxWait = -1
		return
	}
	retry.MaxWait += time.Duration(sleeps) * most
}
