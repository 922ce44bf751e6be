package digest

import "regexp"

var hiddenText = regexp.MustCompile(`(?s)<!--.*?-->|[\x{E0000}-\x{E007F}\x{202A}-\x{202E}\x{2066}-\x{2069}]`)

// Clean removes the text that a reader on GitHub cannot see.
func Clean(text string) string { return hiddenText.ReplaceAllString(text, "") }
