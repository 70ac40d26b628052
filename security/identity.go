package security

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/boundedfile"
	"github.com/spindle-yarn/spindle/internal/identity"
	"github.com/spindle-yarn/spindle/internal/kerberos"
)

// ErrNoTicket means that the ticket cache is missing, unreadable or expired,
// or is someone else's. The error's text says what to run.
var ErrNoTicket = kerberos.ErrNoTicket

// Identity is who a program is to the RM's client port, to HDFS and to the
// cluster's web services. It is immutable and safe for concurrent use, runs no
// goroutine, and needs no closing. Get one from a function of this package.
type Identity identity.Identity

func (id *Identity) inner() *identity.Identity { return (*identity.Identity)(id) }

// SimpleIdentity is a plain user name, which a cluster without Kerberos takes on trust.
func SimpleIdentity(user string) *Identity {
	return (*Identity)(identity.Simple(user, new(Credentials)))
}

// TokenIdentity is the owner of the delegation tokens in c. It sees later changes to c.
func TokenIdentity(c *Credentials) *Identity {
	return (*Identity)(identity.FromTokens(cmp.Or(c, new(Credentials))))
}

// KerberosConfig says how to log in. The zero value uses the ticket from kinit.
type KerberosConfig struct {
	// Principal is who to log in as; _HOST stands for this machine. It may lack
	// the realm, and may be empty unless the keytab holds several principals.
	Principal string
	// Keytab is the path of a keytab. Empty means a ticket cache.
	Keytab string
	// TicketCache names a FILE or DIR cache. Empty means KRB5CCNAME, or else
	// the default of krb5.conf.
	TicketCache string
	// Krb5Conf is the path of krb5.conf. Empty means KRB5_CONFIG, or else /etc/krb5.conf.
	Krb5Conf string
}

// KerberosIdentity is a Kerberos principal. It checks the files that cfg names
// but leaves the KDC until a ticket is needed. Whenever tickets have run out,
// it logs in again with the keytab or reads the ticket cache again.
func KerberosIdentity(cfg KerberosConfig) (*Identity, error) {
	return logIn(kerberos.Options{Principal: cfg.Principal, Keytab: cfg.Keytab, TicketCache: cfg.TicketCache, Krb5Conf: cfg.Krb5Conf}, new(Credentials))
}

func logIn(o kerberos.Options, tokens *Credentials) (*Identity, error) {
	login, err := kerberos.NewLogin(o)
	if err != nil {
		return nil, fmt.Errorf("security: %w", err)
	}
	return (*Identity)(identity.Kerberos(login, tokens)), nil
}

// IdentityFromEnv returns who this process is on the cluster that c describes.
//
// Without Kerberos that is HADOOP_USER_NAME, or else the application's owner
// in a container and the system's user outside one.
//
// With Kerberos, a container is the principal of the keytab that its submitter
// shipped, or else the owner of its tokens; a ticket cache on the node is never
// used. Any other process is the owner of the ticket cache or, if there is no
// ticket or they are another user's, of the tokens of [CredentialsFromEnv].
//
// If HADOOP_PROXY_USER is set, the identity acts for that user.
func IdentityFromEnv(c *conf.Config) (id *Identity, err error) {
	tokens := new(Credentials)
	if tokensInEnv() {
		if tokens, err = CredentialsFromEnv(); err != nil {
			return nil, err
		}
	}
	inContainer := os.Getenv("CONTAINER_ID") != "" && tokensInEnv()
	switch {
	case !identity.Secure(c):
		id, err = simpleFromEnv(tokens, inContainer)
	case inContainer:
		id, err = containerIdentity(tokens)
	default:
		id, err = ticketOrTokens(tokens)
	}
	if proxy := os.Getenv("HADOOP_PROXY_USER"); err == nil && proxy != "" && proxy != id.User() {
		return id.Impersonate(proxy)
	}
	return id, err
}

func simpleFromEnv(tokens *Credentials, inContainer bool) (*Identity, error) {
	name := strings.TrimSpace(os.Getenv("HADOOP_USER_NAME"))
	if name == "" && inContainer {
		name = os.Getenv("USER") // the process itself runs as the NM's user
	}
	if name == "" {
		current, err := user.Current()
		if err != nil {
			return nil, fmt.Errorf("security: find the user's name (set HADOOP_USER_NAME): %w", err)
		}
		name = current.Username[strings.LastIndexByte(current.Username, '\\')+1:] // Windows puts the domain first
	}
	return (*Identity)(identity.Simple(name, tokens)), nil
}

func containerIdentity(tokens *Credentials) (*Identity, error) {
	key, shipped := tokens.SecretKey(identity.KeytabKeyAlias)
	if !shipped {
		return TokenIdentity(tokens), nil
	}
	// The NM sets PWD to the container's directory, and os.Chdir leaves it.
	path := filepath.Join(os.Getenv("PWD"), identity.SealedKeytabName)
	o := kerberos.Options{Keytab: identity.SealedKeytabName}
	sealed, err := boundedfile.Read(path, maxFileSize)
	if err == nil {
		o.KeytabContents, err = identity.UnsealKeytab(sealed, key)
	}
	if err != nil {
		return nil, fmt.Errorf("security: open the shipped keytab %s: %w", path, err)
	}
	return logIn(o, tokens)
}

func ticketOrTokens(tokens *Credentials) (*Identity, error) {
	ticket, err := logIn(kerberos.Options{}, tokens)
	owner := TokenIdentity(tokens)
	if owner.User() != "" && (errors.Is(err, ErrNoTicket) || err == nil && owner.User() != ticket.User()) {
		return owner, nil
	}
	return ticket, err
}

// Impersonate returns an identity that authenticates as id and acts for user,
// which the cluster's hadoop.proxyuser settings must allow. Tokens cannot.
func (id *Identity) Impersonate(user string) (*Identity, error) {
	acting, err := id.inner().Impersonate(user)
	if err != nil {
		return nil, fmt.Errorf("security: act for %q: %w", user, err)
	}
	return (*Identity)(acting), nil
}

// User returns the short name of the user who owns what id does: the proxy
// user if there is one. Of a principal it is the first component, although a
// cluster's auth_to_local rules may choose another name.
func (id *Identity) User() string { return cmp.Or(id.inner().ProxyUser(), id.inner().RealUser()) }

// HasKerberos reports whether id has a Kerberos login. Only such an identity
// can get, renew and cancel delegation tokens.
func (id *Identity) HasKerberos() bool { return id.inner().Login() != nil }

// Credentials returns the tokens and keys that id carries, not a copy.
func (id *Identity) Credentials() *Credentials {
	c, _ := id.inner().Tokens().(*Credentials)
	return c
}

// String gives the user and the means, as in "alice@EXAMPLE.COM (keytab)".
func (id *Identity) String() string { return id.inner().String() }

// Format prints String under every verb.
func (id *Identity) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, id.String()) }

// LogValue logs String.
func (id *Identity) LogValue() slog.Value { return slog.StringValue(id.String()) }
