package main

import (
	"errors"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"sallyport/config"
)

// defaultSettingsFile is what setup writes, and what operators' commands read.
const defaultSettingsFile = "sallyport.env"

// settingsFlag gives a command --env-file. The function that it returns reads
// the settings once the flags are parsed. Only the default file may be absent.
func settingsFlag(cmd *cobra.Command) func() (getenv func(string) string, err error) {
	path := cmd.Flags().String("env-file", "",
		"a `FILE` of settings, which the environment overrides (default "+defaultSettingsFile+", if it exists)")
	return func() (func(string) string, error) {
		if *path != "" {
			return config.Environment(*path)
		}
		getenv, err := config.Environment(defaultSettingsFile)
		if errors.Is(err, fs.ErrNotExist) {
			return os.Getenv, nil
		}
		return getenv, err
	}
}
