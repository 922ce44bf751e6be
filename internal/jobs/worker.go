package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/riverqueue/river"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"sallyport/internal/store"
)

// Result is how one attempt at a job ended.
type Result string

// The results.
const (
	Done      Result = "done"
	Postponed Result = "postponed"
	Failed    Result = "failed"
)

// Later is an error that asks for the job to run again at a time, without
// counting as a failure.
type Later struct{ At time.Time }

func (l Later) Error() string { return "postponed until " + l.At.Format(time.RFC3339) }

// Handle sets the function that works one kind of job. It is told how often
// the job has failed before.
func Handle[T river.JobArgs](q *Queue, work func(ctx context.Context, args T, failures int) error) {
	river.AddWorker(q.workers, river.WorkFunc(func(ctx context.Context, job *river.Job[T]) error {
		log := q.log.With().Str("job", job.Kind).Int64("job_id", job.ID).Logger()
		ctx = context.WithValue(store.Background(log.WithContext(ctx)), parentQueue{}, job.Queue)
		ctx, span := otel.Tracer("sallyport").Start(continueTrace(ctx, job.Metadata), "job "+job.Kind)
		defer span.End()

		began, result := time.Now(), Failed // which stands if the job panics
		if q.Observe != nil {
			defer func() { q.Observe(job.Kind, result, time.Since(began)) }()
		}
		err := work(ctx, job.Args, len(job.Errors))
		if later, ok := errors.AsType[Later](err); ok {
			result = Postponed
			return river.JobSnooze(max(time.Until(later.At), 0))
		}
		if err != nil {
			span.SetStatus(codes.Error, string(Failed))
			log.Warn().Err(err).Int("attempt", job.Attempt).Msg("job failed")
			return err
		}
		result = Done
		return nil
	}))
}

// traceLink is what a job's metadata holds of the trace that it belongs to.
type traceLink struct {
	Parent string `json:"traceparent"`
}

func traceMetadata(ctx context.Context, lane Lane) []byte {
	if lane.Installation != 0 {
		ctx = trace.ContextWithSpanContext(ctx, lane.Cause)
	}
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return nil
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	metadata, _ := json.Marshal(traceLink{carrier["traceparent"]}) // a string always encodes
	return metadata
}

func continueTrace(ctx context.Context, metadata []byte) context.Context {
	var link traceLink
	if json.Unmarshal(metadata, &link) != nil || link.Parent == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": link.Parent})
}
