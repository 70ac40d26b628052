package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sort"
	"strings"

	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/spindle-yarn/spindle/internal/boundedfile"
	"github.com/spindle-yarn/spindle/records"
)

// keytabSource is a keytab file, read again for each login so that new keys
// are seen, or a keytab's contents.
type keytabSource struct {
	name     string
	contents records.Secret // zero: name is a path
}

func (s keytabSource) read() (*keytab.Keytab, error) {
	data := []byte(s.contents.Reveal())
	if s.contents.IsZero() {
		var err error
		if data, err = boundedfile.Read(strings.TrimPrefix(s.name, "FILE:"), maxFileSize); err != nil {
			return nil, fmt.Errorf("read keytab: %w", err)
		}
	}
	table := keytab.New()
	// gokrb5's errors quote the file, keys and all.
	if table.Unmarshal(data) != nil || len(table.Entries) == 0 {
		return nil, fmt.Errorf("%s is not a keytab, or is empty or cut short: check it with klist -k", s.name)
	}
	return table, nil
}

func entryPrincipal(table *keytab.Keytab, i int) Principal {
	p := table.Entries[i].Principal
	return Principal{strings.Join(p.Components, "/"), p.Realm}
}

// choose returns the one principal in the keytab that wanted stands for:
// wanted may be empty, lack its realm, or have _HOST for this machine.
func (s keytabSource) choose(wanted Principal, defaultRealm string) (Principal, error) {
	table, err := s.read()
	if err != nil {
		return Principal{}, err
	}
	matches := func(p Principal) bool { return wanted.Name == "" || p.Name == wanted.Name }
	if wanted.NeedsHost() {
		host, err := os.Hostname()
		if err != nil {
			return Principal{}, err
		}
		wanted = wanted.On(host)
		// The system's name for itself may lack the domain.
		matches = func(p Principal) bool { return p.Name == wanted.Name || strings.HasPrefix(p.Name, wanted.Name+".") }
	}
	held, found := map[Principal]bool{}, []Principal(nil)
	var names []string
	for i := range table.Entries {
		p := entryPrincipal(table, i)
		if held[p] {
			continue
		}
		held[p], names = true, append(names, p.String())
		if matches(p) && cmp.Or(wanted.Realm, p.Realm) == p.Realm {
			found = append(found, p)
		}
	}
	switch preferred := (Principal{wanted.Name, cmp.Or(wanted.Realm, defaultRealm)}); {
	case held[preferred]:
		return preferred, nil
	case len(found) == 1:
		return found[0], nil
	case len(found) == 0:
		return Principal{}, fmt.Errorf("keytab %s has no key for %s: it holds %s", s.name, wanted, strings.Join(names, ", "))
	default:
		return Principal{}, fmt.Errorf("keytab %s holds %s: name the principal to use", s.name, strings.Join(names, ", "))
	}
}

// only returns the keytab's entries for p, the newest first.
func (s keytabSource) only(p Principal) (*keytab.Keytab, error) {
	table, err := s.read()
	if err != nil {
		return nil, err
	}
	own := keytab.New()
	for i, entry := range table.Entries {
		if entryPrincipal(table, i) == p {
			own.Entries = append(own.Entries, entry)
		}
	}
	if len(own.Entries) == 0 {
		return nil, fmt.Errorf("keytab %s no longer has a key for %s", s.name, p)
	}
	sort.SliceStable(own.Entries, func(i, j int) bool { return own.Entries[i].KVNO > own.Entries[j].KVNO })
	return own, nil
}

// ExportKeytab returns a keytab with the keys of l's principal and no others.
func (l *Login) ExportKeytab() (records.Secret, error) {
	if l.keytab == nil {
		return records.Secret{}, errors.New("the login is from a ticket cache, not a keytab")
	}
	table, err := l.keytab.only(l.principal)
	if err != nil {
		return records.Secret{}, err
	}
	data, err := table.Marshal()
	return records.NewSecret(data), err
}
