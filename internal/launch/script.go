package launch

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/spindle-yarn/spindle/internal/wire"
)

const (
	logDirMarker   = "<LOG_DIR>"
	addOpensMarker = "<ADD_OPENS>"
)

// markers are what a node replaces, in its order, after logDirMarker.
var markers = [...]struct{ text, becomes string }{{"<CPS>", ":"}, {addOpensMarker, ""}, {"{{", "$"}, {"}}", ""}}

func replaceMarkers(s, logDir string) string {
	s = strings.ReplaceAll(s, logDirMarker, logDir)
	for _, m := range markers {
		s = strings.ReplaceAll(s, m.text, m.becomes)
	}
	return s
}

func startsWithMarker(s string) bool {
	for _, m := range markers {
		if strings.HasPrefix(s, m.text) {
			return true
		}
	}
	return strings.HasPrefix(s, logDirMarker)
}

// Site is what a node adds to a launch context. Its text arrives byte for byte.
type Site struct {
	// LogDir is the container's log directory, as an absolute path.
	LogDir string
	// Env holds the node's own variables, which win over the context's.
	Env []wire.Variable
	// Links gives, for each file's name in the working directory, the path of the node's copy.
	Links map[string]string
}

// Script renders the bash script that a NodeManager would run for c, in the
// container's working directory. It escapes no more of c than Hadoop does, so a
// context that would go wrong there goes wrong here.
func Script(c wire.LaunchContext, site Site) string {
	logDir := escape(site.LogDir)
	expand := func(s string) string { return replaceMarkers(strings.ToValidUTF8(s, "\uFFFD"), logDir) }
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	line("#!/bin/bash\nset -o pipefail -e")
	line(`exec >"%[1]s/prelaunch.out" 2>"%[1]s/prelaunch.err"`, logDir)

	pending := make(map[string]string, len(c.Env))
	for _, v := range c.Env {
		pending[v.Name] = expand(v.Value)
		// Hadoop's script starts with the unexpanded values in its environment.
		line(`export %s="%s"`, v.Name, escape(pending[v.Name]))
	}
	for _, v := range site.Env {
		delete(pending, v.Name)
		line(`export %s="%s"`, v.Name, escape(v.Value))
	}
	var export func(name string)
	export = func(name string) {
		value, ok := pending[name]
		if !ok {
			return
		}
		delete(pending, name)
		names, seen := references(value)
		for _, needed := range names[:seen] {
			export(needed)
		}
		line(`export %s="%s"`, name, value)
	}
	for _, name := range slices.Sorted(maps.Keys(pending)) {
		export(name)
	}

	for _, name := range slices.Sorted(maps.Keys(site.Links)) {
		if dir := path.Dir(name); dir != "." {
			line("mkdir -p %s", dir)
		}
		line(`ln -sf -- "%s" "%s"`, escape(site.Links[name]), name)
	}
	words := make([]string, len(c.Command))
	for i, word := range c.Command {
		words[i] = expand(word)
	}
	line(`exec /bin/bash -c "%s"`, strings.Join(words, " "))
	return b.String()
}

// references lists the variables that value mentions. A node exports the first
// seen of them before value. It may overlook the rest, since
// ContainerLaunch.getEnvDependencies skips the character that follows a name.
func references(value string) (names []string, seen int) {
	astray := false
	for i := 0; i < len(value); i++ {
		switch value[i] {
		case '\\':
			i++
		case '$':
			rest := strings.TrimPrefix(strings.TrimPrefix(value[i+1:], "{"), "#")
			end := identifierLength(rest)
			if end > 0 {
				names = append(names, rest[:end])
			}
			if !astray {
				seen = len(names)
				astray = end < len(rest) && (rest[end] == '$' || rest[end] == '\\' || rest[end] == '"')
			}
		}
	}
	return names, seen
}
