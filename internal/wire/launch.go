package wire

import (
	"cmp"
	"errors"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

// LaunchContext is a ContainerLaunchContextProto. Its text is as the node will
// paste it into a script; package launch makes it from a [records.Launch].
type LaunchContext struct {
	Files []LocalResource
	// Credentials is a token file.
	Credentials records.Secret
	ServiceData map[string]records.Secret
	Env         []Variable
	Command     []string
	ACLs        records.ACLs
	Retry       records.Retry
	// Shared holds further fields, already encoded, that many contexts have in common. No decoder sets it.
	Shared []byte
}

// Variable is one entry of an environment.
type Variable struct{ Name, Value string }

// LocalResource is a StringLocalResourceMapProto: a file and its link's name.
type LocalResource struct {
	Name       string
	URL        URL
	Size       int64
	Timestamp  int64 // Unix milliseconds
	Type       records.LocalResourceType
	Visibility records.Visibility
	Pattern    string
}

// URL is a URLProto. Its parts are not escaped, and Port is 0 if there is none.
type URL struct {
	Scheme, User, Host string
	Port               int32
	Path               string
}

// AppendLaunchContext appends the body of a ContainerLaunchContextProto.
func AppendLaunchContext(b []byte, c LaunchContext) []byte {
	b = append(b, c.Shared...)
	for _, file := range c.Files {
		b = AppendMessage(b, 1, appendLocalResource, file)
	}
	if !c.Credentials.IsZero() {
		b = AppendBytes(b, 2, c.Credentials.Reveal())
	}
	for service, data := range c.ServiceData {
		b = AppendPair(b, 3, service, data.Reveal())
	}
	for _, v := range c.Env {
		b = AppendPair(b, 4, v.Name, v.Value)
	}
	for _, word := range c.Command {
		b = AppendBytes(b, 5, word)
	}
	for _, entry := range ACLEntries(c.ACLs) {
		b = AppendBytes(b, 6, entry)
	}
	if c.Retry.Max != 0 {
		b = AppendMessage(b, 7, appendRetry, c.Retry)
	}
	return b
}

// LaunchContext reads a ContainerLaunchContextProto.
func (r Reader) LaunchContext() (c LaunchContext) {
	for r.Next() {
		switch r.Field() {
		case 1:
			c.Files = append(c.Files, r.Message().localResource())
		case 2:
			c.Credentials = records.NewSecret(r.Bytes())
		case 3:
			if c.ServiceData == nil {
				c.ServiceData = map[string]records.Secret{}
			}
			service, data := r.Message().Pair()
			c.ServiceData[string(service)] = records.NewSecret(data)
		case 4:
			name, value := r.Message().Pair()
			c.Env = append(c.Env, Variable{string(name), string(value)})
		case 5:
			c.Command = append(c.Command, r.Text())
		case 6:
			r.Message().ACLEntry(&c.ACLs)
		case 7:
			c.Retry = r.Message().retry()
		}
	}
	return c
}

// The numbers of LocalResourceTypeProto and LocalResourceVisibilityProto.
var (
	fileTypes    = [...]int32{records.File: 2, records.Archive: 1, records.PatternArchive: 3}
	visibilities = [...]int32{records.ApplicationVisibility: 3, records.PrivateVisibility: 2, records.PublicVisibility: 1}
)

func appendLocalResource(b []byte, f LocalResource) []byte {
	b, value := Begin(AppendBytes(b, 1, f.Name), 2)
	b = AppendMessage(b, 1, appendURL, f.URL)
	b = AppendInt(AppendInt(b, 2, f.Size), 3, f.Timestamp)
	b = AppendInt(AppendInt(b, 4, fileTypes[f.Type]), 5, visibilities[f.Visibility])
	if f.Pattern != "" {
		b = AppendBytes(b, 6, f.Pattern)
	}
	return End(b, value)
}

func (r Reader) localResource() (f LocalResource) {
	name, value := r.Pair()
	f.Name = string(name)
	for r = r.Nested(value); r.Next(); {
		switch r.Field() {
		case 1:
			f.URL = r.Message().url()
		case 2:
			f.Size = r.Int64()
		case 3:
			f.Timestamp = r.Int64()
		case 4:
			f.Type = records.LocalResourceType(r.indexIn(fileTypes))
		case 5:
			f.Visibility = records.Visibility(r.indexIn(visibilities))
		case 6:
			f.Pattern = r.Text()
		}
	}
	return f
}

func (r *Reader) indexIn(numbers [3]int32) uint8 {
	for i, n := range numbers {
		if n == r.Int32() {
			return uint8(i)
		}
	}
	r.Fail(errors.New("a file's type or visibility is unknown"))
	return 0
}

func appendURL(b []byte, u URL) []byte {
	b = AppendBytes(b, 1, u.Scheme)
	if u.Host != "" {
		b = AppendBytes(b, 2, u.Host)
	}
	// Java reads an absent port as port 0.
	b = AppendBytes(AppendInt(b, 3, cmp.Or(u.Port, -1)), 4, u.Path)
	if u.User != "" {
		b = AppendBytes(b, 5, u.User)
	}
	return b
}

func (r Reader) url() (u URL) {
	for r.Next() {
		switch r.Field() {
		case 1:
			u.Scheme = r.Text()
		case 2:
			u.Host = r.Text()
		case 3:
			u.Port = max(r.Int32(), 0)
		case 4:
			u.Path = r.Text()
		case 5:
			u.User = r.Text()
		}
	}
	return u
}

// Values of ContainerRetryPolicyProto.
const (
	retryNever = iota
	retryAlways
	retryOnCodes
)

func appendRetry(b []byte, retry records.Retry) []byte {
	policy := retryAlways
	if len(retry.ExitCodes) > 0 {
		policy = retryOnCodes
	}
	b = AppendInt(b, 1, policy)
	for _, code := range retry.ExitCodes {
		b = AppendInt(b, 2, int32(code))
	}
	b = AppendInt(AppendInt(b, 3, retry.Max), 4, retry.Interval.Milliseconds())
	if retry.Window > 0 {
		b = AppendInt(b, 5, max(retry.Window.Milliseconds(), 1))
	}
	return b
}

func (r Reader) retry() (retry records.Retry) {
	var policy int32
	for r.Next() {
		switch r.Field() {
		case 1:
			policy = r.Int32()
		case 2:
			retry.ExitCodes = append(retry.ExitCodes, int(r.Int32()))
		case 3:
			retry.Max = int(r.Int32())
		case 4:
			retry.Interval = time.Duration(r.Int32()) * time.Millisecond
		case 5:
			retry.Window = time.Duration(max(r.Int64(), 0)) * time.Millisecond
		}
	}
	switch {
	case policy == retryNever || policy == retryOnCodes && len(retry.ExitCodes) == 0:
		return records.Retry{}
	case policy == retryAlways:
		retry.ExitCodes = nil
	}
	return retry
}
