package console

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestJSONIsShownAsItWillBeRead(t *testing.T) {
	for sent, shown := range map[string]string{
		`"\u0064\u0072op \u003cit\u003E"`: `"drop <it>"`,
		`"\ud83d\ude00"`:                  `"😀"`,
		`"\\u0064 \n"`:                    `"\\u0064 \n"`,
		`"\u0022\u005c\u000a"`:            `"\"\\\n"`,
		`"a\u202eb"`:                      `"a‹U+202E›b"`,
		`12345678901234567890.10`:         `12345678901234567890.10`,
	} {
		assert.Equal(t, shown, indent(json.RawMessage(sent)))
	}
}
