package cmd

import (
	"encoding/json"
	"os"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/collect/inapp"
	"github.com/rocspm/rocspm/internal/driver/python"
)

// newPython holds the commands that only the Python package calls. They may change with any release.
func newPython() *cobra.Command {
	c := &cobra.Command{Use: "python", Short: "Serve the Python package", Hidden: true}
	c.AddCommand(&cobra.Command{
		Use: "library", Short: "Print the path of the in-app library", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			path, err := inapp.Library()
			if err != nil {
				return err
			}
			return printJSON(c.OutOrStdout(), path)
		},
	}, newDescribe(), forProcess("record PID FLAG...", "Record on behalf of a running process", recordProcess),
		forProcess("stand-in PID", "Be a recorder's command on behalf of a running process", standIn),
		forProcess("view PID ARGUMENT...", "Run view until a process ends", viewUntilEnd))
	return c
}

func newDescribe() *cobra.Command {
	var window capture.Window
	c := &cobra.Command{
		Use: "describe CAPTURE...", Short: "Print what the headers of captures say", Args: cobra.MinimumNArgs(1),
		RunE: func(c *cobra.Command, paths []string) error {
			recordings, err := python.Describe(paths, window)
			if err != nil {
				return err
			}
			return printJSON(c.OutOrStdout(), recordings)
		},
	}
	windowFlags(c, &window)
	return c
}

// forProcess makes a command whose first argument is a process id.
func forProcess(use, short string, run func(c *cobra.Command, pid int, rest []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: cobra.MinimumNArgs(1), DisableFlagParsing: true,
		RunE: func(c *cobra.Command, args []string) error {
			pid, err := strconv.Atoi(args[0])
			if err != nil {
				return usagef("%q is no process id", args[0])
			}
			return run(c, pid, args[1:])
		},
	}
}

func recordProcess(c *cobra.Command, pid int, flags []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	f := new(recordFlags)
	if f.OnBehalfOf, err = python.CommandLine(pid); err != nil {
		return err
	}
	return runInside(c, f.command(), append(flags, "--", self, "python", "stand-in", strconv.Itoa(pid)))
}

func standIn(c *cobra.Command, pid int, _ []string) error {
	return python.StandIn(pid, func(r python.Recorder) error { return json.NewEncoder(c.OutOrStdout()).Encode(r) })
}

func viewUntilEnd(c *cobra.Command, pid int, args []string) error {
	go func() {
		defer crash.Guard()
		python.AwaitEnd(pid)
		_ = syscall.Kill(os.Getpid(), syscall.SIGTERM) // A process may always signal itself.
	}()
	return runInside(c, newView(), args)
}

// runInside runs a command with the streams of another.
func runInside(outer, c *cobra.Command, args []string) error {
	c.SilenceErrors, c.SilenceUsage = true, true
	c.SetArgs(args)
	c.SetIn(outer.InOrStdin())
	c.SetOut(outer.OutOrStdout())
	c.SetErr(outer.ErrOrStderr())
	return c.ExecuteContext(outer.Context())
}
