package security

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spindle-yarn/spindle/internal/boundedfile"
	"github.com/spindle-yarn/spindle/internal/kerberos"
	"github.com/spindle-yarn/spindle/records"
)

// SealedKeytabName is the name under which [IdentityFromEnv] looks for a
// sealed keytab in an AM's working directory.
const SealedKeytabName = "spindle.keytab.sealed"

// keytabKeyAlias names the secret key that opens the sealed keytab.
const keytabKeyAlias = "spindle.keytab.key"

// SealKeytab prepares id's keytab for an AM; appclient calls it for a
// submission with a keytab. It returns the keys of id's principal, encrypted,
// to be localized as [SealedKeytabName], and puts the key that opens them into
// the AM's credentials, from which containers never get it. So neither the
// staged file nor the RM's state store gives the keytab away by itself.
func (id *Identity) SealKeytab(forAM *Credentials) ([]byte, error) {
	if !id.HasKeytab() {
		return nil, fmt.Errorf("security: seal keytab: %v has none", id)
	}
	if id.inner().ProxyUser() != "" {
		return nil, errors.New("security: a proxy user's application must not get the keytab: it could then act for every user that the keytab may")
	}
	keytab, err := id.inner().Login().ExportKeytab()
	if err != nil {
		return nil, fmt.Errorf("security: seal keytab: %w", err)
	}
	var random [32]byte
	_, _ = rand.Read(random[:]) // never fails
	key := records.NewSecret(random[:])
	aead, err := keytabCipher(key)
	if err != nil {
		return nil, fmt.Errorf("security: seal keytab: %w", err)
	}
	forAM.SetSecretKey(keytabKeyAlias, key)
	return aead.Seal(nil, nil, []byte(keytab.Reveal()), nil), nil
}

func keytabCipher(key records.Secret) (cipher.AEAD, error) {
	block, err := aes.NewCipher([]byte(key.Reveal()))
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func containerIdentity(tokens *Credentials) (*Identity, error) {
	key, shipped := tokens.SecretKey(keytabKeyAlias)
	if !shipped {
		return TokenIdentity(tokens), nil
	}
	// The NM sets PWD to the container's directory, and os.Chdir leaves it.
	path := filepath.Join(os.Getenv("PWD"), SealedKeytabName)
	keytab, err := unsealKeytab(path, key)
	if err != nil {
		return nil, fmt.Errorf("security: open the shipped keytab %s: %w", path, err)
	}
	return logIn(kerberos.Options{Keytab: SealedKeytabName, KeytabContents: keytab}, tokens)
}

func unsealKeytab(path string, key records.Secret) (records.Secret, error) {
	sealed, err := boundedfile.Read(path, maxFileSize)
	if err != nil {
		return records.Secret{}, err
	}
	aead, err := keytabCipher(key)
	if err != nil {
		return records.Secret{}, err
	}
	keytab, err := aead.Open(nil, nil, sealed, nil)
	return records.NewSecret(keytab), err
}
