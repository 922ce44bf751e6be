package console

import (
	"cmp"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"sallyport/gateway"
	"sallyport/internal/audit"
	"sallyport/internal/delivery"
	"sallyport/internal/repos"
	"sallyport/internal/runs"
	"sallyport/internal/secret"
	"sallyport/internal/store"
	"sallyport/trust"
)

const (
	pageSize     = 50
	maxRecords   = 100 // on the page of a run or a thread
	maxFileShown = 64 << 10
)

var runStates = []runs.State{runs.Queued, runs.Waiting, runs.Running, runs.Reported, runs.Finished, runs.Failed, runs.Cancelled, runs.Observed}

type runsPage struct {
	Scope  scope
	States []runs.State
	Runs   []*runs.Run
	Older  string
}

func listRuns(v *visit) error {
	s, err := v.scope()
	if err != nil {
		return err
	}
	before, err := v.form.number("before", "The page")
	if err != nil {
		return err
	}
	found, err := runs.List(v.ctx, v.db, runs.Filter{Repositories: s.ids, State: runs.State(v.form.text("state")), Before: before}, pageSize)
	if err != nil {
		return err
	}
	return render(v, "runs", "Runs", runsPage{s, runStates, found.Runs, v.older(strconv.FormatInt(found.Next, 10))})
}

// admittedRun returns the path's run, if the viewer may see it.
func (v *visit) admittedRun() (*runs.Run, error) {
	run, err := runs.Get(v.ctx, v.db, v.r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	run.Repository, err = v.admit(run.Repository.ID)
	return run, err
}

// excerpt is the start of one of a run's files.
type excerpt struct {
	Path, Text string
	Cut        bool
}

func (v *visit) runFile(run *runs.Run, name runs.File) (string, error) {
	content, err := runs.ReadFile(v.ctx, v.db, run.ID, name)
	if name == runs.Report {
		return secret.Redact(reportText(run.ReportType, content)), err
	}
	return string(content), err
}

// reportText spells a JSON report out, which also undoes the escapes that could
// carry a credential past redaction.
func reportText(mediaType string, content []byte) string {
	if !strings.Contains(strings.ToLower(mediaType), "json") {
		return string(content)
	}
	report, err := trust.ParseReport(mediaType, content)
	if err != nil {
		return string(content)
	}
	parts := []string{report.Markdown, report.Summary}
	for _, f := range report.Findings {
		heading := "[" + f.Severity + "] " + f.Title
		if f.Path != "" {
			heading += "\nin " + f.Path
		}
		if f.Line != 0 {
			heading += ", line " + strconv.Itoa(f.Line)
		}
		parts = append(parts, strings.TrimSpace(heading+"\n"+f.Body))
	}
	for _, note := range report.DismissedNotes {
		parts = append(parts, "Dismissed: "+note)
	}
	if len(report.Perspectives) > 0 {
		parts = append(parts, "Perspectives: "+strings.Join(report.Perspectives, ", "))
	}
	if report.Verdict != "" {
		parts = append(parts, "Verdict: "+report.Verdict)
	}
	return cmp.Or(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n"), "No findings.")
}

// excerpt returns nil for a file that was never made, or has gone with retention.
func (v *visit) excerpt(run *runs.Run, name runs.File) (e *excerpt, err error) {
	text, err := v.runFile(run, name)
	if err == nil {
		e = &excerpt{"/runs/" + run.ID + "/files/" + string(name), strings.ToValidUTF8(text[:min(len(text), maxFileShown)], ""), len(text) > maxFileShown}
	} else if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return e, err
}

type runPage struct {
	*runs.Run
	Digest, Report *excerpt
	Waiting        []approval
	Calls, Events  []audit.Record // oldest first
	MoreRecords    bool
	Timeline       *timeline
}

func showRun(v *visit) error {
	run, err := v.admittedRun()
	if err != nil {
		return err
	}
	p, own := runPage{Run: run}, scope{ids: []int64{run.Repository.ID}, Choices: []repos.Repository{run.Repository}}
	if p.Digest, err = v.excerpt(run, runs.DigestMarkdown); err != nil {
		return err
	}
	if p.Report, err = v.excerpt(run, runs.Report); err != nil {
		return err
	}
	if p.Waiting, err = v.approvals(own, gateway.RequestFilter{RunID: run.ID, Status: gateway.Pending, Limit: approvalsPerPage}); err != nil {
		return err
	}
	// By repository too: a gateway session can be labelled with any run's id.
	found, err := audit.Search(v.ctx, v.db, audit.Query{RunID: run.ID, Repositories: own.ids}, 0, maxRecords)
	if err != nil {
		return err
	}
	for _, r := range slices.Backward(found.Records) {
		if strings.HasPrefix(string(r.Action), "tool.") {
			p.Calls = append(p.Calls, r)
		} else {
			p.Events = append(p.Events, r)
		}
	}
	p.MoreRecords = found.Next != 0
	if run.Delivery != nil {
		d, err := delivery.Get(v.ctx, v.db, run.Delivery.ID)
		if err != nil {
			return err
		}
		p.Timeline = timelineOf(d)
	}
	return render(v, "run", "Run on "+run.Repository.Thread(run.Number), p)
}

// serveRunFile sends a file whole, as text whatever it holds.
func serveRunFile(v *visit) error {
	run, err := v.admittedRun()
	if err != nil {
		return err
	}
	text, err := v.runFile(run, runs.File(store.Text(v.r.PathValue("name"))))
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(v.w, text) // the browser has gone
	return nil
}

// timeline is a delivery's history, by round.
type timeline struct {
	*delivery.Delivery
	Rounds [][]delivery.Entry
}

func timelineOf(d *delivery.Delivery) *timeline {
	t := &timeline{Delivery: d}
	for i, entry := range d.History {
		if i == 0 || entry.Round != d.History[i-1].Round {
			t.Rounds = append(t.Rounds, nil)
		}
		last := &t.Rounds[len(t.Rounds)-1]
		*last = append(*last, entry)
	}
	return t
}

func (t *timeline) began() int64 {
	if len(t.History) == 0 {
		return 0
	}
	return t.History[0].At.UnixMicro()
}

type threadPage struct {
	Repository  repos.Repository
	Number      int
	Gates       []audit.Record // each gate's latest answer
	Runs        []*runs.Run
	Older       string
	Timelines   []*timeline
	Records     []audit.Record
	MoreRecords bool
}

func showThread(v *visit) error {
	id, idErr := v.pathNumber("repository")
	number, numberErr := v.pathNumber("number")
	if idErr != nil || numberErr != nil || number > math.MaxInt32 {
		return errNotFound
	}
	repo, err := v.admit(id)
	if err != nil {
		return err
	}
	before, err := v.form.number("before", "The page")
	if err != nil {
		return err
	}
	p := threadPage{Repository: repo, Number: int(number)}
	found, err := runs.List(v.ctx, v.db, runs.Filter{Repositories: []int64{id}, Number: p.Number, Before: before}, pageSize)
	if err != nil {
		return err
	}
	p.Runs, p.Older = found.Runs, v.older(strconv.FormatInt(found.Next, 10))
	deliveries, err := delivery.OnThread(v.ctx, v.db, id, p.Number)
	if err != nil {
		return err
	}
	for _, d := range deliveries {
		p.Timelines = append(p.Timelines, timelineOf(d))
	}
	slices.SortFunc(p.Timelines, func(a, b *timeline) int { return cmp.Compare(b.began(), a.began()) })
	if p.Records, err = audit.OnThread(v.ctx, v.db, id, p.Number, maxRecords); err != nil {
		return err
	}
	p.MoreRecords = len(p.Records) == maxRecords
	for _, gate := range []audit.Action{"gate.triggerer", "gate.author", "gate.digest"} {
		if i := slices.IndexFunc(p.Records, func(r audit.Record) bool { return r.Action == gate }); i >= 0 {
			p.Gates = append(p.Gates, p.Records[i])
		}
	}
	return render(v, "thread", repo.Thread(p.Number), p)
}
