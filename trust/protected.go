package trust

import (
	"path"
	"slices"
	"strings"
)

// agentNames are the files and directories from which coding agents load
// instructions, hooks, tools or settings. Agents look for them in
// subdirectories too.
var agentNames = []string{
	"agent.md", "agents.md", "agents.override.md", ".agent", ".agents", ".mcp.json", ".rules",
	"claude.md", "claude.local.md", ".claude", ".claude.json", ".claude-plugin",
	".codex", "gemini.md", ".gemini", ".geminiignore", "qwen.md", ".qwen",
	".cursor", ".cursorrules", ".cursorignore", ".windsurf", ".windsurfrules",
	".cline", ".clinerules", ".roo", ".roorules", ".roomodes", ".kilocode",
	"opencode.json", "opencode.jsonc", ".opencode", ".goose", ".goosehints",
	".aider.conf.yml", ".aiderignore", ".amazonq", ".augment", ".continue",
	".factory", ".junie", ".kiro", ".openhands",
}

// agentNamesUnder are the same, for directories that also hold other things.
var agentNamesUnder = map[string][]string{
	".github": {"copilot-instructions.md", "copilot", "instructions", "prompts", "agents", "chatmodes", "skills", "hooks", "mcp.json"},
	".vscode": {"mcp.json"},
}

// AgentFile reports whether a path in a repository holds an agent's
// instructions or settings, at any depth and in any letter case. A directory of
// such files counts itself, since a symbolic link can stand in its place.
func AgentFile(file string) bool {
	parent := ""
	for _, name := range segments(file) {
		if slices.Contains(agentNames, name) || slices.Contains(agentNamesUnder[parent], name) {
			return true
		}
		parent = name
	}
	return false
}

// Protected reports whether a change to the path could alter how changes are
// judged: a workflow, an action, Sallyport's configuration or an AgentFile.
// Such a change is never exempt from review and always needs a person.
func Protected(file string) bool {
	names := segments(file)
	if last := names[len(names)-1]; last == "action.yml" || last == "action.yaml" {
		return true
	}
	if names[0] == ".github" && (len(names) == 1 || slices.Contains([]string{"workflows", "actions", "sallyport.yml"}, names[1])) {
		return true
	}
	return AgentFile(file)
}

// segments splits a path into the names that a checkout on macOS or Windows
// would take it for. It returns at least one.
func segments(file string) []string {
	folded := strings.ToLower(strings.ToUpper(strings.ReplaceAll(file, `\`, "/")))
	names := strings.Split(path.Clean("/" + folded)[1:], "/")
	for i, name := range names {
		names[i] = strings.TrimRight(name, ". ")
	}
	return names
}
