package appclient

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/spindle-yarn/spindle/internal/identity"
	"github.com/spindle-yarn/spindle/internal/launch"
	"github.com/spindle-yarn/spindle/internal/webclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

// Submission describes an application. A managed one needs Binary, or a command
// in Launch; everything else is optional.
type Submission struct {
	Name string
	// Type groups applications in listings, in at most 20 characters. Empty means "YARN".
	Type string
	// Queue is a name or a path. Empty leaves it to the cluster's placement rules.
	Queue string
	// Priority orders applications within a queue, highest first. Zero means the queue's default.
	Priority int32
	// Tags find the application in listings. Their case is lowered, as by Hadoop's clients.
	Tags []string
	// ACLs say who besides the owner may view and modify it. They replace Launch.ACLs.
	ACLs records.ACLs
	// NodeLabel is where containers go unless their asks say otherwise.
	NodeLabel string
	// Lifetime is how long after submission the application is killed. Zero means the queue's default.
	Lifetime time.Duration
	// LogAggregation selects the logs that are kept.
	LogAggregation records.LogAggregation

	// Binary is the AM's executable: a path on this machine, [Self], or a URL on
	// the cluster. It runs with Launch.Args as its arguments. If Launch has Shell
	// or Raw, that runs instead and finds it as ./spindle-am.
	Binary string
	// Launch is the AM's command and environment. The client's configuration is
	// added to the latter, so that the AM needs no directory of it on its node.
	Launch records.Launch
	// AMResource is the size of the AM's container. Memory and vcores left at zero are 1,024 MB and 1.
	AMResource records.Resource
	// AMNodeLabel is where the AM goes. Empty means NodeLabel.
	AMNodeLabel string

	// MaxAttempts is how many times the AM may fail, up to the cluster's limit. Zero means the cluster's default.
	MaxAttempts int32
	// AttemptWindow is how long a failure counts against MaxAttempts. Zero means for ever.
	AttemptWindow time.Duration
	// KeepContainers lets containers outlive a failed attempt, for the next to
	// adopt. It lets an unmanaged AM register again.
	KeepContainers bool

	// Files are put into the AM's working directory, and [Master.Files] hands them on.
	Files []File

	// Credentials are tokens and secrets for the AM and, through it, its
	// containers. On a secure cluster Submit adds the delegation tokens that an
	// application needs, unless they are here.
	Credentials *security.Credentials
	// FileSystems are URLs of further ones for which the application needs tokens.
	// The default one, and those of its files and aggregated logs, are covered.
	FileSystems []string
	// KeepTokens stops the ResourceManager from cancelling the application's
	// tokens when it ends. A client whose identity is itself a set of tokens
	// shares those with the application, and always keeps them.
	KeepTokens bool
	// ShipKeytab gives the keys of the client's identity to the AM alone, so that
	// [OpenMaster] can replace tokens before they expire, by default after a week.
	// A cluster without Kerberos is never sent them.
	ShipKeytab bool

	// Progress hears how staging goes. Calls do not overlap, and hold up the uploads.
	Progress func(Progress)
	// Console gets lines for a person to read: staging progress, and then each
	// change of state, the reason for a long wait, and each task, as the
	// Application's methods come upon them.
	Console io.Writer
}

// Progress is how far staging has come.
type Progress struct {
	Files, TotalFiles int
	Bytes, TotalBytes int64
}

const (
	binaryName = "spindle-am"
	// A Go program maps some 1.2 GB, and by default nodes kill a container whose
	// virtual memory passes 2.1 times its size.
	defaultMemoryMB = 1024
	maxTypeLength   = 20
)

// A plan is a Submission that has been checked as far as can be without the cluster.
type plan struct {
	Submission

	unmanaged   bool
	sources     []source
	binary      executable
	credentials *security.Credentials
}

func (c *Client) plan(s Submission, unmanaged bool) (*plan, error) {
	switch {
	case len(utf16.Encode([]rune(s.Type))) > maxTypeLength:
		return nil, fmt.Errorf("the type %q is longer than the %d characters that YARN keeps", s.Type, maxTypeLength)
	case s.Lifetime < 0 || s.AttemptWindow < 0 || s.MaxAttempts < 0:
		return nil, errors.New("none of Lifetime, AttemptWindow and MaxAttempts may be negative")
	case unmanaged && s.ShipKeytab:
		return nil, errors.New("an unmanaged AM has no container to ship a keytab to")
	}
	if s.AMResource.MemoryMB == 0 {
		s.AMResource.MemoryMB = defaultMemoryMB
	}
	if s.AMResource.VCores == 0 {
		s.AMResource.VCores = 1
	}
	if err := s.AMResource.Validate(); err != nil {
		return nil, fmt.Errorf("the AM's size: %w", err)
	}
	if s.ACLs != (records.ACLs{}) {
		s.Launch.ACLs = s.ACLs
	}
	if id := (*identity.Identity)(c.cfg.Identity); id.ProxyUser() != "" {
		// NodeManagers' web servers ignore impersonation. Who may act as the owner gains nothing by this.
		s.Launch.ACLs.View = withUser(s.Launch.ACLs.View, id.RealUser())
	}
	p := &plan{Submission: s, unmanaged: unmanaged, credentials: c.credentials(s)}
	if err := p.addSources(c.cfg); err != nil {
		return nil, err
	}
	if !unmanaged {
		if err := p.completeLaunch(c.cfg); err != nil {
			return nil, err
		}
	}
	return p, p.rehearse()
}

// withUser adds a user to an ACL, whose users come before its first space.
func withUser(acl, user string) string {
	switch {
	case strings.TrimSpace(acl) == "*":
		return acl
	case acl == "" || acl[0] == ' ':
		return user + acl
	}
	return user + "," + acl
}

// credentials returns those that the application starts with.
func (c *Client) credentials(s Submission) *security.Credentials {
	// The submitter may itself be an AM, whose own token and keytab stay with it.
	all := c.cfg.Identity.Credentials().ForContainers()
	all.Merge(s.Credentials.ForContainers())
	for _, token := range s.Launch.Tokens {
		all.AddToken(token)
	}
	for alias, key := range s.Launch.Secrets {
		all.SetSecretKey(alias, key)
	}
	return all
}

func (p *plan) addSources(cfg Config) (err error) {
	files := slices.Clone(p.Files)
	if p.Binary == Self {
		if p.Binary, err = os.Executable(); err != nil {
			return err
		}
	}
	if p.Binary != "" {
		files = append(files, File{Source: p.Binary, Name: binaryName})
	}
	if p.Binary != "" && !isRemote(p.Binary) {
		path, err := localPath(p.Binary)
		if err != nil {
			return err
		}
		if p.binary, err = checkBinary(path, cfg.Platform); err != nil {
			return err
		}
	}
	// Without Kerberos the AM has no use for a keytab, and anyone could read it as its owner.
	if p.ShipKeytab && identity.Secure(cfg.Conf) {
		sealed, key, err := (*identity.Identity)(cfg.Identity).SealKeytab()
		if err != nil {
			return err
		}
		p.credentials.SetSecretKey(identity.KeytabKeyAlias, key)
		files = append(files, File{Content: sealed, Name: identity.SealedKeytabName})
	}
	for _, f := range files {
		s, err := f.source()
		if err != nil {
			return err
		}
		p.sources = append(p.sources, s)
	}
	return nil
}

func (p *plan) completeLaunch(cfg Config) error {
	l := &p.Launch
	if p.Binary != "" && l.Shell == "" && len(l.Raw) == 0 {
		l.Args = append([]string{"./" + binaryName}, l.Args...)
	}
	settings, err := webclient.WithTrust(cfg.Conf)
	if err != nil {
		return err
	}
	env, err := settings.ForContainers()
	if err != nil {
		return err
	}
	maps.Copy(env, l.Env)
	l.Env = env
	return nil
}

// rehearse finds what the launch's encoding would, before gigabytes are uploaded.
func (p *plan) rehearse() error {
	l := p.Launch
	l.Files = map[string]records.LocalResource{}
	maps.Copy(l.Files, p.Launch.Files)
	for i, s := range p.sources {
		if _, taken := l.Files[s.name]; taken {
			return fmt.Errorf("two files are named %q: give one another name", s.name)
		}
		file := records.LocalResource{URL: "file:///" + s.stagedName(i), ModTime: time.UnixMilli(1), Type: s.kind}
		if s.remote != "" {
			file.URL = s.remote
		}
		l.Files[s.name] = file
	}
	if p.unmanaged {
		_, err := launch.EncodeFiles(l.Files)
		return err
	}
	_, err := launch.EncodeWith(l, records.Secret{})
	return err
}
