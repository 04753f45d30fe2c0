// Package cmd is the rocspm command line. Each subcommand has a file that declares its flags and its help,
// checks the combination that the user gave, and calls a package of internal/driver to do the work.
//
// Main runs one command line with the streams that it is given, so tests can run real commands in their own
// process. It is also the one place where errors are printed and turned into exit statuses.
package cmd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/base/crash"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/driver/app"
)

// These are the exit statuses for errors. record passes on the application's status, so it reports its own
// failures as 125, which applications seldom use.
const (
	statusFailure      = 1
	statusUsage        = 2
	statusRecordFailed = 125
)

// Main runs one rocspm command line, without the program's name, and returns its exit status.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	defer crash.Guard()
	if os.Geteuid() != os.Getuid() { // the compiler, the application and every output would have the owner's rights
		fmt.Fprintln(stderr, "rocspm: will not run setuid: clear that bit, and use 'setcap cap_perfmon+ep' instead")
		return statusRecordFailed
	}
	root := newRoot()
	root.SetArgs(append([]string{}, joinRocprofLists(args)...)) // cobra reads os.Args when given nil
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	ran := false // an error from before the command runs is cobra's, and is a usage error
	stopWatchdog := func() {}
	defer func() { stopWatchdog() }() // only after the error is printed, since that can block too
	root.PersistentPreRunE = func(c *cobra.Command, _ []string) error {
		err := errors.Join(c.ValidateRequiredFlags(), c.ValidateFlagGroups())
		ran = err == nil
		if c.Name() != "record" { // record relays signals, and has to outlive its application
			stopWatchdog = app.ExitOnSignal(stderr)
		}
		return err
	}
	c, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	exit := &exitError{statusFailure, err}
	if !errors.As(err, &exit) && !ran {
		exit.status = statusUsage
	}
	if interrupted, ok := errors.AsType[app.Interrupted](err); ok {
		exit.status = 128 + int(interrupted.Signal)
	}
	if exit.err == nil {
		return exit.status
	}
	message := strings.ReplaceAll(err.Error(), "\t", "  ") // cobra indents with tabs
	fmt.Fprintf(stderr, "rocspm: %s\n", text.Lines(message))
	if exit.status == statusUsage && !errors.Is(err, errUndecided) {
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", c.CommandPath())
	}
	if c.Name() == "record" && exit.status <= statusUsage {
		return statusRecordFailed
	}
	return exit.status
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "rocspm",
		Short:         "Stream the hardware counters of AMD Instinct GPUs",
		Version:       capture.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetUsageTemplate(groupedUsage(root))
	for _, newCommand := range commands {
		root.AddCommand(newCommand())
	}
	return root
}

// exitError ends the program with a given status. Nothing is printed when err is nil.
type exitError struct {
	status int
	err    error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit status %d", e.status)
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// usagef reports a command line that makes no sense, as opposed to work that failed.
func usagef(format string, args ...any) error {
	return &exitError{statusUsage, fmt.Errorf(format, args...)}
}
