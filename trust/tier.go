package trust

// Tier says how far a fact about a run can be relied on. The zero value is
// relied on for nothing.
type Tier uint8

// The trust tiers.
const (
	NeverTrust Tier = iota
	VerifyAfter
	Trusted
)

// Label returns the tier's name as it is shown.
func (t Tier) Label() string {
	switch t {
	case Trusted:
		return "trusted"
	case VerifyAfter:
		return "verify-after"
	default:
		return "never-trust"
	}
}

// Meaning explains the tier in one line.
func (t Tier) Meaning() string {
	switch t {
	case Trusted:
		return "Sallyport observed this itself."
	case VerifyAfter:
		return "A change that waits for the repository's own checks on that commit."
	default:
		return "The agent's own claim. It can never turn a verdict green."
	}
}

// MarshalText writes the tier's label.
func (t Tier) MarshalText() ([]byte, error) { return []byte(t.Label()), nil }

// UnmarshalText reads a label. Any other word is NeverTrust.
func (t *Tier) UnmarshalText(text []byte) error {
	*t = map[string]Tier{Trusted.Label(): Trusted, VerifyAfter.Label(): VerifyAfter}[string(text)]
	return nil
}
