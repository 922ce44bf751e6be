package runs

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"

	"sallyport/internal/secret"
)

// ClaimTokenPrefix starts the token with which a bot claims a run.
const ClaimTokenPrefix = "spn_"

// ClaimToken returns the token that a run's notice carries. It is derived, so a
// notice can be sent again with nothing kept in the database.
func ClaimToken(botSecret secret.Value, id string) secret.Value {
	mac := hmac.New(sha256.New, []byte(botSecret.Reveal()))
	mac.Write([]byte("claim " + id))
	return secret.Value(ClaimTokenPrefix + base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(mac.Sum(nil)))
}
