package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"

	"github.com/rs/zerolog"

	"sallyport/config"
	"sallyport/digest"
	"sallyport/internal/access"
	"sallyport/internal/audit"
	"sallyport/internal/gh"
	"sallyport/internal/repos"
	"sallyport/internal/runs"
	"sallyport/internal/thread"
	"sallyport/trust"
)

// format is one of a digest's two forms.
type format struct {
	mediaType string
	file      runs.File
	render    func(digest.Digest) []byte
}

func formatOf(r *http.Request) (format, error) {
	switch r.URL.Query().Get("format") {
	case "", "markdown":
		return format{"text/markdown; charset=utf-8", runs.DigestMarkdown, func(d digest.Digest) []byte { return []byte(d.Markdown()) }}, nil
	case "json":
		return format{"application/json", runs.DigestJSON, digest.Digest.JSON}, nil
	}
	return format{}, refuse(http.StatusBadRequest, "format must be markdown or json")
}

func (f format) write(w http.ResponseWriter, content []byte) {
	w.Header().Set("Content-Type", f.mediaType)
	_, _ = w.Write(content) // the caller has hung up
}

var errNoThread = refuse(http.StatusNotFound, "there is no such issue or pull request")

func (a *API) freshDigest(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	who, err := a.reader(r)
	if err != nil {
		return err
	}
	form, err := formatOf(r)
	if err != nil {
		return err
	}
	number, err := strconv.ParseInt(r.PathValue("number"), 10, 32)
	if err != nil || number < 1 {
		return errNoThread
	}
	repo, err := a.repository(r, who)
	var d digest.Digest
	if err == nil {
		d, err = a.readThread(ctx, repo, int(number), false)
	}
	if p, ok := errors.AsType[*problem](err); ok && p.status == http.StatusServiceUnavailable {
		// A bot that ignores the status must not take this for a short thread.
		zerolog.Ctx(ctx).Warn().Err(p.cause).Msg(p.message)
		http.Error(w, digest.ReadFailed(p.message), p.status)
		return nil
	} else if err != nil {
		return err
	}
	err = a.Audit.Record(ctx, repo.Entry(int(number), audit.Entry{
		Action: actionDigest, Outcome: audit.Allowed, Actor: who.name, Reason: fmt.Sprintf("%d comment(s) kept and %d withheld", d.Kept(), d.Withheld()),
	}))
	if err == nil {
		form.write(w, form.render(d))
	}
	return err
}

// readThread builds a fresh digest. With opening, it has the title and the body
// too, if their author and last editor are trusted.
func (a *API) readThread(ctx context.Context, repo repos.Repository, number int, opening bool) (digest.Digest, error) {
	ctx = gh.Patient(ctx)
	client := a.Gatekeeper.Installation(repo.Installation)
	editors, err := repos.LastEditors(ctx, a.DB, repo.ID, number)
	if err != nil {
		return digest.Digest{}, err
	}
	issue, err := client.Issue(ctx, repo.Repo, number)
	if errors.Is(err, gh.ErrNotFound) {
		return digest.Digest{}, errNoThread
	}
	var checker *access.Checker
	if err == nil {
		checker, err = a.checker(ctx, client, repo.Repo)
	}
	query := thread.Query{Repo: repo.Repo, Number: number, PullRequest: issue.PullRequest, Editor: editors.Of}
	if err == nil && opening {
		query.Opening = &digest.Opening{Author: issue.Author, Title: issue.Title, Body: issue.Body, Standing: digest.Trusted}
		err = thread.WithholdUntrusted(ctx, checker, query.Opening, &issue.Author, editors[repos.Title], editors[repos.Body])
	}
	var d digest.Digest
	if err == nil {
		d, err = thread.Read(ctx, client, checker, query)
	}
	if err != nil {
		return d, unavailable(err, "the thread could not be read whole ("+thread.Reason(err)+")")
	}
	if logins := d.WithheldLogins(); len(logins) > 0 {
		zerolog.Ctx(ctx).Info().Str("thread", repo.Thread(number)).Strs("logins", logins).Msg("withheld comments")
	}
	return d, nil
}

// checker reads the repository's file only if it meets a bot that the file
// might list: GitHub charges for the 404 of a repository that has none.
func (a *API) checker(ctx context.Context, client *gh.Client, repo gh.Repo) (*access.Checker, error) {
	own, err := thread.OwnBots(ctx, a.Gatekeeper, a.Tokens.Agent)
	listed := sync.OnceValues(func() (trust.Allowlist, error) {
		_, bots, err := thread.Config(ctx, client, repo)
		return bots, err
	})
	return access.New(client, repo, own).WithOtherBots(func(who trust.Account) trust.Decision {
		bots, err := listed()
		if _, invalid := errors.AsType[*config.Error](err); invalid {
			return trust.Decision{Reason: "the repository's sallyport.yml is invalid"}
		} else if err != nil {
			return trust.Decision{Reason: "the repository's sallyport.yml could not be read: " + gh.Reason(err)}
		}
		return trust.Decide(who, bots, nil)
	}), err
}
