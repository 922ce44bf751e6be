package trust

// Rules is what a repository asks of a review.
type Rules struct {
	Perspectives  []string // each must have been covered
	BlockingWords []string // severities and words that block, besides our own
}
