package ghsim

import "slices"

// Reaction is one account's reaction, such as "eyes".
type Reaction struct {
	ID      int64
	By      *Account
	Content string
}

// Reactions returns the reactions to the opening post.
func (i *Issue) Reactions() []Reaction { return i.s.reactionsTo(i.ID) }

// Reactions returns the present reactions to the comment.
func (c Comment) Reactions() []Reaction { return c.issue.s.reactionsTo(c.ID) }

// reactionsTo takes the lock itself.
func (s *Server) reactionsTo(subject int64) []Reaction {
	return view(s, func() []Reaction { return slices.Clone(s.reactions[subject]) })
}

var reactionContents = []string{"+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"}

type reactionJSON struct {
	ID      int64        `json:"id"`
	User    *accountJSON `json:"user"`
	Content string       `json:"content"`
}

func (r Reaction) json() reactionJSON { return reactionJSON{r.ID, r.By.json(), r.Content} }

func reactToIssue(c *call) reply {
	if refusal := c.mayWriteThread(c.issue); refusal.status != 0 {
		return refusal
	}
	return c.addReaction(c.issue.ID)
}

func reactToComment(c *call, comment *Comment) reply { return c.addReaction(comment.ID) }

func (c *call) addReaction(subject int64) reply {
	var in struct{ Content string }
	if !c.decode(&in) {
		return badJSON()
	}
	if !slices.Contains(reactionContents, in.Content) {
		return invalid(fieldError{Resource: "Reaction", Field: "content", Code: "invalid"})
	}
	for _, r := range c.s.reactions[subject] {
		if r.By == c.actor() && r.Content == in.Content {
			return ok(r.json())
		}
	}
	r := Reaction{c.s.id(0), c.actor(), in.Content}
	c.s.reactions[subject] = append(c.s.reactions[subject], r)
	return created(r.json())
}
