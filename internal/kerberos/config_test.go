package kerberos

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const stockConfig = `# To opt out of the system crypto-policies, remove the link.
includedir conf.d/

[logging]
    default = FILE:/var/log/krb5libs.log

[libdefaults]
    dns_canonicalize_hostname = fallback
    dns_lookup_kdc = false
    qualify_shortname = ""
    default_realm = EXAMPLE.COM  # ours
    default_realm = SECOND.COM
    default_ccache_name = KEYRING:persistent:%{uid}
    v4_name_convert = {
        host = {
            rcmd = host
        }
    }

[realms]
 EXAMPLE.COM =
 {
     kdc = kdc1.example.com
     kdc = https://proxy.example.com/KdcProxy
     auth_to_local = RULE:[2:$1@$0](.{2,}@EXAMPLE.COM)s/@.*//
     auth_to_local_names = {
         kdc = someone
     }
     kdc = [::1]
 }*

[domain_realm]
 .Example.com = EXAMPLE.COM
 corp.example.com = CORP
include more.txt
`

func TestOrdinaryConfigurationFiles(t *testing.T) {
	t.Setenv("KRB5CCNAME", "")
	for name, save := range map[string]func(string) string{
		"plain":        func(s string) string { return s },
		"BOM and CRLF": func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", " \r\n") },
		"CR":           func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"UTF-16": func(s string) string {
			saved, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return saved
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			writeFile(t, dir+"/conf.d/crypto-policies", save("[libdefaults]\npermitted_enctypes = aes256-cts-hmac-sha384-192, aes256-cts camellia256-cts-cmac\n"))
			writeFile(t, dir+"/conf.d/old.rpmsave", "[libdefaults]\ndefault_realm = OLD\n")
			writeFile(t, dir+"/more.txt", save("[realms]\nEXAMPLE.COM = {\nkdc = kdc2:750\n}\n"))
			c, err := loadConfig(dir + "/missing" + string(os.PathListSeparator) + writeFile(t, dir+"/krb5.conf", save(stockConfig)))
			require.NoError(t, err)

			require.Equal(t, "EXAMPLE.COM", c.libdefault("default_realm"))
			require.Equal(t, "KEYRING:persistent:"+strconv.Itoa(os.Getuid()), cacheName("", c))
			kdcs, err := c.kdcs(t.Context(), "EXAMPLE.COM")
			require.NoError(t, err)
			require.Equal(t, []string{"kdc1.example.com:88", "[::1]:88", "kdc2:750"}, kdcs)
			_, err = c.kdcs(t.Context(), "CORP")
			require.ErrorContains(t, err, "names no KDC for realm CORP")
			keyTypes, err := c.sessionTypes()
			require.NoError(t, err)
			require.Equal(t, []int32{20, 18}, keyTypes)
			for host, realm := range map[string]string{"A.b.example.com": "EXAMPLE.COM", "rm.corp.example.com": "CORP", "example.com": "", "x": ""} {
				require.Equal(t, realm, c.realmOf(host), host)
			}
		})
	}
}

func TestBadConfigurationNamesItsPlace(t *testing.T) {
	path := t.TempDir() + "/krb5.conf"
	for text, want := range map[string]string{
		"include krb5.conf\n":                               "is there a cycle",
		"includedir .\n":                                    "is there a cycle",
		"include gone\n":                                    "gone",
		"[realms]\n\nEXAMPLE.COM\n":                         "krb5.conf:3: expected",
		"[realms]\n" + strings.Repeat("a = {\n", 100):       "nest deeper",
		"[\x00r\x00":                                        "save it as UTF-8",
		"include krb5.conf\n#" + strings.Repeat("x", 3<<20): "bytes are included",
	} {
		_, err := loadConfig(writeFile(t, path, text))
		require.ErrorContains(t, err, want)
	}
	_, err := loadConfig(os.DevNull)
	require.NoError(t, err, "the usual way to say that there is none")
	_, err = loadConfig(path + ".none")
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestSessionKeyTypes(t *testing.T) {
	for list, want := range map[string][]int32{"": {18, 17, 20, 19}, "DEFAULT -aes128-cts": {18, 20, 19}, "rc4 aes-sha2": {20, 19}, "rc4-hmac des3": nil} {
		c := config{relations: map[relation][]string{{"libdefaults", "", "permitted_enctypes"}: {list}}}
		got, err := c.sessionTypes()
		require.Equal(t, want, got, list)
		require.Equal(t, want == nil, err != nil)
	}
}

func FuzzProfile(f *testing.F) {
	f.Add(stockConfig)
	f.Fuzz(func(t *testing.T, text string) {
		c := config{relations: map[relation][]string{}}
		if err := c.parse("fuzzed", text, func(string, string) error { return nil }); err != nil {
			require.ErrorContains(t, err, "fuzzed")
		}
		keyTypes, _ := c.sessionTypes()
		require.Subset(t, aesTypes, keyTypes)
	})
}
