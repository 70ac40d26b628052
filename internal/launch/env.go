package launch

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// A variable that the launch script would spoil travels under this prefix, and
// the command's prelude gives it its name back. That includes one which mentions
// itself: under its own name it would see its own unexpanded text.
const deferredPrefix = "SPINDLE_DEFERRED_"

// roomForMarker is allowed for the text that a node puts in a marker's place.
const roomForMarker = 1024

func restore(name string) string {
	return "export " + name + `="$` + deferredPrefix + name + `"; unset ` + deferredPrefix + name + "; "
}

// dockerEntryPoint, if true, has a node run no launch script.
const dockerEntryPoint = "YARN_CONTAINER_RUNTIME_DOCKER_RUN_OVERRIDE_DISABLE"

// reminderEnd makes the mention of a variable expand to nothing, and
// keeps its brace out of any marker with a line continuation.
const reminderEnd = "+}\\\n"

// remind returns text that expands to nothing, and has a node export names first.
func remind(names []string) string {
	var b strings.Builder
	for _, name := range names {
		b.WriteString("${" + name + reminderEnd)
	}
	return b.String()
}

// withoutReminders undoes remind.
func withoutReminders(value string) string {
	for {
		rest, opens := strings.CutPrefix(value, "${")
		rest, closes := strings.CutPrefix(rest[identifierLength(rest):], reminderEnd)
		if !opens || !closes {
			return value
		}
		value = rest
	}
}

// encodeEnv returns l's variables, and the prelude that its command needs.
func encodeEnv(l *records.Launch, used *budget) (env []wire.Variable, prelude string, err error) {
	env = make([]wire.Variable, 0, len(l.Env)+len(l.ExpandedEnv))
	add := func(name, value string, literal bool) error {
		if err := checkName(name); err != nil {
			return err
		}
		var mentioned []string
		var seen int
		if !literal {
			mentioned, seen = references(replaceMarkers(value, ""))
		}
		switch overwritten := overwrittenByNode(name); {
		case len(l.Raw) == 0 && name == dockerEntryPoint && strings.EqualFold(value, "true"):
			return errors.New("hands the command to a Docker image's entry point, which takes only Raw")
		case len(l.Raw) == 0 && (overwritten || disturbedByScript(name) || slices.Contains(mentioned, name)):
			prelude += restore(name)
			name = deferredPrefix + name
		case overwritten:
			return errors.New("is overwritten by the node: export it in the Raw command")
		}
		// DefaultContainerExecutor also puts each value, as it was sent, into the
		// environment of the script. If one is too long for that, nothing runs
		// and the container ends with exit status 0. So the sent form must fit.
		if literal {
			value = escape(value)
			env = append(env, wire.Variable{Name: name, Value: value})
			return used.spend(value, len(name)+1)
		}
		if _, twice := l.Env[strings.TrimPrefix(name, deferredPrefix)]; twice {
			return errors.New("is in both Env and ExpandedEnv")
		}
		value = remind(mentioned[seen:]) + contain(value)
		env = append(env, wire.Variable{Name: name, Value: value})
		markers := strings.Count(value, logDirMarker) + strings.Count(value, addOpensMarker)
		return used.spendRaw(value, len(name)+1+markers*roomForMarker)
	}
	for i, variables := range [...]map[string]string{l.Env, l.ExpandedEnv} {
		for name, value := range variables {
			if err := add(name, value, i == 0); err != nil {
				return nil, "", fmt.Errorf("variable %.100q %w", beforeValue(name), err)
			}
		}
	}
	return env, prelude, nil
}

// beforeValue keeps out of errors the value of a mistaken "NAME=value" key.
func beforeValue(name string) string {
	if i := strings.IndexByte(name, '='); i >= 0 {
		return name[:i+1] + "…"
	}
	return name
}

// decodeEnv fills in l's variables and takes the prelude off its script.
func decodeEnv(l *records.Launch, env []wire.Variable) {
	for _, v := range env {
		name, deferred := strings.CutPrefix(v.Name, deferredPrefix)
		if deferred {
			l.Shell = strings.Replace(l.Shell, restore(name), "", 1)
		}
		into, value := &l.ExpandedEnv, withoutReminders(v.Value)
		if text, rest, ok := unescape(v.Value); ok && rest == "" {
			into, value = &l.Env, text
		}
		if *into == nil {
			*into = map[string]string{}
		}
		(*into)[name] = value
	}
}

// overwrittenByNode lists what ContainerLaunch.sanitizeEnv sets, but a program
// can do with its own value of.
func overwrittenByNode(name string) bool {
	return name == "HOME" || name == "USER" || name == "LOGNAME"
}

// disturbedByScript lists PATH, through which the script must still find ln and
// cp, and what the default yarn.nodemanager.admin-env appends to.
func disturbedByScript(name string) bool { return name == "PATH" || name == "MALLOC_ARENA_MAX" }

func checkName(name string) error {
	if name == "" || identifierLength(name) != len(name) {
		return errors.New("needs a name of letters, digits and underscores that does not start with a digit")
	}
	switch name {
	case "CONTAINER_ID", "NM_HOST", "NM_PORT", "NM_HTTP_PORT", "LOCAL_DIRS", "LOCAL_USER_DIRS", "LOG_DIRS",
		"PWD", "JVM_PID", "LOCALIZATION_COUNTERS", "HADOOP_TOKEN_FILE_LOCATION":
		return errNodeVariable
	case "_", "BASH", "BASHOPTS", "BASHPID", "COMP_WORDBREAKS", "DIRSTACK", "EPOCHREALTIME", "EPOCHSECONDS",
		"EUID", "FUNCNAME", "GROUPS", "HISTCMD", "IFS", "LINENO", "OLDPWD", "OPTERR", "OPTIND", "PIPESTATUS",
		"PPID", "PS1", "PS2", "PS4", "RANDOM", "SECONDS", "SHELLOPTS", "SHLVL", "SRANDOM", "UID":
		return errBashVariable
	}
	switch {
	case strings.HasPrefix(name, "BASH_") && name != "BASH_ENV":
		return errBashVariable
	case strings.HasPrefix(name, "NM_AUX_SERVICE_"):
		return errNodeVariable
	case strings.HasPrefix(name, deferredPrefix):
		return errors.New("has a name that is reserved")
	}
	return nil
}

var (
	errNodeVariable = errors.New("is set by the node")
	errBashVariable = errors.New("belongs to bash, which starts every container")
)

// identifierLength measures the shell variable's name that s starts with.
func identifierLength(s string) int {
	for i := range len(s) {
		c := s[i]
		letter := 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_'
		if !letter && (i == 0 || c < '0' || c > '9') {
			return i
		}
	}
	return len(s)
}
