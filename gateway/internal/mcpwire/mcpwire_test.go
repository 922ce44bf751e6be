package mcpwire

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseKeepsValuesAsWritten(t *testing.T) {
	const params = `{ "n":9007199254740993, "n":1.0e2, "cut":"\ud83d", "h":"<\u0041>" }`
	m, err := Parse([]byte(` { "id" : 1.0 , "\u006dethod":"tools\/call","Method":"ping","params": ` + params + ` ,"jsonrpc":"2.0"}` + "\r\n"))
	require.NoError(t, err)
	assert.Equal(t, Message{ID: json.RawMessage("1.0"), Method: CallTool, Params: json.RawMessage(params)}, m)
	assert.Equal(t, len(m.ID), cap(m.ID), "appending to a value must not overwrite its neighbours")
}

var refusedMessages = map[string]string{
	``:                                      "not valid JSON",
	`{"jsonrpc":"2.0","method":"a"`:         "not valid JSON",
	`{"jsonrpc":"2.0","method":"a",}`:       "not valid JSON",
	`{"jsonrpc":"2.0","method":"a"} {}`:     "not valid JSON",
	`{1:2}`:                                 "not valid JSON",
	`"text"`:                                "not a JSON object",
	`{"jsonrpc":"2.0","id":1,"\u0069d":2}`:  `"id" occurs twice`,
	`{"jsonrpc":"2.0","x":1,"x":1}`:         `"x" occurs twice`,
	`{"JSONRPC":"2.0","method":"a"}`:        `"jsonrpc" must be`,
	`{"jsonrpc":2.0,"method":"a"}`:          `"jsonrpc" must be`,
	`{"jsonrpc":"2.0","id":1,"Method":"a"}`: "needs one of",
	`{"jsonrpc":"2.0","method":7}`:          `"method" must be`,

	`{"jsonrpc":"2.0","method":"a","id":null}`:        `"id" must be`,
	`{"jsonrpc":"2.0","method":"a","result":{}}`:      "cannot have",
	`{"jsonrpc":"2.0","id":1,"result":{},"error":{}}`: "needs one of",
}

func TestParseRefuses(t *testing.T) {
	for input, want := range refusedMessages {
		_, err := Parse([]byte(input))
		assert.ErrorContains(t, err, want, input)
	}
}

// FuzzParse compares with encoding/json, whose maps are case-sensitive too.
func FuzzParse(f *testing.F) {
	for input := range refusedMessages {
		f.Add([]byte(input))
	}
	f.Add([]byte(`{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"x"}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		before := string(data)
		m, err := Parse(data)
		require.Equal(t, before, string(data))
		if err != nil {
			return
		}
		var plain map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(data, &plain))
		require.Equal(t, plain["id"], m.ID)
		require.Equal(t, Present(plain["params"]), m.Params)
		require.Equal(t, Present(plain["result"]), m.Result)
		if m.Method != "" && utf8.Valid(data) {
			var method Method
			require.NoError(t, json.Unmarshal(plain["method"], &method))
			require.Equal(t, method, m.Method)
		}
	})
}

func TestDeeperThan(t *testing.T) {
	nested := func(n int) []byte { return []byte(strings.Repeat("[", n) + strings.Repeat("]", n)) }
	assert.False(t, DeeperThan(nested(8), 8))
	assert.True(t, DeeperThan(nested(9), 8))
	assert.False(t, DeeperThan([]byte(`["[[[[[[[[[[",[],[],[],[],[],[],[],[],[]]`), 2))
}

func TestHeaderValuesSurvive(t *testing.T) {
	assert.Equal(t, "us west", EncodeHeader("us west"))
	for _, text := range []string{"", " padded", "a\r\nX-Injected: 1", "Zürich", "=?base64?YQ==?="} {
		encoded := EncodeHeader(text)
		assert.Regexp(t, `^=\?base64\?[A-Za-z0-9+/=]*\?=$`, encoded)
		decoded, ok := DecodeHeader(encoded)
		assert.True(t, ok)
		assert.Equal(t, text, decoded)
	}
	_, ok := DecodeHeader("=?base64?!?=")
	assert.False(t, ok)
}

func TestParams(t *testing.T) {
	const schema = `{"properties":{
		"anything":true,
		"region":{"x-mcp-header":"region"},
		"count":{"x-mcp-header":"Count"},
		"huge":{"x-mcp-header":"Huge"},
		"absent":{"x-mcp-header":"Absent"},
		"bad":{"x-mcp-header":"a: b"},
		"inner":{"properties":{"dry":{"x-mcp-header":"Dry"}}}}}`
	const arguments = `{"region":"eu","count":1e2,"huge":9007199254740993,"absent":null,"bad":"x","inner":{"dry":false}}`
	assert.ElementsMatch(t, []Param{
		{"Mcp-Param-Region", "eu", true},
		{"Mcp-Param-Count", "100", true},
		{"Mcp-Param-Dry", "false", true},
		{Header: "Mcp-Param-Huge"},
		{Header: "Mcp-Param-Absent"},
	}, Params(json.RawMessage(schema), json.RawMessage(arguments)))
}
