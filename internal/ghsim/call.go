package ghsim

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// call is one request on its way through the server.
type call struct {
	*http.Request
	s          *Server
	api        bool
	path       []string // with /repositories/{id} spelt as /repos/{owner}/{name}
	query      url.Values
	body       []byte
	credential string

	token  *Token
	app    *App // if the caller presented a JWT
	repo   *Repo
	issue  *Issue
	budget *budget
	spent  bool
}

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request) {
	s.serve(w, r, true, (*call).routeAPI)
}
func (s *Server) serveWeb(w http.ResponseWriter, r *http.Request) {
	s.serve(w, r, false, (*call).routeWeb)
}

// serve takes a request through faults, its route and the log.
func (s *Server) serve(w http.ResponseWriter, r *http.Request, api bool, route func(*call) reply) {
	start := time.Now()
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	c := &call{Request: r, s: s, api: api, path: split(r.URL.Path), query: r.URL.Query(), body: body, credential: credential(r)}
	var record Request
	faults := view(s, func() disturbance {
		c.identify()
		record = c.record(start)
		return s.disturb(c, record)
	})
	answer := faults.around(c, record, func() (answer reply) {
		s.react(func() { answer = route(c) })
		return answer
	})

	content := answer.encode()
	if api && r.Method == http.MethodGet && answer.status == http.StatusOK {
		answer, content = c.revalidate(answer, content)
	}
	// The log is written first, so that a client that has its answer finds it there.
	s.update(func() {
		c.settle(answer.status, w.Header())
		record.Status, record.Spent, record.End = answer.status, c.spent, time.Now()
		s.requests = append(s.requests, record)
	})
	if answer.status == 0 {
		panic(http.ErrAbortHandler)
	}
	if content != nil {
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
		w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	}
	maps.Copy(w.Header(), answer.header)
	w.WriteHeader(answer.status)
	_, _ = w.Write(content)
}

func (c *call) identify() {
	c.token = c.s.tokens[c.credential]
	if !c.api {
		return
	}
	c.budget = c.s.budgetOf(c.token)
	c.budget.inFlight++
	if len(c.path) > 1 && c.path[0] == "repositories" {
		id, _ := strconv.ParseInt(c.path[1], 10, 64)
		if r := c.s.reposByID[id]; r != nil {
			c.path = append([]string{"repos", r.Owner.Login, r.Name}, c.path[2:]...)
		}
	}
}

// revalidate adds an ETag, or answers 304. The tag depends on the credential and
// not on the Link header, so a full last page stays "unchanged" when the list grows.
func (c *call) revalidate(answer reply, content []byte) (reply, []byte) {
	hash := sha256.New()
	hash.Write([]byte(c.Header.Get("Authorization")))
	hash.Write(content)
	tag := fmt.Sprintf(`"%x"`, hash.Sum(nil))
	if strings.Contains(c.Header.Get("If-None-Match"), tag) {
		answer, content = reply{status: http.StatusNotModified}, nil
	}
	return answer.with("ETag", "W/"+tag).with("Cache-Control", "private, max-age=60, s-maxage=60").
		with("Vary", "Accept, Authorization"), content
}

func (c *call) routeAPI() reply {
	if refusal := c.authenticate(); refusal != "" {
		return failure(401, refusal)
	}
	route := c.find(apiRoutes)
	if route == nil {
		return notFound()
	}
	if refusal := c.throttle(route); refusal.status != 0 {
		return refusal
	}
	if c.path[0] == "repos" {
		if c.repo = c.s.repos[strings.ToLower(c.path[1]+"/"+c.path[2])]; c.repo == nil {
			return notFound()
		}
	}
	if refusal := c.authorize(route.need); refusal.status != 0 {
		return refusal
	}
	if c.repo != nil && !strings.EqualFold(c.repo.fullName(), c.path[1]+"/"+c.path[2]) {
		return c.moved()
	}
	if c.PathValue("issue") != "" || c.PathValue("pull") != "" {
		c.issue = c.repo.issuesByNumber[int(c.number("issue")+c.number("pull"))]
		switch {
		case c.issue == nil, c.PathValue("pull") != "" && c.issue.pull == nil:
			return notFound()
		case c.issue.deleted:
			return failure(410, "This issue was deleted")
		}
	}
	return route.handle(c)
}

func (c *call) find(routes []route) *route {
	for i := range routes {
		if routes[i].pattern.match(c.Method, c.path, c.SetPathValue) {
			return &routes[i]
		}
	}
	return nil
}

// moved redirects from a repository's former name. A write gets 307, which
// clients repeat with its body.
func (c *call) moved() reply {
	answer := failure(http.StatusMovedPermanently, "Moved Permanently")
	if c.Method != http.MethodGet {
		answer.status = http.StatusTemporaryRedirect
	}
	return answer.with("Location", strings.TrimSuffix(c.permanentURL()+"?"+c.URL.RawQuery, "?"))
}

// permanentURL is this request's address with the repository named by its id.
func (c *call) permanentURL() string {
	path := c.path
	if c.repo != nil {
		path = append([]string{"repositories", strconv.FormatInt(c.repo.ID, 10)}, path[3:]...)
	}
	return c.s.APIURL + "/" + strings.Join(each(path, url.PathEscape), "/")
}

func (c *call) decode(into any) bool { return json.Unmarshal(c.body, into) == nil }

// number reads a part of the path. Anything but a number gives 0, which names nothing.
func (c *call) number(name string) int64 {
	n, _ := strconv.ParseInt(c.PathValue(name), 10, 64)
	return n
}

// actor is the account that the caller acts as, or nil.
func (c *call) actor() *Account {
	if c.token == nil {
		return nil
	}
	return c.token.Account
}
