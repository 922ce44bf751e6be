package ghsim

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyLoopbackGetsWebhooks(t *testing.T) {
	hosts := []string{"localhost", "127.0.0.1", "::1", "example.com", "localhost.example.com", "192.0.2.1", ""}
	assert.Equal(t, hosts[:3], where(hosts, loopback))
}
