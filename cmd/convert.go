package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/export"
	"github.com/rocspm/rocspm/internal/progress"
	"github.com/rocspm/rocspm/internal/text"
)

func newConvert() *cobra.Command {
	var output, detail string
	var o export.Options
	c := &cobra.Command{
		Use:   "convert CAPTURE -o FILE",
		Short: "Turn a capture into a Parquet, Arrow or CSV table",
		Long: `Turn a capture into a table with one row for each sample of each XCC.

The extension of the output picks the format: .parquet, .arrow, .csv, or .spm to pack a
raw capture. "-o -" writes an Arrow stream to standard output.`,
		Example: `  rocspm convert run.spm -o run.parquet
  rocspm convert run.spm -o - | python analyse.py`,
		Args: cobra.ExactArgs(1),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return []string{"spm"}, cobra.ShellCompDirectiveFilterFileExt
		},
		RunE: func(c *cobra.Command, args []string) error {
			o.Inputs, o.Stdout = args, c.OutOrStdout()
			if err := checkConvert(output, o); err != nil {
				return err
			}
			return convert(c.Context(), args[0], output, o, c.ErrOrStderr())
		},
	}
	c.Flags().StringVarP(&output, "output", "o", "", "write to this `FILE`")
	choiceFlag(c, &detail, "detail", "what one column counts", "instance")
	c.Flags().BoolVar(&o.Force, "force", false, "replace an existing output")
	c.Flags().IntVar(&o.Workers, "workers", 0, "use `N` cores (default: all, up to 8)")
	return c
}

const maxConvertWorkers = 256

func checkConvert(output string, o export.Options) error {
	switch {
	case output == "":
		return usagef("name the output with -o, as in -o run.parquet")
	case output == export.Stdout && progress.IsTerminal(o.Stdout):
		return usagef("-o - writes a binary Arrow stream: pipe it into a program, or name a file")
	case o.Workers < 0 || o.Workers > maxConvertWorkers:
		return usagef("--workers must be from 1 to %d", maxConvertWorkers)
	}
	if err := export.CheckPath(output); err != nil {
		return usagef("%w", err)
	}
	return nil
}

func convert(ctx context.Context, input, output string, o export.Options, stderr io.Writer) error {
	src, err := export.Open(input)
	if err != nil {
		return err
	}
	defer src.Close()
	if output == export.Stdout && export.Defer(src) {
		// A stream's metadata comes before its rows. Damage is left for the second pass to report.
		if whole, _ := export.Summarize(input); whole != nil {
			o.Metadata = whole.Metadata()
		}
	}
	sink, err := export.Create(output, src.Header(), o)
	if err != nil {
		return err
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	line := progress.New(stderr)
	summary, err := export.Copy(ctx, sink, src, func(*capture.Summary) {
		done, total := export.Progress(src)
		line.Bytes("Converting", done, total)
	})
	err = cmp.Or(sink.Close(), err)
	line.Clear()

	if output == export.Stdout {
		output = "standard output"
	}
	if _, stopped := errors.AsType[*exitError](err); stopped || errors.Is(err, capture.ErrDamaged) {
		return fmt.Errorf("%w\n%s holds only a part of the capture, and is marked as incomplete", err, output)
	} else if err != nil {
		return err
	}
	warnAbout(stderr, input, summary)
	simulated := ""
	if src.Header().Simulated {
		simulated = " simulated"
	}
	fmt.Fprintf(stderr, "Wrote %s%s samples to %s (%s).\n",
		text.Count(summary.Samples), simulated, text.Line(output), text.Bytes(sink.Size()))
	return nil
}

// warnAbout tells what the reader of a table should know about its capture.
func warnAbout(w io.Writer, input string, s *capture.Summary) {
	warn := func(format string, args ...any) {
		fmt.Fprintf(w, "Warning: %s\n", text.Line(fmt.Sprintf(format, args...)))
	}
	switch {
	case s.Cut():
		warn("%s was cut short, or is still being recorded. Every whole record in it was converted.", input)
	case !s.Complete():
		warn("the recording in %s is incomplete.", input)
	}
	if s.Samples == 0 {
		warn("%s holds no samples.", input)
	}
	if s.LostSamples > 0 {
		warn("%s samples (%s) were lost while recording. The flags column marks the gaps.",
			text.Count(s.LostSamples), text.Percent(float64(s.LostSamples)/float64(s.LostSamples+s.Samples)))
	}
	for _, note := range s.Notes {
		if note.Warning {
			warn("%s", note.Text)
		}
	}
}

// untilSignal returns a context that the first SIGINT, SIGTERM or SIGHUP ends, with an error that
// carries a shell's status for it. A second signal ends the program.
func untilSignal(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	go func() {
		defer signal.Stop(signals)
		select {
		case s := <-signals:
			cancel(&exitError{128 + int(s.(syscall.Signal)), errors.New("interrupted")})
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
