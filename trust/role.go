package trust

// Role is what an agent is started as. It is the workflow's "role" input.
type Role string

// The roles. Delivery is only ever a command's role: the loop that it starts
// runs implementers and reviewers.
const (
	Reviewer    Role = "reviewer"
	Implementer Role = "implementer"
	Vouched     Role = "vouched" // a reviewer of an outsider's commit
	Delivery    Role = "delivery"
)

// Reviews reports whether the role's report is counted into a verdict.
func (r Role) Reviews() bool { return r == Reviewer || r == Vouched }

// Pushes reports whether the role may push to its run's branch.
func (r Role) Pushes() bool { return r == Implementer }
