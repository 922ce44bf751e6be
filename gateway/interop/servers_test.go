package interop

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/gateway"
	"sallyport/gateway/internal/mcpwire"
	"sallyport/gateway/policy"
	"sallyport/internal/audit"
)

func risks(catalog map[string]gateway.CatalogEntry) map[policy.Risk]int {
	counts := map[policy.Risk]int{}
	for _, entry := range catalog {
		counts[entry.Risk]++
	}
	return counts
}

// pending waits for the one request that a call in flight has made.
func (f *fixture) pending() string {
	var requests []gateway.Request
	require.EventuallyWithT(f.tb, func(c *assert.CollectT) {
		var err error
		requests, err = f.Requests(f.tb.Context(), gateway.RequestFilter{CompanyID: f.company, Status: gateway.Pending})
		require.NoError(c, err)
		require.Len(c, requests, 1)
	}, patience, 10*time.Millisecond)
	return requests[0].ID
}

func TestFilesystemServer(t *testing.T) {
	server := script(t, "server-filesystem")
	eachClient(t, func(t *testing.T, f *fixture, c client) {
		root, err := filepath.EvalSymlinks(t.TempDir())
		require.NoError(t, err)
		notes, draft := filepath.Join(root, "notes.txt"), filepath.Join(root, "draft.txt")
		const text = "Grüße <&> 👋\r\nsecond line\n"
		require.NoError(t, os.WriteFile(notes, []byte(text), 0o600))

		catalog := f.connect("files", gateway.TransportConfig{Command: "node", Args: []string{server, root}})
		assert.Equal(t, map[policy.Risk]int{policy.Read: 10, policy.Write: 1, policy.Destructive: 3}, risks(catalog))
		read, write := catalog["read_text_file"], catalog["write_file"]
		listed := c.list().names()
		assert.Len(t, listed, 10, "only reads start outside quarantine")
		assert.Contains(t, listed, read.Name)

		hidden := c.call(write.Name, map[string]any{"path": draft, "content": "too soon"})
		require.NotNil(t, hidden.Error)
		assert.Equal(t, mcpwire.CodeInvalidParams, hidden.Error.Code)
		assert.Equal(t, []audit.Outcome{audit.Denied}, f.decisions(write))

		// Having listed the tools, the client checks each result against its output schema.
		got := c.call(read.Name, map[string]any{"path": notes})
		require.Len(t, got.Content, 1)
		assert.Equal(t, text, got.Content[0].Text)
		failed := c.call(read.Name, map[string]any{"path": draft})
		require.True(t, failed.IsError)
		assert.Contains(t, failed.Content[0].Text, "ENOENT")

		f.release(write)
		assert.Contains(t, c.list().names(), write.Name)
		c.begin(write.Name, map[string]any{"path": draft, "content": "refused"})
		_, err = f.Deny(t.Context(), f.company, f.pending(), operator, "not this text")
		require.NoError(t, err)
		assert.True(t, c.receive().IsError)

		c.begin(write.Name, map[string]any{"path": draft, "content": text})
		request := f.pending()
		assert.NoFileExists(t, draft)
		_, err = f.Approve(t.Context(), f.company, request, operator)
		require.NoError(t, err)
		assert.Contains(t, string(c.receive().StructuredContent), "Successfully wrote")
		written, err := os.ReadFile(draft)
		require.NoError(t, err)
		assert.Equal(t, text, string(written))
	})
}

func TestMemoryServer(t *testing.T) {
	server := script(t, "server-memory")
	eachClient(t, func(t *testing.T, f *fixture, c client) {
		file := filepath.Join(t.TempDir(), "memory.jsonl")
		catalog := f.connect("memory", gateway.TransportConfig{Command: "node", Args: []string{server}, Env: map[string]string{"MEMORY_FILE_PATH": file}})
		assert.Equal(t, map[policy.Risk]int{policy.Read: 3, policy.Write: 3, policy.Destructive: 3}, risks(catalog))
		create, remove := catalog["create_entities"], catalog["delete_entities"]
		f.release(create)
		f.release(remove)
		f.addPolicy(policy.TypeAllow, "*_entities")
		f.addPolicy(policy.TypeBlock, "delete_*")
		assert.Contains(t, c.list().names(), create.Name)

		entity := map[string]any{"name": "gate", "entityType": "door", "observations": []string{"shut"}}
		created := c.call(create.Name, map[string]any{"entities": []any{entity}})
		require.Nil(t, created.Error)
		require.False(t, created.IsError)
		assert.FileExists(t, file, "the child got its environment")

		assert.True(t, c.call(remove.Name, map[string]any{"entityNames": []string{"gate"}}).IsError)
		assert.Equal(t, []audit.Outcome{audit.Denied}, f.decisions(remove))

		assert.JSONEq(t, `{"entities":[{"name":"gate","entityType":"door","observations":["shut"]}],"relations":[]}`,
			string(c.call("read_graph", map[string]any{}).StructuredContent))
	})
}
