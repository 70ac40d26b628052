package launch

import (
	"maps"
	"sync/atomic"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

// An Encoder encodes launch after launch. Most of a context is its files,
// variables and credentials, and those mostly equal the last launch's, so it
// checks and encodes them only when they change. The zero value is ready for
// use, and safe for concurrent use.
type Encoder struct {
	files   atomic.Pointer[encodedFiles]
	setting atomic.Pointer[setting]
}

type encodedFiles struct {
	given   map[string]records.LocalResource
	encoded []wire.LocalResource
}

// A setting is what a command runs in.
type setting struct {
	files            *encodedFiles
	env, expandedEnv map[string]string
	raw              bool
	tokenFile        records.Secret

	prelude string
	used    budget
	encoded []byte
}

// Encode is the function [Encode], but leaves the files, variables and
// credentials in the context's Shared, which must not be changed.
func (e *Encoder) Encode(l *records.Launch, inherited *security.Credentials) (wire.LaunchContext, error) {
	s, err := e.settingOf(l, tokenFileFor(l, inherited))
	if err != nil {
		return wire.LaunchContext{}, err
	}
	c, err := encodeRest(l, s.prelude, s.used)
	c.Shared = s.encoded
	return c, err
}

func (e *Encoder) settingOf(l *records.Launch, tokenFile records.Secret) (*setting, error) {
	files, err := e.filesOf(l)
	if err != nil {
		return nil, err
	}
	// Credentials that have not changed give the very same Secret.
	last, raw := e.setting.Load(), len(l.Raw) > 0
	if last != nil && last.files == files && last.raw == raw && last.tokenFile == tokenFile &&
		maps.Equal(last.env, l.Env) && maps.Equal(last.expandedEnv, l.ExpandedEnv) {
		return last, nil
	}
	s := &setting{files: files, env: maps.Clone(l.Env), expandedEnv: maps.Clone(l.ExpandedEnv), raw: raw, tokenFile: tokenFile}
	c := wire.LaunchContext{Files: files.encoded, Credentials: tokenFile}
	if c.Env, s.prelude, err = encodeEnv(l, &s.used); err != nil {
		return nil, invalid(err)
	}
	const roomForFile = 200
	s.encoded = wire.AppendLaunchContext(make([]byte, 0, int(s.used)+len(tokenFile.Reveal())+roomForFile*len(c.Files)+perString), c)
	e.setting.Store(s)
	return s, nil
}

func (e *Encoder) filesOf(l *records.Launch) (*encodedFiles, error) {
	if last := e.files.Load(); last != nil && maps.Equal(last.given, l.Files) {
		return last, nil
	}
	encoded, err := EncodeFiles(l.Files)
	if err != nil {
		return nil, err
	}
	files := &encodedFiles{maps.Clone(l.Files), encoded}
	e.files.Store(files)
	return files, nil
}
