//go:build hadoop

package interop_test

import (
	"encoding/base64"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/interop/cluster"
)

// confFiles is a configuration directory. @DIR@ stands for its path.
type confFiles map[string]string

func (f confFiles) write(t *testing.T) string {
	dir := t.TempDir()
	for name, text := range f {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(text, "@DIR@", dir)), 0o700))
	}
	return dir
}

func confSite(parts ...string) string {
	return "<configuration xmlns:xi='http://www.w3.org/2001/XInclude'>\n" + strings.Join(parts, "\n") + "\n</configuration>\n"
}

// confProps takes names and values in turn. A name that ends in ! is final.
func confProps(pairs ...string) (text string) {
	for pair := range slices.Chunk(pairs, 2) {
		name, final := strings.CutSuffix(pair[0], "!")
		text += fmt.Sprintf("<property><name>%s</name><value>%s</value><final>%t</final></property>\n", name, pair[1], final)
	}
	return text
}

func confCore(parts ...string) confFiles { return confFiles{"core-site.xml": confSite(parts...)} }

// confAnswers gives what ReadConf.java prints for key.
func confAnswers(c *conf.Config, key string) []string {
	answer := func(value any, err error) string {
		if err != nil {
			return "!"
		}
		return "=" + fmt.Sprint(value)
	}
	text := "-"
	if value, ok := c.Lookup(key); ok {
		text = "=" + value
	}
	d, err := c.Duration(key, time.Millisecond)
	return []string{text, answer(c.Int(key)), answer(c.Bool(key), nil), answer(d.Milliseconds(), err)}
}

// requireConfAgrees compares Load with Hadoop's Configuration, on each key in each directory.
func requireConfAgrees(t *testing.T, keys []string, cases map[string]confFiles, refused []string) {
	names := slices.Sorted(maps.Keys(cases))
	args := []string{strings.Join(keys, ",")}
	for _, name := range names {
		args = append(args, cases[name].write(t))
	}
	lines := strings.Split(strings.TrimSpace(cluster.Output(t, cluster.Java(t, "ReadConf", args...))), "\n")
	require.Len(t, lines, len(names)*len(keys))
	for i, name := range names {
		javaLines := lines[i*len(keys):][:len(keys)]
		c, err := conf.Load(args[i+1])
		// Java finds a loop of variables when the key is read, and Load at once.
		javaRefuses := slices.ContainsFunc(javaLines, func(line string) bool { return line[0] == '!' })
		if !strings.HasPrefix(name, "random") {
			assert.Equal(t, slices.Contains(refused, name), javaRefuses, "whether Java refuses %q", name)
		}
		if assert.Equal(t, javaRefuses, err != nil, "%s: %v", name, err); err != nil || javaRefuses {
			continue
		}
		for j, key := range keys {
			java := strings.Split(javaLines[j], " ")
			for k, field := range java {
				decoded, err := base64.StdEncoding.DecodeString(field[1:])
				require.NoError(t, err)
				java[k] = field[:1] + string(decoded)
			}
			ours := confAnswers(c, key)
			if java[1] != "!" && java[3] == "!" {
				java[3] = java[1] // Duration also serves the keys that Java reads with getLong
			}
			assert.Equal(t, java, ours, "%s: %s", name, key)
		}
	}
}

func TestConfAgreesWithJavaOnAwkwardFilesCore(t *testing.T) {
	if !cluster.AtLeast(3) {
		t.Skip("conf reads files as Hadoop 3 does, whose variables and durations differ from Hadoop 2's")
	}
	t.Setenv("SPINDLE_SET", "set")
	t.Setenv("SPINDLE_EMPTY", "")
	encoded := func(declared string, e encoding.Encoding, value string) confFiles {
		text, err := e.NewEncoder().String(`<?xml version="1.0" encoding="` + declared + `"?>` + confSite(confProps("a", value)))
		require.NoError(t, err)
		return confFiles{"core-site.xml": text}
	}
	fallback := func(href, inside string) string {
		return "<xi:include href='" + href + "'><xi:fallback>" + inside + "</xi:fallback></xi:include>"
	}
	cases := map[string]confFiles{
		"order and final": {
			"core-site.xml": confSite(confProps("a", "core", "b!", "core", "c!", "", "d", "core", "e", "1", "e", "2")),
			"hdfs-site.xml": confSite(confProps("a", "hdfs", "b", "hdfs", "f", "hdfs")),
			"yarn-site.xml": confSite(confProps("a", "yarn", "c", "yarn", "d", "")),
		},
		"keys in another file":  confCore(confProps("yarn.resourcemanager.hostname", "rm", "dfs.http.policy", "HTTPS_ONLY", "yarn.resourcemanager.principal", "rm")),
		"final in another file": confCore(confProps("yarn.resourcemanager.hostname!", "rm", "dfs.http.policy!", "HTTPS_ONLY")),
		"final with no value":   confCore(confProps("yarn.resourcemanager.hostname!", "", "fs.defaultFS!", "")),
		"final spelled oddly": confCore(`<property><name>a</name><value>1</value><final> true</final></property>`,
			`<property><name>b</name><value>1</value><final>TRUE</final></property>`, confProps("a", "2", "b", "2")),
		"attributes": confCore(`<property name="a" value="1 &amp;&#x32;" final="true"/><property name=" b" value="1"/>`,
			"<property name='c' value=''/><property name='d' value='x\n\ty'/><property name='e' value='1'><value>2</value></property>", confProps("a", "3")),
		"white space":  confCore(confProps("\n a\t", "\n 1 \n", "b", " ", "\u00a0c", "1", "d", "\u00a0true")),
		"CRLF":         {"core-site.xml": strings.ReplaceAll(confSite(confProps("a", "1\n2")), "\n", "\r\n")},
		"mixed text":   confCore(confProps("a", "x<!-- no -->y<![CDATA[<&>]]><?pi no?>&#233;", "b", "x<b>y</b>z")),
		"odd elements": confCore("<property><value>1</value><description>no</description><name>a</name></property>", "<property><value>2</value></property>", "<configuration><group>"+confProps("b", "3")+"</group></configuration>", "<Property><name>c</name><value>4</value></Property>"),
		"another root": {"core-site.xml": `<?xml-stylesheet type="text/xsl" href="configuration.xsl"?><site xmlns="urn:x">` + confProps("a", "1") + "</site><!-- end -->"},
		"deprecated":   confCore(confProps("fs.defaultFS", "new", "fs.default.name!", "old", "fs.defaultFS", "newer", "a", "${fs.default.name}")),
		"numbers":      confCore(confProps("a", " 010 ", "b", "-0x1F", "c", "+5", "d", "1.0", "e", "99999999999999999999", "f", "1_000")),
		"durations":    confCore(confProps("a", "5S", "b", "2d", "c", "1500us", "d", "5 s", "e", "1.5h", "f", "-3m")),
		"booleans":     confCore(confProps("a", " TRUE\n", "b", "yes", "c", "1")),
		"variables":    confCore(confProps("a", "${b${c}}", "b1", "x", "c", "1", "d", "${c}${none}${c}", "e", "${c}${e}", "f", "${} ${ c} $${c} ${c")),
		"environment": confCore(confProps("a", "${env.SPINDLE_SET}/${env.SPINDLE_EMPTY:-x}/${env.SPINDLE_EMPTY-x}", "b", "${env.SPINDLE_UNSET-a:-b}",
			"c", "${env.SPINDLE_UNSET}", "d", "${env.KEY}", "env.KEY", "key", "e", "${user.name}:${user.home}", "user.name", "not this")),
		"19 variables": confCore(confProps("a", strings.Repeat("${b}", 19), "b", "x")),
		"includes": {
			"core-site.xml": confSite(confProps("a", "0"), "<xi:include href='sub/1.xml'/>", "<xi:include href='@DIR@/sub/3.xml'/>", "<xi:include href='file://@DIR@/sub/4%20.xml'/>"),
			"sub/1.xml":     confSite(confProps("a!", "1"), "<xi:include href='2.xml'/>"),
			"2.xml":         confSite(confProps("b", "top", "a", "2")), "sub/2.xml": confSite(confProps("b", "sub")),
			"sub/3.xml": confProps("c", "3"), "sub/4 .xml": confProps("d", "4"),
		},
		"fallbacks": {
			"core-site.xml": confSite(fallback("1.xml", confProps("a", "no")), fallback("none.xml", confProps("b", "yes")), fallback("none.xml", "<xi:include href='2.xml'/>"), confProps("e", "after")),
			"1.xml":         confProps("c", "1"), "2.xml": confProps("d", "2"),
		},
		"entities": {
			"core-site.xml": `<!DOCTYPE configuration [<!ENTITY h "nn"><!-- <!ENTITY u "no"> --><!ENTITY u 'hdfs://&h;&#47;'><!ENTITY more SYSTEM "more.txt">]>` +
				confSite(confProps("a", "x&u;y"), "&more;", `<property name="d" value="&h;"/>`),
			"more.txt": confProps("b", "&h;", "c", "3"),
		},
		"UTF-8 with a mark": encoded("UTF-8", unicode.UTF8BOM, "é東😀"),
		"UTF-16LE":          encoded("UTF-16", unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "é東😀"),
		"UTF-16BE":          encoded("UTF-16", unicode.UTF16(unicode.BigEndian, unicode.UseBOM), "é東😀"),
		"Latin-1":           encoded("iso-8859-1", charmap.ISO8859_1, "é"),
		"windows-1252":      encoded("windows-1252", charmap.Windows1252, "€"),
		"Shift_JIS":         encoded("Shift_JIS", japanese.ShiftJIS, "東"),
		"GB2312":            encoded("GB2312", simplifiedchinese.GBK, "东"),
	}
	refused := map[string]confFiles{
		"empty":              {"core-site.xml": ""},
		"unclosed":           confCore("<property>"),
		"two roots":          {"core-site.xml": confSite() + confSite()},
		"text after":         {"core-site.xml": confSite() + "x"},
		"bare ampersand":     confCore(confProps("a", "x&y")),
		"hyphens":            confCore("<!-- a -- b -->"),
		"undeclared Latin-1": confCore(confProps("a", "\xe9x")),
		"missing include":    confCore("<xi:include href='none.xml'/>"),
		"include by sibling": {"core-site.xml": confSite("<xi:include href='sub/1.xml'/>"), "sub/1.xml": confSite("<xi:include href='2.xml'/>"), "sub/2.xml": confSite()},
		"loop":               confCore(confProps("a", "${b}", "b", "${a}")),
		"20 variables":       confCore(confProps("a", strings.Repeat("${b}", 20), "b", "1")),
	}
	maps.Copy(cases, refused)

	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"${a}", "${b}", "${c}", "${d}", "${", "}", "$", "{", " ", "a", "b", "1", "env.SPINDLE_SET", "env.", "-", ":"}
	for i := range 150 {
		var pairs []string
		for _, key := range []string{"a", "b", "c"} {
			value := ""
			for range random.IntN(6) {
				value += pieces[random.IntN(len(pieces))]
			}
			pairs = append(pairs, key, value)
		}
		cases[fmt.Sprintf("random %d %q", i, pairs)] = confCore(confProps(pairs...))
	}
	keys := strings.Fields(`a b c d e f fs.defaultFS fs.default.name dfs.http.policy
		yarn.resourcemanager.hostname yarn.resourcemanager.address yarn.resourcemanager.principal`)
	requireConfAgrees(t, keys, cases, slices.Collect(maps.Keys(refused)))
}

// confTableKeys returns the keys of the map literals in one of package conf's files.
func confTableKeys(t *testing.T, name string) (keys []string) {
	file, err := parser.ParseFile(token.NewFileSet(), filepath.Join("..", "conf", name), nil, 0)
	require.NoError(t, err)
	for node := range ast.Preorder(file) {
		if pair, ok := node.(*ast.KeyValueExpr); ok {
			key, err := strconv.Unquote(pair.Key.(*ast.BasicLit).Value)
			require.NoError(t, err)
			keys = append(keys, key)
		}
	}
	require.Greater(t, len(keys), 50)
	return keys
}

func TestConfDefaultsAndOldNamesAreThoseOfTheJarsCore(t *testing.T) {
	if !cluster.AtLeast(3, 5) {
		t.Skip("the built-in tables are those of Hadoop 3.5")
	}
	requireConfAgrees(t, confTableKeys(t, "keys.go"), map[string]confFiles{"defaults": confCore()}, nil)

	// Each old name is set and read back under all the others, so names that Hadoop merges must merge here.
	old := confTableKeys(t, "deprecated.go")
	var pairs []string
	for _, key := range old {
		pairs = append(pairs, key, "set as "+key)
	}
	source, err := os.ReadFile(filepath.Join("..", "conf", "deprecated.go"))
	require.NoError(t, err)
	var names []string
	for i, piece := range strings.Split(string(source), `"`) {
		if i%2 == 1 {
			names = append(names, piece)
		}
	}
	requireConfAgrees(t, names, map[string]confFiles{"old names": {"yarn-site.xml": confSite(confProps(pairs...))}}, nil)
}

func TestConfRacksAgreeWithJavaCore(t *testing.T) {
	hosts := []string{"localhost", "127.0.0.2", "127.0.0.3", "127.0.0.4", "127.0.0.5"}
	for _, files := range []confFiles{
		{
			"core-site.xml": confSite(confProps("topology.script.file.name", "@DIR@/racks.sh")),
			"racks.sh":      "#!/bin/sh\nfor h; do echo \"/dc//$h/\"; done\n",
		},
		{
			"core-site.xml": confSite(confProps("net.topology.node.switch.mapping.impl", "org.apache.hadoop.net.TableMapping", "net.topology.table.file.name", "@DIR@/racks")),
			"racks":         "localhost /by-name\r\n127.0.0.1 /by-address\r\n # 127.0.0.2 /no\n127.0.0.3 /no # comment\n127.0.0.4 /old\n\t127.0.0.4\t/new \r127.0.0.5 /last",
		},
	} {
		dir := files.write(t)
		c, err := conf.Load(dir)
		require.NoError(t, err)
		racks, _ := c.Racks().Resolve(t.Context(), hosts) // the table has a bad line
		java := cluster.Output(t, cluster.Java(t, "ReadConf", append([]string{"-racks", dir}, hosts...)...))
		if !cluster.AtLeast(3, 4) { // a known difference: these keep a doubled slash
			java = strings.ReplaceAll(java, "//", "/")
		}
		require.Equal(t, strings.Fields(java), racks)
		require.Contains(t, []string{"/dc/127.0.0.1", "/by-address"}, racks[0])
	}
}
