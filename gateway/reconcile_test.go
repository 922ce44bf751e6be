package gateway

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/gateway/policy"
)

func TestAFullCatalogTakesNoNewToolAndStillSeesChanges(t *testing.T) {
	c := &Connection{Prefix: "s"}
	tool := func(name, hash string) definition { return definition{name: name, hash: hash, risk: policy.Read} }
	entries, left := reconcile(c, nil, []definition{tool("get_a", "1"), tool("get_b", "1")}, 3, time.Now())
	require.Empty(t, left)

	updates, left := reconcile(c, entries, []definition{tool("get_c", "1"), tool("get_d", "1"), tool("get_a", "2")}, 3, time.Now())
	statuses := map[string]policy.Status{}
	for _, e := range updates {
		statuses[e.ToolName] = e.Status
	}
	assert.Equal(t, map[string]policy.Status{"get_a": policy.Quarantined, "get_b": policy.Removed, "get_c": policy.Active}, statuses)
	require.Len(t, left, 1)
	assert.Equal(t, "get_d", left[0].ToolName)
}
