package conf

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/sync/errgroup"

	"github.com/spindle-yarn/spindle/internal/boundedfile"
)

const (
	rackMappingKey    = "net.topology.node.switch.mapping.impl"
	rackScriptKey     = "net.topology.script.file.name"
	rackScriptArgsKey = "net.topology.script.number.args"
	rackTableKey      = "net.topology.table.file.name"

	maxRackTableBytes    = 64 << 20
	maxScriptOutputBytes = 1 << 20
	parallelDNSLookups   = 32
)

func isRackKey(key string) bool { return strings.HasPrefix(key, "net.topology.") }

// Racks returns a new mapping that follows the cluster's rack script or table.
// Like Hadoop, it looks hosts up by their IP addresses. Nothing is read or run
// before the first [Racks.Resolve], which reports any fault in the settings.
func (c *Config) Racks() *Racks {
	var lookup RackFunc
	switch class := c.Trimmed(rackMappingKey); class {
	case "org.apache.hadoop.net.ScriptBasedMapping", "org.apache.hadoop.net.ScriptBasedMappingWithDependency":
		if c.Trimmed(rackScriptKey) != "" {
			lookup = byAddress(c.runRackScript)
		}
	case "org.apache.hadoop.net.TableMapping":
		if path := c.Trimmed(rackTableKey); path != "" {
			lookup = byAddress((&rackTable{path: path}).lookup)
		}
	default:
		lookup = func(context.Context, []string) ([]string, error) {
			return nil, fmt.Errorf("%s names the Java class %s, which Go cannot run; give a RackFunc to conf.NewRacks", rackMappingKey, class)
		}
	}
	return NewRacks(lookup)
}

// byAddress hands lookup the IP address of each host, as CachedDNSToSwitchMapping does.
func byAddress(lookup RackFunc) RackFunc {
	return func(ctx context.Context, hosts []string) ([]string, error) {
		addresses := make([]string, len(hosts))
		group, groupCtx := errgroup.WithContext(ctx)
		group.SetLimit(parallelDNSLookups)
		for i, host := range hosts {
			group.Go(func() (err error) {
				addresses[i], err = addressOf(groupCtx, host)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		return lookup(ctx, addresses)
	}
}

// addressOf prefers IPv4, as Java does. A host that DNS does not know keeps its name.
func addressOf(ctx context.Context, host string) (string, error) {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name // under yarn.scheduler.include-port-in-node-name
	}
	if notHost(host) {
		return host, nil
	}
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return host, ctx.Err()
	}
	i := slices.IndexFunc(addresses, func(a netip.Addr) bool { return a.Unmap().Is4() })
	return addresses[max(i, 0)].Unmap().String(), nil
}

// notHost reports whether s cannot be a host's name or address. A script could
// take such text for an option, or split or expand it.
func notHost(s string) bool {
	return s == "" || s[0] == '-' || strings.ContainsFunc(s, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-:%", r)
	})
}

// runRackScript runs the script, with no shell, on as many hosts at a time as it takes.
func (c *Config) runRackScript(ctx context.Context, hosts []string) ([]string, error) {
	script := c.Trimmed(rackScriptKey)
	perRun, err := c.Int(rackScriptArgsKey)
	if err != nil {
		return nil, err
	}
	if perRun < 1 {
		return nil, fmt.Errorf("%s is %d; it must be at least 1", rackScriptArgsKey, perRun)
	}
	var answers []string
	for args := range slices.Chunk(slices.DeleteFunc(slices.Clone(hosts), notHost), perRun) {
		var stdout, stderr cappedBuffer
		cmd := exec.CommandContext(ctx, script, args...)
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		cmd.WaitDelay = time.Second // a child of the script may hold its output open
		if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
			return nil, fmt.Errorf("rack script %s: %w: %.500q", script, err, bytes.TrimSpace(stderr.data))
		}
		printed := strings.Fields(string(stdout.data))
		if len(printed) != len(args) {
			return nil, fmt.Errorf("rack script %s printed %d racks for %d hosts", script, len(printed), len(args))
		}
		answers = append(answers, printed...)
	}
	racks := make([]string, len(hosts))
	for i, host := range hosts {
		if !notHost(host) {
			racks[i], answers = answers[0], answers[1:]
		}
	}
	return racks, nil
}

// A cappedBuffer fails once too much is written, which ends a script that never stops printing.
type cappedBuffer struct{ data []byte }

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > maxScriptOutputBytes {
		return 0, fmt.Errorf("more than %d bytes of output", maxScriptOutputBytes)
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

// A rackTable is a file of addresses and racks, read once.
type rackTable struct {
	path string

	mu      sync.Mutex
	racks   map[string]string
	badLine error // the first line that was passed over
}

func (t *rackTable) lookup(_ context.Context, hosts []string) ([]string, error) {
	t.mu.Lock()
	table, badLine := t.racks, t.badLine
	t.mu.Unlock()
	if table == nil {
		text, _, err := boundedfile.ReadText(t.path, maxRackTableBytes)
		if err != nil {
			return nil, fmt.Errorf("rack table: %w", err)
		}
		table, badLine = parseRackTable(t.path, string(text))
		t.mu.Lock()
		t.racks, t.badLine = table, badLine
		t.mu.Unlock()
	}
	racks := make([]string, len(hosts))
	for i, host := range hosts {
		racks[i] = table[host]
	}
	if slices.Contains(racks, "") {
		return racks, badLine // it may be why a host is missing
	}
	return racks, nil
}

// parseRackTable passes over malformed lines, since the ResourceManager's
// TableMapping does, and returns the first of them as an error beside the table.
func parseRackTable(path, text string) (table map[string]string, badLine error) {
	table = map[string]string{}
	number := 0
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
		number++
		columns := strings.FieldsFunc(line, func(r rune) bool { return r <= ' ' })
		switch {
		case len(columns) == 0 || columns[0][0] == '#':
		case len(columns) == 2:
			table[columns[0]] = columns[1]
		case badLine == nil:
			badLine = position{path, number}.errorf("the line is ignored: it must hold an address and a rack, separated by white space")
		}
	}
	return table, badLine
}
