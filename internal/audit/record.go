// Package audit keeps the log of every decision: append-only, which the
// database enforces, and hash-chained, which Verify checks.
package audit

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"strconv"

	"sallyport/internal/store"
)

// Action says what was decided, as "area.event", such as "gate.author". Each
// package declares its own.
type Action string

// Outcome sorts decisions of every kind into a few classes.
type Outcome string

// The outcomes.
const (
	Allowed Outcome = "allowed"
	Denied  Outcome = "denied"
	Unknown Outcome = "unknown" // could not tell
	Pending Outcome = "pending" // waits for a person
	Failed  Outcome = "failed"
	Noted   Outcome = "noted" // a fact or a change, not a permission
)

// Outcomes lists every outcome.
var Outcomes = []Outcome{Allowed, Denied, Unknown, Pending, Failed, Noted}

// Entry is a decision to record.
type Entry struct {
	CompanyID    string  `json:"companyId,omitempty"` // for GitHub, the installation's id
	RepositoryID int64   `json:"repositoryId,omitempty"`
	RunID        string  `json:"runId,omitempty"`
	Action       Action  `json:"action"`
	Outcome      Outcome `json:"outcome"`
	Actor        string  `json:"actor"`   // who asked
	Subject      string  `json:"subject"` // about what: "owner/name#7", or a tool
	Reason       string  `json:"reason"`
	// Details is a JSON object whose shape belongs to the action. It holds no
	// secret, and no withheld text.
	Details json.RawMessage `json:"details,omitempty"`
}

// With returns e with details, which must be a struct of plain values.
func With[T any](e Entry, details T) Entry {
	encoded, err := json.Marshal(details)
	if err != nil {
		panic("audit details of " + string(e.Action) + ": " + err.Error())
	}
	e.Details = encoded
	return e
}

// Record is an entry as the log holds it.
type Record struct {
	Seq int64      `json:"seq"`
	At  store.Time `json:"at"`
	Entry
	Hash string `json:"hash"`
}

// Head identifies the whole log up to one record.
type Head struct {
	Seq  int64
	Hash string
}

func (h Head) String() string { return strconv.FormatInt(h.Seq, 10) + ":" + h.Hash }

// link returns the hash that r must have after previous: the SHA-256 of the
// previous hash and every column, each preceded by its length in eight bytes.
func (r *Record) link(previous string) string {
	input := make([]byte, 0, 512+len(r.Details))
	for _, field := range [...]string{
		previous, strconv.FormatInt(r.Seq, 10), strconv.FormatInt(r.At.UnixMicro(), 10),
		r.CompanyID, strconv.FormatInt(r.RepositoryID, 10), r.RunID,
		string(r.Action), string(r.Outcome), r.Actor, r.Subject, r.Reason, string(r.Details),
	} {
		input = append(binary.BigEndian.AppendUint64(input, uint64(len(field))), field...)
	}
	sum := sha256.Sum256(input)
	return hex.EncodeToString(sum[:])
}

const columns = `seq, at, company_id, repository_id, run_id, action, outcome, actor, subject, reason, details, hash`

func recordColumns(r *Record) []any {
	return []any{
		&r.Seq, &r.At, &r.CompanyID, &r.RepositoryID, &r.RunID, &r.Action, &r.Outcome,
		&r.Actor, &r.Subject, &r.Reason, (*[]byte)(&r.Details), &r.Hash,
	}
}
