package handlers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"sallyport/digest"
	"sallyport/internal/audit"
	"sallyport/internal/gh"
	"sallyport/internal/store"
)

// How often a post is tried. An agent's report is worth most of a day, even
// when GitHub says no: a thread can be unlocked, and a permission granted.
const (
	refusedPostTries = 6
	postTries        = 200
)

// post is something to say on a thread, once.
type post struct {
	ID         string   `json:"id"` // a second post with the same id is dropped
	Repository int64    `json:"repository"`
	Number     int      `json:"number"`
	Bodies     []string `json:"bodies"`
	RunID      string   `json:"runId,omitempty"`   // set if the words are an agent's
	ReplyTo    int64    `json:"replyTo,omitempty"` // answers under this inline comment

	// With a Commit, the first body is a review of it.
	Commit   string             `json:"commit,omitempty"`
	Comments []gh.InlineComment `json:"comments,omitempty"`
	Unsplit  []string           `json:"unsplit,omitempty"` // the bodies, with the comments in them

	Sent    int  `json:"sent"`    // bodies
	InDoubt bool `json:"inDoubt"` // the next body was sent, and the answer never stored
}

// marker lets us recognise our own post. Its id is secret until it is posted.
func marker(id string) string { return "<!-- sallyport:" + id + " -->" }

func (p *post) marker() string { return marker(fmt.Sprint(p.ID, ".", p.Sent)) }

// sendJob sends a stored post.
type sendJob struct {
	PostID string `json:"postId"`
}

func (sendJob) Kind() string { return "send_post" }

// post stores p with the job that sends it, and returns its id.
func (c *change) post(p post) string {
	if c.quiet {
		return ""
	}
	p.ID, p.Repository, p.Number = cmp.Or(p.ID, store.NewID()), c.repo.ID, cmp.Or(p.Number, c.number)
	c.exec(`INSERT INTO posts (id, created_at, content) VALUES ($1, $2, $3) ON CONFLICT (id) DO NOTHING`, p.ID, store.Now(), store.JSON(&p))
	c.add(sendJob{p.ID})
	return p.ID
}

func (h *Handlers) send(ctx context.Context, job sendJob, failures int) error {
	unlock, err := h.DB.Lock(ctx, "post/"+job.PostID)
	if err != nil {
		return err
	}
	defer unlock()
	p, err := store.One(ctx, h.DB, func(p *post) []any { return []any{store.JSON(p)} },
		`SELECT content FROM posts WHERE id = $1 AND content IS NOT NULL`, job.PostID)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	t, err := h.taskOn(ctx, p.Repository, p.Number)
	if err != nil {
		return err
	}
	err = t.sendAll(ctx, &p)
	hopeless := failures >= postTries || failures >= refusedPostTries && gh.Permanent(err) && p.RunID == ""
	if err != nil && !hopeless {
		return err
	}
	return t.write(ctx, func(c *change) {
		c.exec(`UPDATE posts SET content = NULL WHERE id = $1`, p.ID)
		if err != nil {
			c.record(audit.Entry{RunID: p.RunID, Action: actionUnposted, Outcome: audit.Failed, Reason: "GitHub would not take a comment (" + gh.Reason(err) + ")"})
		}
	})
}

func (t *task) sendAll(ctx context.Context, p *post) error {
	client := t.client
	if p.RunID != "" {
		if agent, err := t.agentClient(ctx); err == nil {
			client = agent
		} else if !errors.Is(err, errNoAgent) {
			return err
		}
	}
	for p.Sent < len(p.Bodies) {
		sent, err := t.arrived(ctx, p)
		if err != nil {
			return err
		}
		if !sent {
			p.InDoubt = true
			if err := t.DB.Exec(ctx, `UPDATE posts SET content = $2 WHERE id = $1`, p.ID, store.JSON(p)); err != nil {
				return err
			}
			if err := t.sendNext(ctx, client, p); err != nil {
				if sent, _ = t.arrived(ctx, p); !sent && p.simplify(err) {
					continue
				} else if !sent {
					return err
				}
			}
		}
		p.Sent, p.InDoubt, p.Commit = p.Sent+1, false, ""
	}
	return nil
}

// arrived reports whether a body that is in doubt is on the thread.
func (t *task) arrived(ctx context.Context, p *post) (bool, error) {
	if !p.InDoubt {
		return false, nil
	}
	list := t.client.IssueComments
	if p.Commit != "" {
		list = t.client.Reviews
	} else if p.ReplyTo != 0 {
		list = t.client.ReviewComments
	}
	comments, err := list(ctx, t.repo.Repo, p.Number)
	return findMarked(comments, p.marker()) != 0, err
}

// findMarked returns the id of the first bot's comment that starts with a marker, or 0.
func findMarked(comments []digest.Comment, marker string) int64 {
	i := slices.IndexFunc(comments, func(c digest.Comment) bool { return c.Author.IsBot() && strings.HasPrefix(c.Body, marker) })
	if i < 0 {
		return 0
	}
	return comments[i].ID
}

func (t *task) sendNext(ctx context.Context, client *gh.Client, p *post) (err error) {
	switch text := p.marker() + "\n" + p.Bodies[p.Sent]; {
	case p.Commit != "":
		_, err = client.CreateReview(ctx, t.repo.Repo, p.Number, gh.NewReview{Commit: p.Commit, Body: text, Comments: p.Comments})
	case p.ReplyTo != 0:
		_, err = client.Reply(ctx, t.repo.Repo, p.Number, p.ReplyTo, text)
	default:
		_, err = client.Comment(ctx, t.repo.Repo, p.Number, text)
	}
	return err
}

// simplify takes from the post whatever GitHub may have refused it for, and
// reports whether there was anything to take.
func (p *post) simplify(err error) bool {
	if status := gh.StatusOf(err); status != http.StatusUnprocessableEntity && status != http.StatusNotFound {
		return false
	}
	switch {
	case p.Commit != "" && len(p.Comments) > 0:
		p.Bodies, p.Comments = p.Unsplit, nil
	case p.Commit != "":
		p.Commit = ""
	case p.ReplyTo != 0:
		p.ReplyTo = 0
	default:
		return false
	}
	return true
}
