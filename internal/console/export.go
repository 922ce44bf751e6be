package console

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/rs/zerolog"

	"sallyport/internal/audit"
	"sallyport/internal/markdown"
)

// exportStall is how long an export waits for a reader that has stopped reading.
const exportStall = time.Minute

func exportJSONL(v *visit) error {
	return v.export("jsonl", "application/jsonl", func(out *bufio.Writer) func(audit.Record) error {
		lines := json.NewEncoder(out)
		return func(r audit.Record) error { return lines.Encode(r) }
	})
}

func exportCSV(v *visit) error {
	return v.export("csv", "text/csv; charset=utf-8", func(out *bufio.Writer) func(audit.Record) error {
		_, _ = out.WriteString("seq,at,company,repository,run,action,outcome,actor,subject,reason,details,hash\n") // out keeps its error

		rows := csv.NewWriter(out) // it writes straight into a bufio.Writer, so flushing that is enough
		return func(r audit.Record) error {
			return rows.Write([]string{
				strconv.FormatInt(r.Seq, 10), r.At.Format(time.RFC3339Nano), cell(r.CompanyID), strconv.FormatInt(r.RepositoryID, 10), cell(r.RunID),
				cell(string(r.Action)), cell(string(r.Outcome)), cell(r.Actor), cell(r.Subject), cell(r.Reason), cell(string(r.Details)), r.Hash,
			})
		}
	})
}

// cell puts an apostrophe before whatever a spreadsheet could take for a
// formula: at the start, and where one that splits at semicolons, tabs or line
// ends would start a cell.
func cell(text string) string {
	var b strings.Builder
	copied, starts := 0, true
	for i, r := range text {
		switch {
		case strings.ContainsRune(";\t\r\n", r):
			starts = true
		case !starts, r == '"', unicode.IsSpace(r), markdown.Invisible(r):
		case strings.ContainsRune("=+-@＝＋－＠", r):
			b.WriteString(text[copied:i])
			b.WriteByte('\'')
			copied, starts = i, false
		default:
			starts = false
		}
	}
	return b.String() + text[copied:]
}

// export streams the selected records. It sends all of them or visibly fails:
// a file that is quietly short would pass for the whole log.
func (v *visit) export(extension, mediaType string, encoder func(*bufio.Writer) func(audit.Record) error) error {
	s, err := v.scope()
	switch {
	case err != nil:
		return err
	case len(v.doubts) > 0:
		return couldNotTell(strings.Join(v.doubts, "; "))
	case s.Checked > 0:
		return invalid(fmt.Sprintf("You have access to more than %d repositories. Choose one in the filters, and export again.", s.Checked))
	}
	q, err := v.auditQuery(s)
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", mediaType)
	v.w.Header().Set("Content-Disposition", `attachment; filename="sallyport-audit.`+extension+`"`)
	out := bufio.NewWriterSize(patientWriter{v.w}, 64<<10)
	encode := encoder(out)
	for r, err := range audit.Export(v.ctx, v.db, q) {
		if err == nil {
			err = encode(r)
		}
		if err != nil {
			zerolog.Ctx(v.ctx).Warn().Err(err).Msg("an export was broken off")
			panic(http.ErrAbortHandler)
		}
	}
	_ = out.Flush() // the browser has gone
	return nil
}

// patientWriter lets an answer take as long as it keeps moving.
type patientWriter struct{ w http.ResponseWriter }

func (p patientWriter) Write(data []byte) (int, error) {
	_ = http.NewResponseController(p.w).SetWriteDeadline(time.Now().Add(exportStall)) // not every writer has deadlines
	return p.w.Write(data)
}
