package cmd

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/driver/app"
	"github.com/rocspm/rocspm/internal/driver/record"
)

func newRecord() *cobra.Command { return new(recordFlags).command() }

func (f *recordFlags) command() *cobra.Command {
	c := &cobra.Command{
		Use:   "record [flags] [-- COMMAND ...]",
		Short: "Sample the GPUs' counters while a command runs",
		Long: `Sample the counters of whole GPUs every few microseconds while a command runs, or,
with no command, while anything else does. Kernels are neither serialized nor replayed.

It ends by saying what limits the leading kernels. Without -o, it saves a capture (.spm),
which report, view and convert read. If no output is a capture, it keeps NAME.partial.spm
beside them until they are whole, so that a kill loses only the last moment.

The command keeps stdin and stdout, and its exit status becomes rocspm's. When rocspm
itself fails, the status is 125. Every signal reaches the command, so steer the
recording with 'rocspm ctl'. Without a command, SIGUSR1 pauses and resumes, and SIGUSR2
takes a snapshot of --ring.`,
		Example: `  rocspm record -- ./app
  rocspm record -e SQ_WAVES,TCC_HIT,TCC_MISS -o run.spm -o run.parquet -- ./app
  rocspm record --preset memory --duration 5s
  rocspm record --prometheus 9464
  rocspm record --prometheus 9464 --resolution 10ms --rotate 1h --keep 24 -o day.spm
  srun rocspm record -o 'prof/%job%/%hostname%-%rank%.spm' -- ./app
  rocspm record --simulate mi300x --duration 1s`,
		RunE: f.run,
	}
	f.register(c)
	return c
}

func (f *recordFlags) run(c *cobra.Command, command []string) error {
	f.CommandLine, f.Command = os.Args, command
	f.Stdin, f.Stdout, f.Stderr = c.InOrStdin(), c.OutOrStdout(), c.ErrOrStderr()
	if err := f.check(c); err != nil {
		return err
	}
	return recordStatus(f.Run())
}

// recordStatus passes on the application's status as it is, even one that is also a usage error's.
func recordStatus(status int, err error) error {
	var launch *app.LaunchError
	switch {
	case errors.As(err, &launch):
		return &exitError{launch.Status, err}
	case errors.Is(err, record.ErrReported):
		return &exitError{status: statusRecordFailed}
	case err == nil && status != 0:
		return &exitError{status: status}
	}
	return asUsage(err)
}
