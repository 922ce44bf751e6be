package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"

	"sallyport/config"
)

const minAdminKey = 16

func checkFile(path string) []Finding {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), runtime.GOOS == "windows": // which has no such modes
		return nil
	case err != nil:
		return []Finding{unknown("who can read "+path+": "+err.Error(), "Run doctor as the service's user.")}
	}
	return judgeFileMode(path, info.Mode().Perm())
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
	case len(s.AdminKey) < minAdminKey:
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
