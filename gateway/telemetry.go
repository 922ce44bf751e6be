package gateway

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"
)

// telemetry has labels from closed sets only: /metrics is public, so it names
// no company, agent or tool.
type telemetry struct {
	tracer      trace.Tracer
	calls       *prometheus.CounterVec
	results     *prometheus.CounterVec
	seconds     prometheus.Histogram
	requests    *prometheus.CounterVec
	quarantines prometheus.Counter
}

func newTelemetry(registry prometheus.Registerer) telemetry {
	with := promauto.With(registry)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: "sallyport_gateway_" + name, Help: help}, labels)
	}
	return telemetry{
		tracer:      otel.Tracer("sallyport/gateway"),
		calls:       counters("calls_total", "Tool calls that were decided.", "outcome", "reason"),
		results:     counters("results_total", "Tool calls that were sent, by how they ended.", "reason"),
		requests:    counters("requests_total", "Requests for approval, by each status that they reached.", "status"),
		quarantines: counters("quarantines_total", "Tools that were put in quarantine.").WithLabelValues(),
		seconds: with.NewHistogram(prometheus.HistogramOpts{
			Name: "sallyport_gateway_tool_seconds", Help: "How long tools took to answer.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 10),
		}),
	}
}
