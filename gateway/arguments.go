package gateway

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"net/http"
	"strconv"

	"sallyport/gateway/internal/mcpwire"
)

// The limits on a call's arguments.
const (
	MaxArgumentBytes = 1 << 20
	maxDepth         = 64
)

// checkArguments returns the arguments to send, which are the caller's own
// bytes, and their canonical hash.
func checkArguments(raw json.RawMessage) (json.RawMessage, string, *Error) {
	raw = bytes.TrimSpace(raw)
	switch {
	case len(raw) == 0 || string(raw) == "null":
		raw = json.RawMessage("{}")
	case len(raw) > MaxArgumentBytes:
		return nil, "", refusal(http.StatusRequestEntityTooLarge, InvalidArguments, "the arguments have %d bytes; the limit is %d", len(raw), MaxArgumentBytes)
	case raw[0] != '{':
		return nil, "", refusal(http.StatusUnprocessableEntity, InvalidArguments, "the arguments must be a JSON object")
	}
	hash, err := canonicalHash(raw)
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return nil, "", refusal(http.StatusUnprocessableEntity, InvalidArguments, "the arguments have a duplicate key")
	case err != nil:
		return nil, "", refusal(http.StatusUnprocessableEntity, InvalidArguments, "the arguments must be valid JSON in UTF-8, nested at most %d deep", maxDepth)
	}
	return raw, hash, nil
}

// canonicalHash is the SHA-256 of a value without white space, with sorted keys
// and with minimal escapes. Numbers stay as they were written: through a float,
// as RFC 8785 takes them, different integers would get one hash.
func canonicalHash(raw []byte) (string, error) {
	if mcpwire.DeeperThan(raw, maxDepth) {
		return "", errors.New("nested too deeply")
	}
	canonical, err := jsontext.AppendFormat(nil, raw, jsontext.ReorderRawObjects(true))
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(canonical)
	return hex.EncodeToString(sum[:]), nil
}

// keyOf joins strings into a key of fixed length that no other strings share.
func keyOf(parts ...string) string {
	var joined []byte
	for _, part := range parts {
		joined = strconv.AppendQuote(joined, part)
	}
	sum := sha256.Sum256(joined)
	return hex.EncodeToString(sum[:])
}
