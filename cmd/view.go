package cmd

import (
	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/driver/view"
)

func newView() *cobra.Command {
	var v view.View
	var finish func() error
	c := &cobra.Command{
		Use:   "view CAPTURE...",
		Short: "Explore captures in a browser, from their whole length down to single samples",
		Long: `Serve the report's page from the captures themselves, so that its timeline zooms down to single
samples, for each die of a GPU (XCC) and each counter. It takes the flags with which report chooses
and groups data.

The address is the first line of standard output. It is on the loopback, and holds a random token
without which nothing is served. The ssh command for a remote user follows, and the address behind
the proxy of JupyterHub or VS Code if there is one. Ctrl-C stops.`,
		Example: `  rocspm view run.spm
  rocspm view job/*.spm --listen 8080 --no-browser
  rocspm view run.spm --kernel-trace trace.json --by operator
  rocspm view after.spm --baseline before.spm`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeCaptures,
		RunE: func(c *cobra.Command, inputs []string) error {
			v.Console = replayConsole(c)
			v.Inputs = inputs
			if err := finish(); err != nil {
				return err
			}
			return asUsage(v.Run())
		},
	}
	flags := c.Flags()
	flags.StringVar(&v.Listen, "listen", "",
		"serve on this port or loopback `ADDRESS` (default: a free port of 127.0.0.1)")
	flags.BoolVar(&v.NoBrowser, "no-browser", false, "only print the address")
	finish = dataFlags(c, &v.Report)
	return c
}
