package service

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// observed counts and traces requests by their route. A path can name a
// repository, and a caller's own trace headers are not ours to believe.
func (s *Service) observed(next http.Handler) http.Handler {
	tracer := otel.Tracer("sallyport")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began := time.Now()
		ctx, span := tracer.Start(r.Context(), "request", serverSpan)
		defer span.End()
		r, answer := r.WithContext(ctx), &statusWriter{ResponseWriter: w}
		next.ServeHTTP(answer, r)

		route, status := cmp.Or(r.Pattern, "none"), cmp.Or(answer.status, http.StatusOK)
		s.metrics.request(route, status, time.Since(began))
		if span.IsRecording() {
			span.SetName(route)
			span.SetAttributes(attribute.Int("http.response.status_code", status))
		}
		if route == webhookRoute && status == http.StatusServiceUnavailable && r.Context().Err() == nil {
			s.health.failedAt.Store(time.Now().UnixNano())
		}
	})
}

var serverSpan = trace.WithSpanKind(trace.SpanKindServer)

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap is how http.ResponseController finds flushing and deadlines.
func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func standardLogger(logger zerolog.Logger) *log.Logger {
	return log.New(logger.With().Str(zerolog.LevelFieldName, zerolog.LevelWarnValue).Logger(), "", 0)
}

// Trace sends the process's traces to the collector that OpenTelemetry's own
// variables name. With none named it does nothing.
func Trace(ctx context.Context, version string) (flush func(), err error) {
	if os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT") == "" && os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		return func() {}, nil
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_ENDPOINT: %w", err)
	}
	us := resource.NewSchemaless(attribute.String("service.name", "sallyport"), attribute.String("service.version", version))
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(us))
	otel.SetTracerProvider(provider)
	return func() {
		brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = provider.Shutdown(brief) // the exporter has logged its failure
	}, nil
}
