package conf_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"

	"github.com/spindle-yarn/spindle/conf"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type files map[string]string

func (f files) write(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range f {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
	return dir
}

func (f files) load(t testing.TB) *conf.Config {
	t.Helper()
	c, err := conf.Load(f.write(t))
	require.NoError(t, err)
	return c
}

// site returns a file whose second line holds the first of the given lines.
func site(lines ...string) string {
	return "<configuration xmlns:xi='xinclude'>\n" + strings.Join(lines, "\n") + "\n</configuration>\n"
}

func prop(name, value string) string {
	return "<property><name>" + name + "</name><value>" + value + "</value></property>"
}

func finalProp(name, value string) string {
	return strings.Replace(prop(name, value), "</value>", "</value><final>true</final>", 1)
}

func include(href string) string { return "<xi:include href='" + href + "'/>" }

func TestLoad(t *testing.T) {
	t.Setenv("SPINDLE_TEST_SET", "set")
	t.Setenv("SPINDLE_TEST_EMPTY", "")
	for name, tc := range map[string]struct {
		files files
		want  map[string]string
	}{
		"later files win unless the earlier is final": {
			files{
				"core-site.xml": site(prop("a", "core"), finalProp("b", "core"), finalProp("c", ""), prop("d", "core")),
				"hdfs-site.xml": site(prop("a", "hdfs"), prop("b", "hdfs"), prop("e", "hdfs")),
				"yarn-site.xml": site(prop("a", "yarn"), prop("c", "yarn"), prop("d", "")),
			},
			map[string]string{"a": "yarn", "b": "core", "c": "", "d": "core", "e": "hdfs"},
		},
		"YARN's defaults replace core-site.xml": {
			files{"core-site.xml": site(prop("yarn.resourcemanager.hostname", "rm"), finalProp("yarn.http.policy", "HTTPS_ONLY"))},
			map[string]string{"yarn.resourcemanager.address": "0.0.0.0:8032", "yarn.http.policy": "HTTPS_ONLY"},
		},
		"attributes, CDATA, comments and space": {
			files{"yarn-site.xml": site(`<property name="a" value="1 &amp; 2" final="true"/>`, prop("a", "2"), prop("\n b ", " x<!-- no -->y<![CDATA[<z>]]> "))},
			map[string]string{"a": "1 & 2", "b": " xy<z> "},
		},
		"deprecated names": {
			files{"core-site.xml": site(prop("fs.default.name", "hdfs://nn"), prop("a", "${fs.default.name}/a"))},
			map[string]string{"fs.defaultFS": "hdfs://nn", "fs.default.name": "hdfs://nn", "a": "hdfs://nn/a"},
		},
		"variables": {
			files{"yarn-site.xml": site(
				prop("yarn.resourcemanager.hostname", "${h${n}}"), prop("n", "1"), prop("h1", "rm"),
				prop("env", "${env.SPINDLE_TEST_SET} ${env.SPINDLE_TEST_EMPTY:-a} ${env.SPINDLE_TEST_EMPTY-b} ${env.SPINDLE_TEST_UNSET-c}"),
				prop("unbound", "${n}${nothing}${n}"), prop("self", "${n}${self}"),
			)},
			map[string]string{"yarn.resourcemanager.address": "rm:8032", "env": "set a  c", "unbound": "1${nothing}${n}", "self": "${n}${self}"},
		},
		"includes and fallbacks": {
			files{
				"core-site.xml": site(
					"<xi:include href='sub/a.xml'><xi:fallback>"+prop("unused", "1")+"</xi:fallback></xi:include>",
					"<xi:include href='none.xml'><xi:fallback>"+prop("used", "1")+"</xi:fallback></xi:include>",
					include("sub/b.xml")),
				"sub/a.xml": site(prop("a", "1"), include("sub/b.xml")),
				"sub/b.xml": prop("b", "${a}"),
			},
			map[string]string{"a": "1", "b": "1", "used": "1", "unused": ""},
		},
		"entities": {
			files{
				"core-site.xml": `<!DOCTYPE configuration [<!ENTITY host "nn"><!ENTITY url 'hdfs://&host;'><!ENTITY more SYSTEM "more.txt">]>` +
					site(prop("a", "&url;/a"), "&more;", `<property name="d" value="&host;"/>`),
				"more.txt": prop("b", "&host;") + prop("c", "3"),
			},
			map[string]string{"a": "hdfs://nn/a", "b": "nn", "c": "3", "d": "nn"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := tc.files.load(t)
			for key, want := range tc.want {
				require.Equal(t, want, c.Get(key), key)
			}
		})
	}
}

func TestLoadReadsFilesAsPeopleSaveThem(t *testing.T) {
	for _, tc := range []struct {
		declared string
		saved    encoding.Encoding
		value    string
	}{
		{"UTF-8", unicode.UTF8BOM, "Zürich"},
		{"UTF-16", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "Zürich"},
		{"UTF-8", unicode.UTF16(unicode.BigEndian, unicode.UseBOM), "Zürich"},
		{"ISO-8859-1", unicode.UTF8BOM, "Zürich"},
		{"ISO-8859-1", charmap.ISO8859_1, "Zürich"},
		{"windows-1252", charmap.Windows1252, "5 €"},
		{"Shift_JIS", japanese.ShiftJIS, "東京"},
	} {
		text := `<?xml version="1.0" encoding="` + tc.declared + `"?>` + "\n" + site(prop("a", tc.value+"\n"))
		saved, err := tc.saved.NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		require.NoError(t, err)
		require.Equal(t, tc.value+"\n", files{"core-site.xml": saved}.load(t).Get("a"), "%s as %v", tc.declared, tc.saved)
	}
}

func TestLoadRefusesBadFilesWithNameAndLine(t *testing.T) {
	deep, wide := files{}, files{}
	laughs := `<!DOCTYPE c [<!ENTITY e40 "">`
	var growing, repeating []string
	for i := range 40 {
		next := fmt.Sprint(i+1, ".xml")
		deep[fmt.Sprint(i, ".xml")] = site(include(next))
		if i < 20 {
			wide[fmt.Sprint(i, ".xml")] = site(include(next), include(next))
		}
		laughs += fmt.Sprintf(`<!ENTITY e%d "&e%d;&e%[2]d;">`, i, i+1)
		growing = append(growing, "${big}")
	}
	for i := range 1000 {
		repeating = append(repeating, prop(fmt.Sprint("k", i), "${big}"))
	}
	deep["core-site.xml"], wide["core-site.xml"], wide["20.xml"] = site(include("0.xml")), site(include("0.xml")), site()
	big := prop("big", strings.Repeat("x", 200_000))
	core := func(text string) files { return files{"core-site.xml": text} }

	for name, tc := range map[string]struct {
		files files
		want  string
	}{
		"unclosed":         {core(site(prop("a", "1"), "<property>")), `core-site.xml:4: malformed XML: element <property> closed by`},
		"cut short":        {core("<configuration>\n<property>"), `core-site.xml:2: malformed XML: unexpected EOF`},
		"empty":            {core(""), `core-site.xml:1: the file has no <configuration>`},
		"not XML":          {core("\na=b\nc=d\n"), `core-site.xml:2: malformed XML: text outside`},
		"after the end":    {core(site() + prop("a", "1")), `core-site.xml:4: .*<property> comes after`},
		"bare ampersand":   {core(site(prop("password", "pa&ssw0rd"))), `core-site.xml:2: malformed XML: undeclared entity; write a literal & as &amp;$`},
		"Latin-1":          {core(site(prop("a", "Z\xfcrich"))), `core-site.xml:2: .*declare its encoding`},
		"unknown encoding": {core(`<?xml version="1.0" encoding="klingon"?>` + site()), `core-site.xml:1: .*klingon`},
		"missing include":  {core(site("", include("none.xml"))), `core-site.xml:3: the included file "none.xml" does not exist`},
		"bad include":      {files{"core-site.xml": site(include("a.xml")), "a.xml": site("", "", "</b>")}, `core-site.xml:2: .*a.xml:4: malformed`},
		"remote include":   {core(site(include("http://host.invalid/a.xml"))), `core-site.xml:2: .*only local files`},
		"directory":        {files{"core-site.xml/a": ""}, `core-site.xml is not a regular file`},
		"include cycle":    {files{"core-site.xml": site(include("a.xml")), "a.xml": site(include("./core-site.xml"))}, `a.xml:2: the includes form a cycle`},
		"deep includes":    {deep, `nested more than 32 deep`},
		"many includes":    {wide, `more than 1000 files`},
		"deep elements":    {core(strings.Repeat("<a>", 100_000)), `core-site.xml:1: elements are nested more than 100 deep`},
		"too large":        {core(site(strings.Repeat(" ", 16<<20))), `core-site.xml is larger than`},
		"entity loop":      {core(`<!DOCTYPE c [<!ENTITY a "&b;"><!ENTITY b "&a;">]>` + site("&a;")), `core-site.xml:2: the entity &a; refers to itself`},
		"entity bomb":      {core(laughs + "]>" + site("&e10;")), `core-site.xml:2: the configuration is too large`},
		"variable loop":    {core(site(prop("a", "${b}"), prop("b", "${a}"))), `core-site.xml:2: a: its variables form a loop`},
		"growing value":    {core(site(big, prop("a", strings.Join(growing, "")))), `core-site.xml:3: a: its variables expand to more than`},
		"growing values":   {core(site(append(repeating, big)...)), `bytes in all`},
	} {
		t.Run(name, func(t *testing.T) {
			dir := tc.files.write(t)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := conf.Load(dir)
			runtime.ReadMemStats(&after)
			require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(128<<20))
			require.Error(t, err)
			require.Regexp(t, tc.want, err.Error())
		})
	}
}

// setEnv replaces every variable that FromEnv reads.
func setEnv(t *testing.T, variables map[string]string) {
	t.Helper()
	for _, name := range []string{"HADOOP_CONF_DIR", "YARN_CONF_DIR", "HADOOP_HOME", "SPINDLE_CONF"} {
		t.Setenv(name, variables[name])
	}
}

func TestNoConfigurationAtAllNamesTheDirectoriesSearched(t *testing.T) {
	empty := t.TempDir()
	_, err := conf.Load(empty)
	require.ErrorIs(t, err, conf.ErrNotFound)
	require.ErrorContains(t, err, empty)

	for _, dir := range []string{empty, filepath.Join(empty, "mistyped")} {
		home := files{"etc/hadoop/core-site.xml": site()}.write(t)
		setEnv(t, map[string]string{"HADOOP_CONF_DIR": dir, "HADOOP_HOME": home})
		_, err = conf.FromEnv()
		require.ErrorIs(t, err, conf.ErrNotFound)
		require.ErrorContains(t, err, dir)
	}

	if _, err := conf.Load("/etc/hadoop/conf"); err == nil {
		t.Skip("this machine has a configuration in /etc/hadoop/conf")
	}
	setEnv(t, map[string]string{"HADOOP_HOME": empty})
	_, err = conf.FromEnv()
	require.ErrorIs(t, err, conf.ErrNotFound)
	require.ErrorContains(t, err, filepath.Join(empty, "etc", "hadoop")+" or /etc/hadoop/conf; set HADOOP_CONF_DIR")
}

func TestFromEnvTakesEachFileFromTheFirstDirectoryThatHasIt(t *testing.T) {
	setEnv(t, map[string]string{
		"YARN_CONF_DIR":   files{"yarn-site.xml": site(prop("y", "yarn"))}.write(t),
		"HADOOP_CONF_DIR": files{"yarn-site.xml": site(prop("y", "hadoop"), prop("z", "hadoop")), "core-site.xml": site(prop("c", "hadoop"))}.write(t),
	})
	c, err := conf.FromEnv()
	require.NoError(t, err)
	require.Equal(t, []string{"yarn", "", "hadoop"}, []string{c.Get("y"), c.Get("z"), c.Get("c")})
}

func TestFileReadsAnotherFileOfTheDirectory(t *testing.T) {
	c := files{"core-site.xml": site(prop("a", "1")), "ssl-client.xml": site(prop("b", "2"))}.load(t).With(nil)
	ssl, err := c.File("ssl-client.xml")
	require.NoError(t, err)
	require.Equal(t, []string{"", "2"}, []string{ssl.Get("a"), ssl.Get("b")})
	_, err = c.File("none.xml")
	require.ErrorIs(t, err, conf.ErrNotFound)
}

func FuzzLoad(f *testing.F) {
	f.Add(site(prop("a", "${b}"), finalProp("b", "${env.X:-1}"), "<xi:include href='x'><xi:fallback/></xi:include>"))
	f.Add(`<?xml version="1.0" encoding="latin1"?><!DOCTYPE c [<!ENTITY e "<property name='a' value='&#36;'/>">]><c>&e;</c>`)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(strings.NewReplacer("</", "", "/>", "").Replace(text), "/") {
			return // it could name a file outside dir
		}
		require.NoError(t, os.WriteFile(filepath.Join(dir, "core-site.xml"), []byte(text), 0o600))
		c, err := conf.Load(dir)
		if err != nil {
			require.ErrorContains(t, err, "core-site.xml:")
			return
		}
		require.LessOrEqual(t, len(c.Get("a")), 16<<20)
	})
}

func BenchmarkLoad(b *testing.B) {
	for _, n := range []int{100, 10_000, 100_000} {
		lines := make([]string, n)
		for i := range lines {
			lines[i] = prop(fmt.Sprint("some.long.key.", i), "${yarn.resourcemanager.hostname}:1")
		}
		dir := files{"yarn-site.xml": site(lines...)}.write(b)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				_, err := conf.Load(dir)
				require.NoError(b, err)
			}
		})
	}
}
