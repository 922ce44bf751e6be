// Package resilience holds the tests and benchmarks that need the real binary:
// they kill it, starve it, replicate it and time it.
package resilience
