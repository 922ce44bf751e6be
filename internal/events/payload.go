package events

import (
	"time"

	"sallyport/trust"
)

// payload is the part of any webhook that we read. Everything else is skipped
// undecoded, which is most of the cost of an event that needs no work.
type payload struct {
	Action       string        `json:"action"`
	Sender       trust.Account `json:"sender"`
	Installation struct {
		ID int64 `json:"id"`
	} `json:"installation"`
	Repository struct {
		ID            int64         `json:"id"`
		Name          string        `json:"name"`
		Owner         trust.Account `json:"owner"`
		DefaultBranch string        `json:"default_branch"`
	} `json:"repository"`

	Issue       *threadPayload  `json:"issue"`
	PullRequest *threadPayload  `json:"pull_request"`
	Comment     *commentPayload `json:"comment"`
	Review      *commentPayload `json:"review"`
	Changes     struct {
		Title *struct{} `json:"title"`
		Body  *struct{} `json:"body"`
		Base  *struct{} `json:"base"`

		OldIssue *struct{} `json:"old_issue"`
	} `json:"changes"`
	Before string `json:"before"`
	Label  struct {
		Name string `json:"name"`
	} `json:"label"`

	SHA         string           `json:"sha"`
	Context     string           `json:"context"`
	CheckRun    *commitPayload   `json:"check_run"`
	CheckSuite  *commitPayload   `json:"check_suite"`
	MergeGroup  *commitPayload   `json:"merge_group"`
	WorkflowRun *workflowPayload `json:"workflow_run"`
}

type threadPayload struct {
	ID          int64         `json:"id"`
	Number      int           `json:"number"`
	User        trust.Account `json:"user"`
	Title       string        `json:"title"`
	Body        string        `json:"body"`
	UpdatedAt   time.Time     `json:"updated_at"`
	PullRequest *struct{}     `json:"pull_request"`
	Head        struct {
		SHA string `json:"sha"`
	} `json:"head"`
}

type commentPayload struct {
	ID           int64         `json:"id"`
	User         trust.Account `json:"user"`
	Body         string        `json:"body"`
	State        string        `json:"state"`
	UpdatedAt    time.Time     `json:"updated_at"`
	Path         string        `json:"path"`
	Line         int           `json:"line"`
	OriginalLine int           `json:"original_line"`
	DiffHunk     string        `json:"diff_hunk"`
	InReplyTo    int64         `json:"in_reply_to_id"`
}

type commitPayload struct {
	HeadSHA string `json:"head_sha"`
	HeadRef string `json:"head_ref"`
	BaseSHA string `json:"base_sha"`
}

type workflowPayload struct {
	ID           int64  `json:"id"`
	Event        string `json:"event"`
	DisplayTitle string `json:"display_title"`
	Conclusion   string `json:"conclusion"`
}
