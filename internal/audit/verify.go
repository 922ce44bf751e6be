package audit

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"sallyport/internal/store"
)

// BrokenError names the first record at which the chain does not hold.
type BrokenError struct {
	Seq     int64
	Problem string
}

func (e *BrokenError) Error() string { return fmt.Sprintf("audit record %d %s", e.Seq, e.Problem) }

var headPattern = regexp.MustCompile(`^(?:0:|([1-9][0-9]{0,17}):([0-9a-f]{64}))$`)

// ParseHead reads what Head.String wrote.
func ParseHead(text string) (Head, error) {
	parts := headPattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts == nil {
		return Head{}, fmt.Errorf("%q is not a chain head: want NUMBER:HASH, as verify prints it", text)
	}
	seq, _ := strconv.ParseInt(parts[1], 10, 64) // an empty log's has no digits here, and is 0
	return Head{seq, parts[2]}, nil
}

// Verify checks the whole chain, in constant memory, and returns its head. It
// returns a *BrokenError if a record was altered or removed.
//
// Whoever owns the database could rewrite the chain from some record on. A head
// that was kept elsewhere exposes that: pass it as kept, or else the zero Head.
func Verify(ctx context.Context, q store.Querier, kept Head) (Head, error) {
	// Read first, because the log may grow while it is walked.
	stored, err := ReadHead(ctx, q)
	if err != nil {
		return Head{}, err
	}
	var head Head
	for r, err := range Each(ctx, q, Filter{}) {
		switch {
		case err != nil:
			return head, fmt.Errorf("after audit record %d: %w", head.Seq, err)
		case r.Seq <= head.Seq:
			return head, &BrokenError{r.Seq, "was inserted"}
		case r.Seq != head.Seq+1:
			return head, &BrokenError{head.Seq + 1, "was removed"}
		case r.Hash != r.link(head.Hash), r.Seq == stored.Seq && r.Hash != stored.Hash:
			return head, &BrokenError{r.Seq, "was altered"}
		case r.Seq == kept.Seq && r.Hash != kept.Hash:
			return head, &BrokenError{r.Seq, "differs from the head that was kept: it or an earlier record was rewritten"}
		}
		head = Head{r.Seq, r.Hash}
	}
	if head.Seq < max(stored.Seq, kept.Seq) {
		return head, &BrokenError{head.Seq + 1, "was removed"}
	}
	// Every append moves the stored head, so nothing of ours lies beyond it.
	if stored, err = ReadHead(ctx, q); err != nil {
		return head, err
	}
	if head.Seq > stored.Seq {
		return head, &BrokenError{stored.Seq + 1, "was inserted"}
	}
	return head, nil
}
