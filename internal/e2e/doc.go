// Package e2e tests the whole service, as maintainers, agents and strangers
// meet it, against the simulated GitHub.
package e2e
