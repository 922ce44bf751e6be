package service

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"sallyport/internal/audit"
	"sallyport/internal/events"
	"sallyport/internal/jobs"
	"sallyport/internal/store"
)

const scrapeTimeout = 5 * time.Second

// metrics are public, so their labels come from closed sets and name no repository.
type metrics struct {
	registry                        *prometheus.Registry
	requests, jobs, calls           *prometheus.CounterVec
	requestTime, jobTime, callsTime *prometheus.HistogramVec
}

func newMetrics(db *store.DB, queue *jobs.Queue, version string) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), backlog{db, queue})
	with := promauto.With(registry)
	with.NewGauge(prometheus.GaugeOpts{Name: "sallyport_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version}}).Set(1)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: "sallyport_" + name + "_total", Help: help}, labels)
	}
	timer := func(name, help string, labels ...string) *prometheus.HistogramVec {
		return with.NewHistogramVec(prometheus.HistogramOpts{Name: "sallyport_" + name + "_seconds", Help: help, Buckets: prometheus.ExponentialBuckets(0.002, 4, 9)}, labels)
	}
	return &metrics{
		registry:    registry,
		requests:    counter("http_requests", "Requests that were answered.", "route", "code"),
		requestTime: timer("http_request", "How long requests took.", "route"),
		jobs:        counter("jobs", "Attempts at jobs, by how they ended.", "kind", "result"),
		jobTime:     timer("job", "How long attempts at jobs took.", "kind"),
		calls:       counter("github_requests", "Requests to GitHub. Code 0 is no answer.", "code"),
		callsTime:   timer("github_request", "How long GitHub took to answer."),
	}
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4, ErrorHandling: promhttp.ContinueOnError})
}

func (m *metrics) request(route string, status int, took time.Duration) {
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
	m.requestTime.WithLabelValues(route).Observe(took.Seconds())
}

func (m *metrics) job(kind string, result jobs.Result, took time.Duration) {
	m.jobs.WithLabelValues(kind, string(result)).Inc()
	m.jobTime.WithLabelValues(kind).Observe(took.Seconds())
}

func (m *metrics) github(status int, took time.Duration) {
	m.calls.WithLabelValues(strconv.Itoa(status)).Inc()
	m.callsTime.WithLabelValues().Observe(took.Seconds())
}

// backlog reads what all replicas share. A figure that cannot be read is left
// out, never shown as zero.
type backlog struct {
	db    *store.DB
	queue *jobs.Queue
}

var (
	jobsWaiting = prometheus.NewDesc("sallyport_jobs_waiting", "Jobs that wait for a worker.", nil, nil)
	jobsFailing = prometheus.NewDesc("sallyport_jobs_failing", "Jobs that wait to be tried again, or were given up.", nil, nil)
	oldestEvent = prometheus.NewDesc("sallyport_oldest_event_seconds", "How long a writer's or a bot's event has been waiting.", nil, nil)
	auditLength = prometheus.NewDesc("sallyport_audit_records", "Records in the audit log. It never falls.", nil, nil)
)

func (backlog) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{jobsWaiting, jobsFailing, oldestEvent, auditLength} {
		out <- d
	}
}

func (b backlog) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	gauge := func(d *prometheus.Desc, value float64, err error) {
		if err == nil {
			out <- prometheus.MustNewConstMetric(d, prometheus.GaugeValue, value)
		}
	}
	waiting, failing, err := b.queue.Backlog(ctx)
	gauge(jobsWaiting, float64(waiting), err)
	gauge(jobsFailing, float64(failing), err)
	age, err := events.LongestWait(ctx, b.db)
	gauge(oldestEvent, age.Seconds(), err)
	head, err := audit.ReadHead(ctx, b.db)
	gauge(auditLength, float64(head.Seq), err)
}
