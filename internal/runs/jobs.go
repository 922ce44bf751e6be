package runs

// The jobs that an agent's requests give rise to. Code that serves agents can
// only ask for them: package handlers does the work, and decides the status.

// Settle is the job that acts on a run's report, its failure or its deadline.
type Settle struct {
	RunID string `json:"runId"`
}

// Kind implements river.JobArgs.
func (Settle) Kind() string { return "settle_run" }

// Revoke is the job that ends a run's GitHub tokens.
type Revoke struct {
	RunID string `json:"runId"`
}

// Kind implements river.JobArgs.
func (Revoke) Kind() string { return "revoke_tokens" }

// DispatchLock names the lock that is held from a dispatch until its answer is
// stored, so that a quick claim can wait to learn which workflow run is ours.
func DispatchLock(id string) string { return "dispatch/" + id }

// Announce is the job that tells a run's thread of a tool call that needs approval.
type Announce struct {
	CompanyID string `json:"companyId"`
	RequestID string `json:"requestId"`
	Final     bool   `json:"final"` // tell how it ended, not that it waits
}

// Kind implements river.JobArgs.
func (Announce) Kind() string { return "announce_request" }
