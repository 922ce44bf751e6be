// Package secret keeps credentials out of logs and out of the database.
package secret

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
)

// Placeholder stands wherever a secret was taken out.
const Placeholder = "[redacted]"

// Value is a credential. It prints and marshals as Placeholder, so code that
// needs the real thing has to say so with Reveal.
type Value string

// NewToken returns an unguessable bearer token that starts with prefix.
func NewToken(prefix string) Value { return Value(prefix + rand.Text() + rand.Text()) }

// Reveal returns the credential itself.
func (v Value) Reveal() string { return string(v) }

func (Value) String() string { return Placeholder }

// GoString hides the value from %#v.
func (Value) GoString() string { return Placeholder }

// MarshalText hides the value from JSON and from structured logs.
func (Value) MarshalText() ([]byte, error) { return []byte(Placeholder), nil }

// Hash returns the form in which a token is stored and looked up.
func (v Value) Hash() string {
	sum := sha256.Sum256([]byte(v))
	return hex.EncodeToString(sum[:])
}

// Matches compares in constant time. An unset secret matches nothing.
func (v Value) Matches(other Value) bool {
	return v != "" && subtle.ConstantTimeCompare([]byte(v.Hash()), []byte(other.Hash())) == 1
}

// ErrSealed means that stored data was sealed with another key, or was altered.
var ErrSealed = errors.New("cannot decrypt: SALLYPORT_SECRET_KEY has changed, or the data was altered")

// Box encrypts what has to be stored and read back.
type Box struct{ aeads []cipher.AEAD }

// NewBox returns a box that seals with key, and opens with key or any of older.
func NewBox(key Value, older ...Value) (*Box, error) {
	box := &Box{}
	for _, k := range append([]Value{key}, older...) {
		if k == "" {
			return nil, errors.New("the secret key is empty")
		}
		derived, err := hkdf.Key(sha256.New, []byte(k), nil, "sallyport box", 32)
		if err != nil {
			return nil, fmt.Errorf("deriving a key: %w", err)
		}
		block, err := aes.NewCipher(derived)
		if err != nil {
			return nil, fmt.Errorf("deriving a key: %w", err)
		}
		aead, err := cipher.NewGCMWithRandomNonce(block)
		if err != nil {
			return nil, fmt.Errorf("deriving a key: %w", err)
		}
		box.aeads = append(box.aeads, aead)
	}
	return box, nil
}

// Seal encrypts plain. The result opens only for the same owner, which should
// name the row that it is stored in.
func (b *Box) Seal(plain []byte, owner string) []byte {
	return b.aeads[0].Seal(nil, nil, plain, []byte(owner))
}

// Open reverses Seal.
func (b *Box) Open(sealed []byte, owner string) ([]byte, error) {
	for _, aead := range b.aeads {
		if plain, err := aead.Open(nil, nil, sealed, []byte(owner)); err == nil {
			return plain, nil
		}
	}
	return nil, ErrSealed
}
