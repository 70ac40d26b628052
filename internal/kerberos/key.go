package kerberos

import (
	"errors"
	"fmt"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/crypto/etype"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/spindle-yarn/spindle/records"
)

// A key is a long-term key, a session key or a subkey. Unlike gokrb5's, it
// does not print.
type key struct {
	typeID int32
	value  records.Secret
}

var errWrongKey = errors.New("the message was altered or is for another key")

func keyOf(k types.EncryptionKey) key { return key{k.KeyType, records.NewSecret(k.KeyValue)} }

func (k key) bytes() []byte { return []byte(k.value.Reveal()) }

func (k key) cipher() (etype.EType, error) {
	e, err := crypto.GetEtype(k.typeID)
	if err != nil {
		return nil, fmt.Errorf("encryption type %d is not supported: use AES keys", k.typeID)
	}
	return e, nil
}

func (k key) encrypt(plain []byte, usage uint32) (types.EncryptedData, error) {
	e, err := k.cipher()
	if err != nil {
		return types.EncryptedData{}, err
	}
	_, sealed, err := e.EncryptMessage(k.bytes(), plain, usage)
	return types.EncryptedData{EType: k.typeID, Cipher: sealed}, err
}

func (k key) decrypt(sealed types.EncryptedData, usage uint32) ([]byte, error) {
	e, err := k.cipher()
	if err != nil {
		return nil, err
	}
	// gokrb5 panics on a message too short for its confounder and checksum.
	if sealed.EType != k.typeID || len(sealed.Cipher) <= e.GetConfounderByteSize()+e.GetHMACBitLength()/8 {
		return nil, errWrongKey
	}
	plain, err := e.DecryptMessage(k.bytes(), sealed.Cipher, usage)
	if err != nil {
		return nil, errWrongKey
	}
	return plain, nil
}
