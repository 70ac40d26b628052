// Package doctest keeps the manual true: its Go samples are excerpts of code
// that is compiled, and its links lead somewhere.
package doctest

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	root    = os.DirFS("../..")
	goBlock = regexp.MustCompile("(?ms)^```go\n(.*?)^```$")
	link    = regexp.MustCompile(`\]\(([^)#:\s]+)(#[^)]*)?\)`)
	fenced  = regexp.MustCompile("(?ms)^```.*?^```$|`[^`\n]*`")
)

// files returns the project's files with the extension, by path.
func files(t *testing.T, ext string) map[string]string {
	found := map[string]string{}
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if name == "build" || name == ".git" {
			return fs.SkipDir
		}
		if err != nil || entry.IsDir() || path.Ext(name) != ext {
			return err
		}
		text, err := fs.ReadFile(root, name)
		found[name] = string(text)
		return err
	}))
	return found
}

// squeeze drops blank lines and differences in spacing.
func squeeze(code string) string {
	var b strings.Builder
	for line := range strings.Lines(code) {
		if words := strings.Fields(line); len(words) > 0 {
			b.WriteString("\n" + strings.Join(words, " ") + "\n")
		}
	}
	return b.String()
}

// isExcerpt reports whether source holds the sample's lines in order. A line
// "// ..." in the sample stands for any lines.
func isExcerpt(sample, source string) bool {
	for part := range strings.SplitSeq(sample, "\n// ...\n") {
		var found bool
		if _, source, found = strings.Cut(source, part); !found {
			return false
		}
	}
	return true
}

func TestExcerptsAreRecognised(t *testing.T) {
	source := squeeze("a()\n\tb( 1 )\n\nc()\nd()\n")
	require.True(t, isExcerpt(squeeze("b( 1 )\nc()"), source))
	require.True(t, isExcerpt(squeeze("a()\n  // ...\nd()"), source))
	require.False(t, isExcerpt(squeeze("a()\nc()"), source))
	require.False(t, isExcerpt(squeeze("d()\n// ...\na()"), source))
}

func TestGoSamplesAreCompiledCode(t *testing.T) {
	var sources []string
	for _, code := range files(t, ".go") {
		sources = append(sources, squeeze(code))
	}
	for name, page := range files(t, ".md") {
		for _, block := range goBlock.FindAllStringSubmatch(page, -1) {
			sample := squeeze(block[1])
			assert.True(t, slices.ContainsFunc(sources, func(source string) bool { return isExcerpt(sample, source) }),
				"%s has a sample that no Go file holds:\n%s", name, block[1])
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	for name, page := range files(t, ".md") {
		for _, match := range link.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
			_, err := fs.Stat(root, path.Join(path.Dir(name), match[1]))
			assert.NoError(t, err, "%s links to %s", name, match[1])
		}
	}
}
