package ghsim

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	// GitHub counts bytes, whatever its message says.
	maxBodyBytes = 262144
	bodyTooLong  = "Body is too long (maximum is 65536 characters)"
	maxComments  = 2500
)

func listIssueComments(c *call) reply { return listComments(c, c.issue.comments) }

func listInlineComments(c *call) reply {
	comments := c.issue.pull.inline
	if c.query.Get("sort") != "" && c.query.Get("direction") == "desc" {
		comments = slices.Clone(comments)
		slices.Reverse(comments)
	}
	return listComments(c, comments)
}

func listComments(c *call, comments []*Comment) reply {
	if since, err := time.Parse(time.RFC3339, c.query.Get("since")); err == nil {
		comments = where(comments, func(comment *Comment) bool { return !comment.UpdatedAt.Before(since) })
	}
	return list(c, comments, (*Comment).json)
}

// commentBody reads and checks the body of a new or edited comment.
func (c *call) commentBody() (body string, refusal reply) {
	var in struct{ Body string }
	switch {
	case !c.decode(&in):
		return "", badJSON()
	case strings.TrimSpace(in.Body) == "":
		return "", invalid(fieldError{"IssueComment", "body", "unprocessable", "Body cannot be blank"})
	case len(in.Body) > maxBodyBytes:
		return "", invalid(fieldError{"IssueComment", "body", "unprocessable", bodyTooLong})
	}
	return in.Body, reply{}
}

func createIssueComment(c *call) reply {
	if refusal := c.mayWriteThread(c.issue); refusal.status != 0 {
		return refusal
	}
	body, refusal := c.commentBody()
	switch {
	case refusal.status != 0:
		return refusal
	case len(c.issue.comments) >= maxComments:
		return failure(403, "Commenting is disabled on issues with more than 2500 comments")
	}
	return created(c.issue.post(Comment{Author: c.actor(), Body: body, via: c.token.app}).json())
}

// onComment finds the comment that a route names, under issues or under pulls,
// and for a write checks the permission for its kind of thread.
func onComment(handle func(*call, *Comment) reply) func(*call) reply {
	return func(c *call) reply {
		comment := c.repo.comments[c.number("id")]
		if comment == nil || comment.inline() != (c.path[3] == "pulls") {
			return notFound()
		}
		if c.Method != http.MethodGet {
			if refusal := c.mayWriteThread(comment.issue); refusal.status != 0 {
				return refusal
			}
		}
		return handle(c, comment)
	}
}

func getComment(_ *call, comment *Comment) reply { return ok(comment.json()) }

func (c *call) mayChange(comment *Comment) bool {
	return !c.token.personal() || comment.Author == c.actor() || c.repo.role(c.actor()).covers(Write)
}

func editComment(c *call, comment *Comment) reply {
	if !c.mayChange(comment) {
		return notFound()
	}
	body, refusal := c.commentBody()
	if refusal.status != 0 {
		return refusal
	}
	comment.edit(c.actor(), body)
	return ok(comment.json())
}

func deleteComment(c *call, comment *Comment) reply {
	if !c.mayChange(comment) {
		return notFound()
	}
	comment.remove(c.actor())
	return reply{status: 204}
}
