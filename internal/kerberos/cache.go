package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/cryptobyte"

	"github.com/spindle-yarn/spindle/internal/boundedfile"
	"github.com/spindle-yarn/spindle/records"
)

// ErrNoTicket means that the ticket cache gives no valid ticket.
var ErrNoTicket = errors.New("no Kerberos ticket")

// cacheName returns the cache that kinit writes to, unless name names one.
func cacheName(name string, c *config) string {
	if name = cmp.Or(name, os.Getenv("KRB5CCNAME")); name != "" {
		return name
	}
	uid := strconv.Itoa(os.Getuid())
	return strings.NewReplacer(
		"%{uid}", uid, "%{USERID}", uid, "%{euid}", strconv.Itoa(os.Geteuid()),
		"%{username}", os.Getenv("USER"), "%{TEMP}", os.TempDir(),
	).Replace(cmp.Or(c.libdefault("default_ccache_name"), "/tmp/krb5cc_%{uid}"))
}

// cachePath returns the file that holds the named cache.
func cachePath(name string) (string, error) {
	kind, rest, typed := strings.Cut(name, ":")
	switch {
	case !typed || filepath.IsAbs(name):
		return name, nil
	case kind == "FILE":
		return rest, nil
	case kind == "DIR":
		if file, ok := strings.CutPrefix(rest, ":"); ok {
			return file, nil
		}
		primary, err := boundedfile.Read(filepath.Join(rest, "primary"), maxFileSize)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		return filepath.Join(rest, cmp.Or(strings.TrimSpace(string(primary)), "tkt")), nil
	default:
		return "", fmt.Errorf("%w: cache %s is of type %s, and only FILE and DIR caches can be read: "+
			"run export KRB5CCNAME=FILE:/tmp/krb5cc_$(id -u) and then kinit, or use a keytab", ErrNoTicket, name, kind)
	}
}

// readCache returns the cache's owner and its valid ticket-granting ticket.
func readCache(name string) (Principal, ticket, error) {
	path, err := cachePath(name)
	if err != nil {
		return Principal{}, ticket{}, err
	}
	refuse := func(problem string) (Principal, ticket, error) {
		return Principal{}, ticket{}, fmt.Errorf("%w: cache %s %s: run kinit, or use a keytab", ErrNoTicket, path, problem)
	}
	data, err := boundedfile.Read(path, maxFileSize)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return refuse("does not exist")
	case err != nil:
		return refuse(fmt.Sprintf("cannot be read (%v)", err))
	case len(data) == 0:
		return refuse("is empty")
	}
	owner, granting, ok := parseCache(data)
	switch {
	case !ok:
		return refuse("is damaged or is not a ticket cache")
	case granting.end.IsZero():
		return refuse("holds no ticket-granting ticket for " + owner.String())
	case !time.Now().Before(granting.end):
		return refuse(fmt.Sprintf("holds a ticket for %s that expired at %s", owner, granting.end.Format(time.RFC3339)))
	}
	return owner, granting, nil
}

// parseCache reads versions 3 and 4 of the file format and returns the owner's
// longest-lived ticket-granting ticket. gokrb5's reader trusts every length.
//
//	file        5, version, [16-bit length, header], principal, credential…
//	credential  client, server, key type, key, four times, 5 bytes of flags,
//	            addresses, authorization data, ticket, second ticket
func parseCache(data []byte) (owner Principal, granting ticket, ok bool) {
	r := cacheReader{String: data}
	version := r.uint16()
	switch version {
	case 0x0504:
		r.skip(int(r.uint16()))
	case 0x0503:
	default:
		return Principal{}, ticket{}, false
	}
	owner = r.principal()
	for !r.failed && !r.Empty() {
		client, server := r.principal(), r.principal()
		if version == 0x0503 {
			r.skip(2) // the key type stands twice
		}
		t := ticket{key: key{int32(r.uint16()), records.NewSecret(r.data())}}
		r.skip(8)
		t.end = time.Unix(int64(r.uint32()), 0)
		r.skip(9)
		for range 2 {
			for n := r.uint32(); n > 0 && !r.failed; n-- {
				r.skip(2)
				r.data()
			}
		}
		encoded := r.data()
		r.data()
		if client == owner && server == ticketGranting(owner.Realm, owner.Realm) && t.end.After(granting.end) {
			r.check(t.wire.Unmarshal(encoded) == nil)
			granting = t
		}
	}
	return owner, granting, !r.failed
}

type cacheReader struct {
	cryptobyte.String
	failed bool
}

func (r *cacheReader) check(ok bool) { r.failed = r.failed || !ok }
func (r *cacheReader) skip(n int)    { r.check(r.Skip(n)) }

func (r *cacheReader) uint16() (v uint16) {
	r.check(r.ReadUint16(&v))
	return v
}

func (r *cacheReader) uint32() (v uint32) {
	r.check(r.ReadUint32(&v))
	return v
}

func (r *cacheReader) data() (b []byte) {
	r.check(r.ReadBytes(&b, int(r.uint32())))
	return b
}

func (r *cacheReader) principal() Principal {
	r.skip(4)
	n, realm := r.uint32(), string(r.data())
	var components []string
	for ; n > 0 && !r.failed; n-- {
		components = append(components, string(r.data()))
	}
	return Principal{strings.Join(components, "/"), realm}
}
