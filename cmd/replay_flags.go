package cmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/driver/app"
	"github.com/rocspm/rocspm/internal/driver/replay"
)

// eventFlags adds the flags that say where kernels and ranges come from, and which kernels to show.
func eventFlags(c *cobra.Command, e *replay.Events) {
	flags := c.Flags()
	flags.StringArrayVar(&e.KernelTraces, "kernel-trace", nil,
		"take kernels from this `FILE` or folder: PyTorch's traces, or rocprofv3's databases, CSV or JSON (repeatable)")
	flags.StringArrayVar(&e.MarkerTraces, "marker-trace", nil,
		"take ranges and marks from such a `FILE`, where they are not in that of the kernels (repeatable)")
	flags.StringSliceVar(&e.Agents, "agent", nil,
		"say which GPU a trace's agent or device is, as `AGENT=GPU` or AGENT=none (repeatable)")
	flags.StringVar(&e.Filter, "kernel", "", "list only the kernels whose demangled name matches `REGEX`")
	_ = c.MarkFlagFilename("kernel-trace", "csv", "json", "db", "gz") // fails only for a flag that does not exist
	_ = c.MarkFlagFilename("marker-trace", "csv", "json", "db", "gz")
}

// windowFlags adds --from and --to.
func windowFlags(c *cobra.Command, w *capture.Window) {
	flags := c.Flags()
	flags.Var((*timeValue)(&w.From), "from", "leave out what lies before this long after the recording's start")
	flags.Var((*timeValue)(&w.To), "to", "leave out what lies beyond this long after the recording's start")
}

// completeCaptures makes shell completion offer the files that may be recordings.
func completeCaptures(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return []string{"spm", "json", "db"}, cobra.ShellCompDirectiveFilterFileExt
}

// replayConsole connects a driver to a command's streams and signals.
func replayConsole(c *cobra.Command) replay.Console {
	return replay.Console{
		Stdout:      c.OutOrStdout(),
		Stderr:      c.ErrOrStderr(),
		UntilSignal: func() (context.Context, func()) { return app.UntilSignal(c.Context()) },
	}
}
