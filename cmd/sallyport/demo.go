package main

import (
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"sallyport/internal/demo"
)

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See the whole story on a simulated GitHub, with no account",
		Long: `Run the real service beside a simulated GitHub and a scripted agent, and show what
it admits and refuses. It needs only git, uses no network and leaves no files. It
exits with 1 if anything does not happen as told.

With --serve the console then stays open, on loopback. Only then are any settings
read, and only SALLYPORT_LISTEN and SALLYPORT_ADMIN_KEY.`,
		Example: "  sallyport demo\n  sallyport demo --serve",
		Args:    cobra.NoArgs,
	}
	serve := cmd.Flags().Bool("serve", false, "leave the console open on the demo's data, with an approval waiting")
	cmd.RunE = action(func(cmd *cobra.Command, _ []string) error {
		program, err := os.Executable()
		if err != nil {
			return fmt.Errorf("finding this program, which is also the demo's agent: %w", err)
		}
		o := demo.Options{
			Program: program, Out: os.Stdout,
			Color: isatty.IsTerminal(os.Stdout.Fd()) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb",
		}
		if *serve {
			o.Console = &demo.Console{Listen: strings.TrimSpace(os.Getenv("SALLYPORT_LISTEN")), AdminKey: strings.TrimSpace(os.Getenv("SALLYPORT_ADMIN_KEY"))}
		}
		// Neither a closed pipe nor a closed terminal may end the process before
		// it has removed its files.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
		defer stop()
		return demo.Play(ctx, o)
	})
	cmd.AddCommand(&cobra.Command{
		Use: "agent SCRIPT", Hidden: true,
		ValidArgs: []string{string(demo.Work), string(demo.Overreach), string(demo.UseTools)},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			return demo.Act(cmd.Context(), demo.Script(args[0]), os.Stdout)
		}),
	})
	return cmd
}
