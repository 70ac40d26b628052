package identity

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/spindle-yarn/spindle/records"
)

// What a submitter leaves for its AM alone.
const (
	// SealedKeytabName is a file in the AM's working directory.
	SealedKeytabName = "spindle.keytab.sealed"
	// KeytabKeyAlias names the secret key that opens that file.
	KeytabKeyAlias = "spindle.keytab.key"
	// ManifestAlias names the secret key that lists the staged files.
	ManifestAlias = "spindle.submission"
)

// SealKeytab returns the keys of id's principal, encrypted, and the key that
// opens them. The first is staged and the second travels in the AM's
// credentials, so neither HDFS nor the RM's state store gives the keytab away by itself.
func (id *Identity) SealKeytab() (sealed []byte, key records.Secret, err error) {
	if id.login == nil || !id.login.HasKeytab() {
		return nil, key, fmt.Errorf("%v has no keytab to ship", id)
	}
	if id.proxy != "" {
		return nil, key, errors.New("a proxy user's application must not get the keytab: it could then act for every user that the keytab may")
	}
	keytab, err := id.login.ExportKeytab()
	if err != nil {
		return nil, key, err
	}
	var random [32]byte
	_, _ = rand.Read(random[:]) // never fails
	key = records.NewSecret(random[:])
	aead, err := keytabCipher(key)
	if err != nil {
		return nil, key, err
	}
	return aead.Seal(nil, nil, []byte(keytab.Reveal()), nil), key, nil
}

// UnsealKeytab is the inverse of SealKeytab.
func UnsealKeytab(sealed []byte, key records.Secret) (records.Secret, error) {
	aead, err := keytabCipher(key)
	if err != nil {
		return records.Secret{}, err
	}
	keytab, err := aead.Open(nil, nil, sealed, nil)
	return records.NewSecret(keytab), err
}

func keytabCipher(key records.Secret) (cipher.AEAD, error) {
	block, err := aes.NewCipher([]byte(key.Reveal()))
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
