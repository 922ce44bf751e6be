package ghsim

import (
	"maps"
	"slices"
)

// Level is a degree of access: a person's role in a repository, or, as Read or
// Write, one of an App's permissions.
type Level string

// The levels, from least to most.
const (
	None     Level = ""
	Read     Level = "read"
	Triage   Level = "triage"
	Write    Level = "write"
	Maintain Level = "maintain"
	Admin    Level = "admin"
)

var levels = []Level{None, Read, Triage, Write, Maintain, Admin}

func (l Level) covers(needed Level) bool {
	return slices.Index(levels, l) >= slices.Index(levels, needed)
}

// Permissions are an App's or a token's, by GitHub's names.
type Permissions map[string]Level

func allPermissions() Permissions {
	return Permissions{
		"actions": Write, "checks": Write, "contents": Write, "issues": Write, "merge_queues": Read,
		"pull_requests": Write, "statuses": Write, "workflows": Write,
	}
}

// withMetadata returns a copy with the one permission that GitHub always adds.
func (p Permissions) withMetadata() Permissions {
	all := Permissions{"metadata": Read}
	maps.Copy(all, p)
	return all
}

func (p Permissions) covers(asked Permissions) bool {
	for name, level := range asked {
		if level != Read && level != Write || !p[name].covers(level) {
			return false
		}
	}
	return true
}
