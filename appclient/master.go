package appclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient/filestore"
	"github.com/spindle-yarn/spindle/appclient/internal/stores"
	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/identity"
	"github.com/spindle-yarn/spindle/internal/webclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

// A manifest is what a submitter tells its AM. It travels in the credentials,
// which reach managed and unmanaged AMs alike and, unlike a variable, have room.
type manifest struct {
	User        string                           `json:"user"`
	Dir         string                           `json:"dir,omitzero"`
	Files       map[string]records.LocalResource `json:"files,omitzero"`
	FileSystems []string                         `json:"fileSystems,omitzero"`
}

func (m manifest) store(c *security.Credentials) error {
	encoded, err := json.Marshal(m)
	c.SetSecretKey(identity.ManifestAlias, records.NewSecret(encoded))
	return err
}

// Master is the AM's end of what [Client.Submit] set up: its files, its tokens,
// and a way to tell the submitter about its tasks. It is safe for concurrent use.
type Master struct {
	manifest manifest
	stores   stores.Pool
	log      *slog.Logger
	tasks    *os.File // nil outside a container

	client  *Client // nil without a keytab, as is renewal
	renewal *security.Renewal
}

// OpenMaster is the first call of an AM that was submitted by this package,
// before it registers with the same cfg.
//
// If a keytab was shipped, it fetches new delegation tokens into cfg.Credentials,
// from where containers get them, and keeps them fresh until Close. Otherwise it
// fails if the tokens have expired, as they may have by a late attempt.
func OpenMaster(ctx context.Context, cfg amrm.Config) (*Master, error) {
	m := &Master{log: cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))}
	if err := m.open(ctx, cfg); err != nil {
		return nil, failed(errors.Join(err, m.Close()), "open the AM of", cfg.Attempt)
	}
	return m, nil
}

func (m *Master) open(ctx context.Context, cfg amrm.Config) (err error) {
	if encoded, ok := cfg.Credentials.SecretKey(identity.ManifestAlias); ok {
		if err := json.Unmarshal([]byte(encoded.Reveal()), &m.manifest); err != nil {
			return fmt.Errorf("the list of staged files: %w", err)
		}
	}
	m.stores.Config = filestore.Config{Conf: cfg.Conf, Dial: cfg.Dial}
	if identity.Secure(cfg.Conf) {
		m.stores.Config.Identity = security.TokenIdentity(cfg.Credentials)
	} else if m.manifest.User != "" {
		m.stores.Config.Identity = security.SimpleIdentity(m.manifest.User)
	}
	if here, err := conf.ContainerFromEnv(); err == nil && here.ID.Attempt == cfg.Attempt && len(here.LogDirs) > 0 {
		//nolint:gosec // the NodeManager's group must be able to read logs
		if m.tasks, err = os.OpenFile(filepath.Join(here.LogDirs[0], tasksLog), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644); err != nil {
			return err
		}
	}
	if _, shipped := m.manifest.Files[identity.SealedKeytabName]; !shipped {
		return cfg.Credentials.CheckExpiry()
	}

	if m.client, err = newClient(Config{Conf: cfg.Conf, Dial: cfg.Dial, Logger: m.log}); err != nil {
		return err
	}
	m.client.answered.Store(true) // it launched this AM, so it is worth waiting for
	// Under a login, no token that outlives a transfer goes into a URL, which daemons log.
	m.stores.Config.Identity = m.client.cfg.Identity
	issuers, err := m.client.issuers(m.manifest.FileSystems)
	if err != nil {
		return err
	}
	if _, ok := cfg.Credentials.Token(records.TimelineTokenKind, ""); !ok && webclient.TimelineWantsTokens(cfg.Conf) {
		issuers = issuers[:len(issuers)-1] // the submitter went without, too
	}
	m.renewal, err = security.StartRenewal(ctx, security.RenewalConfig{
		Credentials: cfg.Credentials, Identity: m.client.cfg.Identity, Issuers: issuers, Logger: m.log,
	})
	return err
}

// Files returns a new map of [Submission.Files], to be a container's [records.Launch.Files].
func (m *Master) Files() map[string]records.LocalResource {
	files := map[string]records.LocalResource{}
	maps.Copy(files, m.manifest.Files)
	delete(files, binaryName)
	delete(files, identity.SealedKeytabName)
	return files
}

// Binary returns [Submission.Binary], for containers that run it too, if there was one.
func (m *Master) Binary() (records.LocalResource, bool) {
	binary, ok := m.manifest.Files[binaryName]
	return binary, ok
}

// FileStore is [filestore.Open] as the application's owner: on a secure cluster, with
// its keytab if one was shipped and else its tokens. The Master closes the store.
func (m *Master) FileStore(urlOrPath string) (store filestore.Store, path string, err error) {
	at, err := m.stores.Resolve(urlOrPath)
	return at.Store, at.Path, err
}

// Announce tells [Application.Tasks] about a task, by way of a line in the AM's
// logs. It does nothing in an AM that has no logs: an unmanaged one, or one that
// yarntest runs as a function.
func (m *Master) Announce(t Task) error {
	if m.tasks == nil {
		return nil
	}
	line, err := encodeTask(t)
	if err == nil {
		_, err = m.tasks.Write(line)
	}
	return failed(err, "announce", t.Name)
}

// Finish is rm.Finish and then [Master.RemoveStaged], whose failure it only logs.
func (m *Master) Finish(ctx context.Context, rm *amrm.Client, status records.FinalStatus, diagnostics string) error {
	if err := rm.Finish(ctx, status, diagnostics); err != nil {
		return err
	}
	if err := m.RemoveStaged(ctx); err != nil {
		m.log.Warn(notRemoved, "error", err)
	}
	return nil
}

// RemoveStaged removes the staged files, so that they go even if the submitter has
// not stayed to wait. Call it only once the application has been finished, since a
// later attempt would need them. It works after ctx has ended, for 30 seconds at most.
func (m *Master) RemoveStaged(ctx context.Context) error {
	if m.manifest.Dir == "" {
		return nil
	}
	dir, err := m.stores.Resolve(m.manifest.Dir)
	if err == nil {
		err = removeDir(ctx, dir)
	}
	return failed(err, "remove the staged files", "")
}

// Close stops the renewal of tokens and releases connections.
func (m *Master) Close() error {
	var failures []error
	if m.renewal != nil {
		failures = append(failures, m.renewal.Close())
	}
	if m.client != nil {
		failures = append(failures, m.client.Close())
	}
	if m.tasks != nil {
		if err := m.tasks.Close(); !errors.Is(err, os.ErrClosed) {
			failures = append(failures, err)
		}
	}
	return errors.Join(append(failures, m.stores.Close())...)
}
