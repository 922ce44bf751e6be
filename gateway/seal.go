package gateway

import (
	"net/http"

	"sallyport/internal/secret"
)

// The first byte of stored data says whether the rest is sealed.
const (
	storedPlain byte = iota
	storedSealed
)

// seal encrypts data if there is a key. The owner names the place where it is kept.
func (g *Gateway) seal(data []byte, owner string) []byte {
	if g.box == nil {
		return append([]byte{storedPlain}, data...)
	}
	return append([]byte{storedSealed}, g.box.Seal(data, owner)...)
}

var errSealed = refusal(http.StatusConflict, SecretKeyChanged, "%v", secret.ErrSealed)

// open reverses seal. Its only error is errSealed.
func (g *Gateway) open(stored []byte, owner string) ([]byte, error) {
	switch {
	case len(stored) > 0 && stored[0] == storedPlain:
		return stored[1:], nil
	case len(stored) > 0 && g.box != nil:
		if data, err := g.box.Open(stored[1:], owner); err == nil {
			return data, nil
		}
	}
	return nil, errSealed
}
