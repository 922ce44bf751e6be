package gh

import (
	"context"

	"sallyport/trust"
)

// Writers returns the people whom GitHub lists as able to push to repo. The list
// can omit some, such as a team's private members, so absence proves nothing.
func (c *Client) Writers(ctx context.Context, repo Repo) ([]trust.Account, error) {
	type row struct {
		trust.Account
		Permissions struct {
			Push bool `json:"push"`
		} `json:"permissions"`
	}
	rows, err := listing[row, int64]{client: c, path: repo.path("/collaborators?permission=push"), key: func(r row) int64 { return r.ID }}.all(ctx)
	var writers []trust.Account
	for _, r := range rows {
		if r.Permissions.Push && !r.Deleted() && !r.IsBot() {
			writers = append(writers, r.Account)
		}
	}
	return writers, err
}
