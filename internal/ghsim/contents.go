package ghsim

import (
	"encoding/base64"
	"path"
	"slices"
	"strings"
)

type contentJSON struct {
	Type     string  `json:"type"`
	Name     string  `json:"name"`
	Path     string  `json:"path"`
	Size     int     `json:"size"`
	Encoding string  `json:"encoding,omitempty"`
	Content  *string `json:"content,omitempty"`
}

func getContents(c *call) reply {
	sha := c.repo.resolve(c.query.Get("ref"))
	if sha == "" {
		return failure(404, "No commit found for the ref "+c.query.Get("ref"))
	}
	wanted, paths := strings.Trim(c.PathValue("path"), "/"), c.repo.history.paths(sha)
	if !slices.Contains(paths, wanted) {
		return listDirectory(wanted, paths)
	}
	content := c.repo.history.read(sha, wanted)
	if strings.Contains(c.Header.Get("Accept"), "raw") {
		return ok([]byte(content)).with("Content-Type", "application/vnd.github.raw")
	}
	file := contentJSON{"file", path.Base(wanted), wanted, len(content), "none", new("")}
	if len(content) <= 1<<20 {
		var lines strings.Builder
		for line := range slices.Chunk([]byte(content), 45) {
			lines.WriteString(base64.StdEncoding.EncodeToString(line) + "\n")
		}
		file.Encoding, file.Content = "base64", new(lines.String())
	}
	return ok(file)
}

func listDirectory(directory string, paths []string) reply {
	prefix := strings.TrimPrefix(directory+"/", "/")
	var entries []contentJSON
	for _, p := range paths {
		if rest, inside := strings.CutPrefix(p, prefix); inside {
			name, _, nested := strings.Cut(rest, "/")
			entry := contentJSON{Type: "file", Name: name, Path: prefix + name}
			if nested {
				entry.Type = "dir"
			}
			entries = append(entries, entry)
		}
	}
	if entries == nil {
		return notFound()
	}
	return ok(slices.Compact(entries))
}
