// Package launchtest makes text that tries to break a launch script, for tests
// against bash, the fake and real nodes.
package launchtest

import (
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/spindle-yarn/spindle/records"
)

// Awkward lists text that means something to a node or to bash.
func Awkward() []string {
	return []string{
		"", " ", "a b", "'", `"`, `""`, `" "`, `\`, `\\`, "\\\n", "\n", "\r\n", "\t", "$", "$HOME", "${HOME}", "$(id)", "`id`", "$'\\n'",
		"!", "!!", "#", "*", "~", ";", "&", "|", ">", "-n", "%s", "=", "() { :; }",
		"{", "}", "{{", "}}", "{{HOME}}", `{"a":{"b":{"c":"d e"}}}`, "<", "<LOG_DIR>", "<CPS>", "<ADD_OPENS>", "LOG_DIR>", "{<ADD_OPENS>{",
		"é", "日本語", `日"`, "🙂", "\uFFFD", "\uFEFF", "\x01", "\x7f", "\x1b", "\xff", "\x80", "\xc3", "\xe6\x97", "\xed\xa0\x80", `"$'\xff'"`,
	}
}

// Text generates any string without a NUL, leaning towards [Awkward].
func Text() *rapid.Generator[string] {
	anyByte := rapid.Map(rapid.ByteMin(1), func(b byte) string { return string([]byte{b}) })
	pieces := rapid.SliceOfN(rapid.OneOf(rapid.SampledFrom(Awkward()), anyByte), 0, 12)
	return rapid.Map(pieces, func(p []string) string { return strings.Join(p, "") })
}

// AsEnv makes a variable of each value.
func AsEnv(values []string) map[string]string {
	env := make(map[string]string, len(values))
	for i, value := range values {
		env["V"+strconv.Itoa(i)] = value
	}
	return env
}

// Echo is a launch that prints its environment and its arguments.
func Echo(args []string, env map[string]string) records.Launch {
	const script = `/usr/bin/env -0; printf '\0'; for a; do printf '%s\0' "$a"; done`
	return records.Launch{Args: append([]string{"/bin/sh", "-c", script, "sh"}, args...), Env: env}
}

// RequireEcho checks what [Echo] printed.
func RequireEcho(t require.TestingT, stdout string, args []string, env map[string]string) {
	printedEnv, printedArgs, _ := strings.Cut(stdout, "\x00\x00")
	got := strings.Split(printedArgs, "\x00")
	require.Equal(t, append([]string{}, args...), got[:len(got)-1])
	arrived := map[string]string{}
	for entry := range strings.SplitSeq(printedEnv, "\x00") {
		name, value, _ := strings.Cut(entry, "=")
		arrived[name] = value
	}
	for name, value := range env {
		require.Contains(t, arrived, name)
		require.Equal(t, value, arrived[name], name)
	}
}
