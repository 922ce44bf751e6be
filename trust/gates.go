package trust

// Part names a way in which an account shaped what an agent would read or do.
type Part string

// The parts that the gates examine.
const (
	Triggerer   Part = "triggerer"
	Author      Part = "author"
	IssueAuthor Part = "issue's author" // of a delivery, once it has a pull request
	Voucher     Part = "voucher"
	ForkOwner   Part = "fork's owner"
	Pusher      Part = "pusher"
)

// Party is one account, its part, and the law's answer about it.
type Party struct {
	Part    Part    `json:"part"`
	Account Account `json:"account"`
	Decision
}

// Work is everyone behind an issue or a pull request.
type Work struct {
	Author    Account
	ForkOwner *Account  // nil unless the head lives in a fork
	Pushers   []Account // everyone seen to push to the head, not only the latest
}

// Parties lists the accounts that the author gate must have answers for.
func (w Work) Parties() []Party {
	parties := []Party{{Part: Author, Account: w.Author}}
	if w.ForkOwner != nil {
		parties = append(parties, Party{Part: ForkOwner, Account: *w.ForkOwner})
	}
	for _, pusher := range w.Pushers {
		parties = append(parties, Party{Part: Pusher, Account: pusher})
	}
	return parties
}

// Gate returns the party that settles a gate: the first denied, else the first
// unknown, else the first. One denial is an answer whatever the rest would say.
// No parties at all admit nobody.
func Gate(parties []Party) Party {
	for _, want := range []Access{Denied, Unknown, Granted} {
		for _, party := range parties {
			if party.Access == want {
				return party
			}
		}
	}
	return Party{Decision: Decision{Unknown, "nobody to check"}}
}
