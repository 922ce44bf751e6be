package console

// Patterns returns every route, so that a new one cannot escape the tests of the guards.
func Patterns() (patterns []string) {
	for _, r := range routes {
		patterns = append(patterns, r.pattern)
	}
	return patterns
}
