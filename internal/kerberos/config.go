package kerberos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
)

// config answers the questions that a client asks of krb5.conf.
type config struct {
	profile
	source string // for errors
}

// loadConfig reads a list of files. If the list is empty it is taken from
// KRB5_CONFIG or is /etc/krb5.conf. As in MIT Kerberos, that file may be
// missing, since DNS can name a realm's KDCs.
func loadConfig(list string) (*config, error) {
	list = cmp.Or(list, os.Getenv("KRB5_CONFIG"))
	c := &config{profile{relations: map[relation][]string{}}, cmp.Or(list, "/etc/krb5.conf")}
	for _, path := range filepath.SplitList(c.source) {
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
		case info.IsDir():
			err = c.readDir(path)
		default:
			err = c.readFile(path)
		}
		if err != nil {
			return nil, fmt.Errorf("read Kerberos configuration %s: %w", path, err)
		}
	}
	if c.files == 0 && list != "" {
		return nil, fmt.Errorf("read Kerberos configuration %s: %w", list, fs.ErrNotExist)
	}
	return c, nil
}

func (c *config) libdefault(key string) string { return c.first(relation{"libdefaults", "", key}) }

// realmOf returns the realm that [domain_realm] gives host, if any.
func (c *config) realmOf(host string) string {
	for name := strings.ToLower(host); name != ""; {
		if realm := c.first(relation{"domain_realm", "", name}); realm != "" {
			return realm
		}
		// a.b.c, then .b.c, then b.c, and so on.
		if dot := strings.IndexByte(name, '.'); dot >= 0 {
			name = name[max(dot, 1):]
		} else {
			name = ""
		}
	}
	return ""
}

// kdcs returns the addresses of realm's KDCs, from the file or else from DNS.
func (c *config) kdcs(ctx context.Context, realm string) ([]string, error) {
	var addresses []string
	for _, kdc := range c.relations[relation{"realms", realm, "kdc"}] {
		if strings.Contains(kdc, "://") {
			continue // a KDC proxy
		}
		if _, _, err := net.SplitHostPort(kdc); err != nil {
			kdc = net.JoinHostPort(strings.Trim(kdc, "[]"), "88")
		}
		addresses = append(addresses, kdc)
	}
	if len(addresses) > 0 {
		return addresses, nil
	}
	missing := fmt.Errorf("%s names no KDC for realm %s: add kdc = host to its entry in [realms], or set KRB5_CONFIG", c.source, realm)
	lookup := strings.ToLower(cmp.Or(c.libdefault("dns_lookup_kdc"), c.libdefault("dns_fallback")))
	if slices.Contains([]string{"false", "no", "n", "0", "off", "nil"}, lookup) {
		return nil, missing
	}
	_, found, err := net.DefaultResolver.LookupSRV(ctx, "kerberos", "tcp", realm+".")
	if err != nil {
		return nil, fmt.Errorf("%w (%w)", missing, err)
	}
	for _, srv := range found {
		addresses = append(addresses, net.JoinHostPort(srv.Target, strconv.Itoa(int(srv.Port))))
	}
	return addresses, nil
}

// aesTypes are the session key types, by preference. RC4 and triple DES need
// older GSS tokens, and current JDKs refuse both.
var aesTypes = []int32{
	etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA1_96,
	etypeID.AES256_CTS_HMAC_SHA384_192, etypeID.AES128_CTS_HMAC_SHA256_128,
}

// sessionTypes returns the key types to ask for in a service ticket.
func (c *config) sessionTypes() ([]int32, error) {
	list := cmp.Or(c.libdefault("default_tgs_enctypes"), c.libdefault("permitted_enctypes"), "default")
	families := map[string][]int32{"default": aesTypes, "aes": aesTypes, "aes-sha1": aesTypes[:2], "aes-sha2": aesTypes[2:]}
	var chosen []int32
	for word := range strings.FieldsSeq(strings.ToLower(strings.ReplaceAll(list, ",", " "))) {
		name := strings.TrimLeft(word, "+-")
		for _, id := range aesTypes {
			if id != etypeID.ETypesByName[name] && !slices.Contains(families[name], id) {
				continue
			}
			if word[0] == '-' {
				chosen = slices.DeleteFunc(chosen, func(other int32) bool { return other == id })
			} else if !slices.Contains(chosen, id) {
				chosen = append(chosen, id)
			}
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("%s allows only %q, but AES is required: add aes256-cts to its enctypes", c.source, list)
	}
	return chosen, nil
}
