package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"sallyport/digest"
	"sallyport/internal/access"
	"sallyport/internal/gh"
	"sallyport/internal/thread"
	"sallyport/trust"
)

const tokenHelp = `Environment:
  GH_TOKEN, GITHUB_TOKEN       a token that can read the repository
  GH_REPO, GITHUB_REPOSITORY   [HOST/]OWNER/NAME; else the git remote origin
  GITHUB_API_URL, GH_HOST      for GitHub Enterprise
  SALLYPORT_TRUSTED_BOTS       more bots to trust, such as "renovate[bot],ci[bot]"
  GH_DEADLINE_SECONDS          the time limit of one request (10)`

// threadNumber is an argument of digits alone, given at most once.
type threadNumber struct {
	value int
	given bool
}

func (n *threadNumber) Set(text string) error {
	value, err := strconv.ParseUint(text, 10, strconv.IntSize-1)
	switch {
	case err != nil:
		return errors.New("want the number of an issue or a pull request, in digits")
	case n.given:
		return errors.New("only one thread can be read at a time")
	}
	*n = threadNumber{int(value), true}
	return nil
}

func (n *threadNumber) String() string { return strconv.Itoa(n.value) }

func (*threadNumber) Type() string { return "N" }

func botsFromEnvironment() trust.Allowlist {
	separator := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }
	return trust.DefaultBots(strings.FieldsFunc(os.Getenv("SALLYPORT_TRUSTED_BOTS"), separator)...)
}

func clientFromEnvironment(cmd *cobra.Command) (*gh.Client, gh.Repo, error) {
	env, err := gh.ReadEnvironment(cmd.Context(), os.Getenv)
	if err != nil {
		return nil, gh.Repo{}, err
	}
	client, err := gh.NewTokenClient(env.APIURL, env.Token, gh.WithTimeout(env.Timeout), gh.WithWaitNotice(func(wait time.Duration) {
		fmt.Fprintf(cmd.ErrOrStderr(), "sallyport: waiting %s for GitHub's rate limit\n", wait.Round(time.Second))
	}))
	return client, env.Repo, err
}

func fetchDigest(cmd *cobra.Command, number int, pullRequest bool) (digest.Digest, error) {
	client, repo, err := clientFromEnvironment(cmd)
	if err != nil {
		return digest.Digest{}, err
	}
	checker := access.New(client, repo, botsFromEnvironment())
	result, err := thread.Read(cmd.Context(), client, checker, thread.Query{Repo: repo, Number: number, PullRequest: pullRequest})
	if err != nil {
		return digest.Digest{}, remoteError{err, thread.Reason(err)}
	}
	return result, nil
}

func loadDigest(file string, parse func([]byte) (digest.Digest, error)) (digest.Digest, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return digest.Digest{}, err
	}
	result, err := parse(data)
	if err != nil {
		return digest.Digest{}, fmt.Errorf("%s: %w", file, err)
	}
	return result, nil
}
