package launch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spindle-yarn/spindle/records"
)

// The fixed parts of a command. Each starts and ends inside double quotes.
const (
	execArgs   = `exec -- "$@"` // the script of a launch that has only Args
	nextWord   = `" "`
	scriptName = "bash" // $0
	toStdout   = `" >>"`
	toStderr   = `" 2>>"`
	inLogDir   = logDirMarker + "/"
)

// Linux refuses to run a program with a longer string (MAX_ARG_STRLEN), or,
// given the usual stack, with more than 2 MiB of them. The node adds its own.
const (
	maxString = 128<<10 - 1
	maxTotal  = 1 << 20
	perString = 9 // a terminator and a pointer
)

// A budget counts the strings that a process will be given.
type budget int

func (b *budget) spend(text string, extra int) error {
	size := len(text) + extra
	*b += budget(size + perString)
	switch {
	case size > maxString:
		return fmt.Errorf("takes %d bytes, and Linux allows %d: put it in a file", size, maxString)
	case *b > maxTotal:
		return fmt.Errorf("brings the arguments and variables to more than %d bytes: put them in a file", maxTotal)
	case strings.IndexByte(text, 0) >= 0:
		return errors.New("holds a NUL byte, which no process can be given")
	}
	return nil
}

// spendRaw is spend for text that is sent unescaped.
func (b *budget) spendRaw(text string, extra int) error {
	if !utf8.ValidString(text) {
		return errors.New("is not UTF-8, so the node would change it")
	}
	return b.spend(text, extra)
}

// encodeCommand returns l's command. The prelude runs before it.
func encodeCommand(l *records.Launch, prelude string, used *budget) ([]string, error) {
	if len(l.Raw) > 0 {
		if len(l.Args) > 0 || l.Shell != "" || l.Stdout != "" || l.Stderr != "" {
			return nil, errors.New("a Raw command cannot have Args, Shell, Stdout or Stderr")
		}
		if err := used.spendRaw(strings.Join(l.Raw, " "), 0); err != nil {
			return nil, fmt.Errorf("the Raw command %w", err)
		}
		return slices.Clone(l.Raw), nil
	}
	if l.Shell == "" && (len(l.Args) == 0 || l.Args[0] == "") {
		return nil, errors.New("there is no command: set Args, Shell or Raw")
	}
	script, before := prelude+cmp.Or(l.Shell, execArgs), *used
	if err := used.spend(script, 0); err != nil {
		return nil, fmt.Errorf("the Shell script %w", err)
	}
	for i, arg := range l.Args {
		if err := used.spend(arg, 0); err != nil {
			return nil, fmt.Errorf("argument %d %w", i, err)
		}
	}
	const roomForFixedParts = 80
	var b strings.Builder
	b.Grow(int(*used-before) + roomForFixedParts)
	writeEscaped(&b, script)
	b.WriteString(nextWord + scriptName)
	for _, arg := range l.Args {
		b.WriteString(nextWord)
		writeEscaped(&b, arg)
	}
	err := cmp.Or(
		writeRedirection(&b, toStdout, cmp.Or(l.Stdout, "stdout")),
		writeRedirection(&b, toStderr, cmp.Or(l.Stderr, "stderr")))
	return []string{b.String()}, err
}

func writeRedirection(b *strings.Builder, operator, file string) error {
	const maxName, maxPath = 255, 4095
	b.WriteString(operator)
	valid := len(file) <= maxPath
	if file[0] != '/' {
		b.WriteString(inLogDir)
		valid = len(file) <= maxName && file != "." && file != ".." && !strings.Contains(file, "/")
	}
	if !valid || strings.IndexByte(file, 0) >= 0 {
		return fmt.Errorf("output file %.100q is neither a file's name nor an absolute path", file)
	}
	writeEscaped(b, file)
	return nil
}

// decodeCommand undoes encodeCommand. It returns false for any other command.
func decodeCommand(command []string) (l records.Launch, ok bool) {
	if len(command) != 1 {
		return l, false
	}
	var words []string
	rest := nextWord + command[0]
	for strings.HasPrefix(rest, nextWord) {
		var word string
		if word, rest, ok = unescape(rest[len(nextWord):]); !ok {
			return l, false
		}
		words = append(words, word)
	}
	stdout, rest, stdoutOK := readRedirection(rest, toStdout, "stdout")
	stderr, rest, stderrOK := readRedirection(rest, toStderr, "stderr")
	if !stdoutOK || !stderrOK || rest != "" || len(words) < 2 || words[1] != scriptName {
		return l, false
	}
	l = records.Launch{Shell: words[0], Stdout: stdout, Stderr: stderr}
	if len(words) > 2 {
		l.Args = words[2:]
	}
	return l, true
}

func readRedirection(s, operator, usual string) (file, rest string, ok bool) {
	if s, ok = strings.CutPrefix(s, operator); !ok {
		return "", "", false
	}
	if file, rest, ok = unescape(strings.TrimPrefix(s, inLogDir)); file == usual {
		file = ""
	}
	return file, rest, ok
}
