package main

import (
	"io"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"sallyport/config"
	"sallyport/internal/secret"
	"sallyport/internal/service"
)

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the service",
		Long: `Run the service: webhooks, runs, the tool gateway and the console.

Settings come from the environment and from the file that "sallyport setup" wrote.
With no GitHub App set, the gateway runs alone. On SIGTERM it finishes what is under way.`,
		Example: `  sallyport serve
  sallyport serve --env-file /etc/sallyport.env
  SALLYPORT_ADMIN_KEY=$(openssl rand -hex 32) sallyport serve   # the gateway alone`,
		Args: cobra.NoArgs,
	}
	environment := settingsFlag(cmd)
	cmd.RunE = action(func(cmd *cobra.Command, _ []string) error {
		getenv, err := environment()
		if err != nil {
			return err
		}
		settings, err := config.ParseSettings(getenv)
		if err != nil {
			return err
		}
		flush, err := service.Trace(cmd.Context(), version())
		if err != nil {
			return err
		}
		defer flush()
		log := zerolog.New(redacting{cmd.ErrOrStderr()}).Level(settings.LogLevel).With().Timestamp().Logger()
		s, err := service.Open(cmd.Context(), settings, version(), log)
		if err != nil {
			return err
		}
		return s.Run(cmd.Context())
	})
	return cmd
}

// redacting takes out of each log line whatever a library's error may have quoted.
type redacting struct{ io.Writer }

func (r redacting) Write(line []byte) (int, error) {
	_, err := io.WriteString(r.Writer, secret.Redact(string(line)))
	return len(line), err
}
