package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"runtime"

	"sallyport/config"
)

func checkFile(path string) []Finding {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() { // a pipe can be read only once
		return nil
	}
	var text []byte
	if err == nil {
		text, err = os.ReadFile(path)
	}
	if err != nil {
		return []Finding{unknown("what is in "+path+": "+err.Error(), "Run doctor as the service's user.")}
	}
	problems := judgeNames(path, string(text))
	if runtime.GOOS != "windows" { // which has no such modes
		problems = append(problems, judgeFileMode(path, info.Mode().Perm())...)
	}
	return problems
}

// assignment matches only names that look like ours, since other programs may share the file.
var assignment = regexp.MustCompile(`(?im)^[\t \x{FEFF}]*(?:export\s+)?((?:SALLYPORT|GITHUB|AGENT_GITHUB|OTEL)_\w+)\s*[=:]`)

// judgeNames finds the misspelt settings, for which the service would take the default.
func judgeNames(path, text string) (problems []Finding) {
	// With a value for each, the parser asks for every setting that there is.
	known := map[string]bool{}
	_, _ = config.ParseSettings(func(name string) string { known[name] = true; return "x" })
	for _, match := range assignment.FindAllStringSubmatch(text, -1) {
		if !known[match[1]] {
			problems = append(problems, warning(match[1]+" in "+path+" has no effect", "Correct its name, or set it in the environment if it is OpenTelemetry's."))
		}
	}
	return problems
}

func judgeFileMode(path string, mode fs.FileMode) []Finding {
	fix := "Run: chmod 600 " + path
	switch {
	case mode&0o006 != 0:
		return []Finding{failed(fmt.Sprintf("%s is open to every user of this machine (mode %o)", path, mode), fix)}
	case mode&0o060 != 0:
		return []Finding{warning(fmt.Sprintf("%s is open to its group (mode %o)", path, mode), fix)}
	}
	return nil
}

// judgeSettings looks for what is valid, but unwise or not enough.
func judgeSettings(s config.Settings, forRepository bool) (problems []Finding) {
	const random = " to a long random string, such as the output of `openssl rand -hex 32`."
	switch {
	case s.AdminKey == "":
		problems = append(problems, warning("there is no admin key, so nobody can manage the gateway", "Set SALLYPORT_ADMIN_KEY"+random))
	case len(s.AdminKey) < config.MinKeyLength:
		problems = append(problems, failed("the admin key is short enough to guess", "Set SALLYPORT_ADMIN_KEY"+random))
	}
	switch s.SecretKey {
	case "":
		problems = append(problems, warning("there is no secret key to encrypt stored credentials with", "Set SALLYPORT_SECRET_KEY"+random))
	case s.AdminKey:
		problems = append(problems, failed("the admin key, which is sent with requests, is also the secret key", "Set SALLYPORT_ADMIN_KEY"+random))
	}
	if s.GitHub == nil {
		finding := warning("there is no GitHub App, so only the gateway runs", "Run `sallyport setup`, or name your settings with --env-file.")
		if forRepository {
			finding.State = Failed
		}
		problems = append(problems, finding)
	}
	return problems
}

func judgeSignIn(configured, gatekeepers, page string) Finding {
	fix := "Set GITHUB_OAUTH_CLIENT_ID and GITHUB_OAUTH_CLIENT_SECRET from " + page
	switch {
	case configured == "":
		return warning("only the admin key opens the console", fix)
	case gatekeepers == "": // an older Enterprise Server
		return fine("a client id is set")
	case configured != gatekeepers:
		return warning("GITHUB_OAUTH_CLIENT_ID is not the gatekeeper App's client id", fix)
	}
	return fine("the client id is the gatekeeper App's")
}
