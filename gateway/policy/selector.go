package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Key is a property of a call that a policy can select by.
type Key string

// The selector keys.
const (
	ActorType      Key = "actorType"
	AgentID        Key = "agentId"
	ProjectID      Key = "projectId"
	RoutineID      Key = "routineId"
	IssueID        Key = "issueId"
	ApplicationID  Key = "applicationId"
	ApplicationKey Key = "applicationKey"
	ConnectionID   Key = "connectionId"
	CatalogEntryID Key = "catalogEntryId"
	ToolName       Key = "toolName"
	RiskLevel      Key = "riskLevel"
)

var toolKeys = []Key{ApplicationID, ApplicationKey, ConnectionID, CatalogEntryID, ToolName, RiskLevel}

// Keys lists every selector key.
var Keys = append([]Key{ActorType, AgentID, ProjectID, RoutineID, IssueID}, toolKeys...)

func (k Key) selects(t *Tool, value string) truth {
	var has string
	switch k {
	case ToolName:
		return t.named(value)
	case ApplicationID:
		has = t.ApplicationID
	case ApplicationKey:
		has = t.ApplicationKey
	case ConnectionID:
		has = t.ConnectionID
	case CatalogEntryID:
		has = t.ID
	case RiskLevel:
		has = string(t.Risk)
	}
	return truthOf(has == value)
}

// Check refuses a value that could select nothing, whatever the catalog holds.
func (k Key) Check(value string) error {
	switch {
	case value == "" || value != strings.TrimSpace(value):
		return fmt.Errorf("%s is empty, or has space around it", k)
	case k == RiskLevel:
		return OneOf(string(k), Risk(value), Risks...)
	case k == ActorType:
		return OneOf(string(k), value, "agent")
	case k == ToolName && strings.ContainsAny(value, "?[]{}|^$"), k != ToolName && strings.Contains(value, "*"):
		return fmt.Errorf("%s is %.60q: the only pattern is * in a toolName", k, value)
	}
	return nil
}

// Values are a selector's alternatives. In JSON, one may stand without a list.
type Values []string

// UnmarshalJSON implements json.Unmarshaler.
func (v *Values) UnmarshalJSON(data []byte) error {
	var one string
	if json.Unmarshal(data, &one) == nil {
		*v = Values{one}
	} else if json.Unmarshal(data, (*[]string)(v)) != nil {
		return errors.New("want a string or a list of strings")
	}
	return nil
}

// Selectors match a call if every key has a value that does. None match all calls.
type Selectors map[Key]Values

// Normalized returns s with its keys spelt as in Keys; snake case and plurals
// mean the same. Any other key is an error: ignored, it would match everything.
func (s Selectors) Normalized() (Selectors, error) {
	normal := Selectors{}
	for _, spelt := range slices.Sorted(maps.Keys(s)) {
		folded := strings.TrimSuffix(strings.ReplaceAll(string(spelt), "_", ""), "s")
		i := slices.IndexFunc(Keys, func(k Key) bool { return strings.EqualFold(string(k), folded) })
		if i < 0 {
			return nil, OneOf("a selector key", spelt, Keys...)
		}
		key := Keys[i]
		if normal[key] != nil {
			return nil, fmt.Errorf("the selector %s is given twice", key)
		}
		if len(s[spelt]) == 0 {
			return nil, fmt.Errorf("the selector %s has no value", key)
		}
		for _, value := range s[spelt] {
			if err := key.Check(value); err != nil {
				return nil, err
			}
		}
		normal[key] = s[spelt]
	}
	return normal, nil
}

// toolSelector is a selector whose key is a property of the tool.
type toolSelector struct {
	key    Key
	values Values
}

func (s Selectors) ofTools() (found []toolSelector) {
	for _, key := range toolKeys {
		if values := s[key]; values != nil {
			found = append(found, toolSelector{key, values})
		}
	}
	return found
}

func (v Values) admit(id string) bool { return v == nil || slices.Contains(v, id) }
