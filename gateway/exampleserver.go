package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"sallyport/gateway/internal/mcpserve"
	"sallyport/gateway/internal/upstream"
)

const (
	maxExampleItems = 100
	maxExampleBytes = 4 << 10
)

// exampleServer keeps a to-do list and some values, in this process's memory.
type exampleServer struct {
	mu     sync.Mutex
	items  []exampleItem
	lastID int
	values map[string]string
}

type exampleItem struct {
	ID    int    `json:"id"`
	Title string `json:"title"`
	Done  bool   `json:"done"`
}

func newExampleServer() *exampleServer {
	return &exampleServer{items: []exampleItem{{ID: 1, Title: "Try the gateway"}}, lastID: 1, values: map[string]string{"greeting": "hello"}}
}

func (*exampleServer) Check(context.Context) error { return nil }
func (*exampleServer) Close() error                { return nil }

func (*exampleServer) ListTools(context.Context) ([]json.RawMessage, error) {
	const (
		read, write, destructive = `"readOnlyHint":true`, `"readOnlyHint":false,"destructiveHint":false`, `"destructiveHint":true`
		id, text                 = `"id":{"type":"integer"}`, `{"type":"string"}`
	)
	tool := func(name, description, hints, properties, required string) json.RawMessage {
		return fmt.Appendf(nil, `{"name":%q,"description":%q,"annotations":{%s},"inputSchema":{"type":"object","properties":{%s},"required":[%s]}}`,
			name, description, hints, properties, required)
	}
	return []json.RawMessage{
		tool("list_items", "List the items of the to-do list.", read, ``, ``),
		tool("get_value", "Get the value of a key.", read, `"key":`+text, `"key"`),
		tool("create_item", "Add an item to the to-do list.", write, `"title":`+text, `"title"`),
		tool("mark_done", "Mark an item as done.", write, id, `"id"`),
		tool("set_value", "Set the value of a key.", write, `"key":`+text+`,"value":`+text, `"key","value"`),
		tool("delete_item", "Delete an item for good.", destructive, id, `"id"`),
	}, nil
}

func (s *exampleServer) CallTool(_ context.Context, call upstream.Call) (json.RawMessage, error) {
	text, ok := s.do(call)
	return mcpserve.TextResult(text, !ok), nil
}

func (s *exampleServer) do(call upstream.Call) (answer string, ok bool) {
	var in struct {
		exampleItem
		Key, Value string
	}
	if len(call.Arguments) > maxExampleBytes || json.Unmarshal(call.Arguments, &in) != nil {
		return "the arguments do not fit the schema, or are larger than 4 KiB", false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.items, func(item exampleItem) bool { return item.ID == in.ID })
	switch call.Name {
	case "get_value":
		if answer, ok = s.values[in.Key]; !ok {
			answer = "there is no such key"
		}
		return answer, ok
	case "set_value":
		if _, known := s.values[in.Key]; in.Key == "" || !known && len(s.values) == maxExampleItems {
			return "the key is missing, or the store is full", false
		}
		s.values[in.Key] = in.Value
		return in.Value, true
	case "create_item":
		if in.Title == "" || len(s.items) == maxExampleItems {
			return "the title is missing, or the list is full", false
		}
		s.lastID++
		s.items = append(s.items, exampleItem{ID: s.lastID, Title: in.Title})
	case "mark_done", "delete_item":
		if i < 0 {
			return "there is no such item", false
		}
		if s.items[i].Done = true; call.Name == "delete_item" {
			s.items = slices.Delete(s.items, i, i+1)
		}
	}
	list, err := json.Marshal(s.items)
	return string(list), err == nil
}
