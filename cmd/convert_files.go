package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/crash"
	"github.com/rocspm/rocspm/internal/export"
	"github.com/rocspm/rocspm/internal/progress"
	"github.com/rocspm/rocspm/internal/rocprof"
	"github.com/rocspm/rocspm/internal/text"
)

// toFiles converts one capture, which it reads once, to every output.
func (f *convertFlags) toFiles(ctx context.Context, input string, stderr io.Writer) error {
	src, err := export.Open(input)
	if err != nil {
		return err
	}
	defer src.Close()
	sinks, err := f.createAll(input, src)
	if err != nil {
		return err
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	tables, err := f.eventTables(ctx, input, src, stderr)
	if err != nil {
		sinks.abort()
		return err
	}
	sinks = append(sinks, tables)
	line := progress.New(stderr)
	summary, err := export.Copy(ctx, sinks, src, func(*capture.Summary) {
		done, total := export.Progress(src)
		line.Bytes("Converting", done, total)
	})
	line.Clear()
	err = cmp.Or(sinks.Close(), err)

	names := slices.Clone(f.outputs)
	if i := slices.Index(names, export.Stdout); i >= 0 {
		names[i] = "standard output"
	}
	if _, stopped := errors.AsType[*exitError](err); stopped || errors.Is(err, capture.ErrDamaged) {
		return fmt.Errorf("%w\n%s holds only a part of the capture, and is marked as incomplete", err, strings.Join(names, " and "))
	} else if err != nil {
		return err
	}
	warnAbout(stderr, input, summary)
	for i, name := range names {
		verb := "Wrote"
		if !f.export.Shape.Lossless() && export.IsTable(f.outputs[i]) {
			verb = "Reduced"
		}
		fmt.Fprintf(stderr, "%s %s to %s (%s).\n",
			verb, countSamples(summary.Samples, src.Header().Simulated), text.Line(name), text.Bytes(sinks[i].Size()))
	}
	announceEvents(stderr, tables.Files)
	return nil
}

// createAll makes every output, or none.
func (f *convertFlags) createAll(input string, src capture.Source) (fanOut, error) {
	if slices.Contains(f.outputs, export.Stdout) && export.Defer(src) {
		// A stream's metadata comes before its rows. Damage is left for the second pass to report.
		if whole, _ := export.Summarize(input); whole != nil {
			f.export.Metadata = whole.Metadata()
		}
	}
	var sinks fanOut
	for _, path := range f.outputs {
		sink, err := f.create(path, src.Header())
		if err != nil {
			sinks.abort()
			return nil, err
		}
		sinks = append(sinks, sink)
	}
	return sinks, nil
}

// fanOut gives the same records to several outputs.
type fanOut []export.Sink

func (sinks fanOut) Write(records ...capture.Record) error {
	for _, sink := range sinks {
		if err := sink.Write(records...); err != nil {
			return err
		}
	}
	return nil
}

func (sinks fanOut) abort() {
	for _, sink := range sinks {
		sink.Abort()
	}
}

func (sinks fanOut) Close() error {
	var errs []error
	for _, sink := range sinks {
		if err := sink.Close(); err != nil && !slices.ContainsFunc(errs, func(e error) bool { return e.Error() == err.Error() }) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func countSamples(n int64, simulated bool) string {
	if simulated {
		return text.Count(n) + " simulated samples"
	}
	return text.Count(n) + " samples"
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
		warn("%s samples (%s) were lost while recording %s. The flags column marks the gaps.",
			text.Count(s.LostSamples), text.Percent(float64(s.LostSamples)/float64(s.LostSamples+s.Samples)), input)
	}
	for _, note := range s.Notes {
		if note.Warning {
			warn("%s", note.Text)
		} else if note.Code == rocprof.NoteClock {
			fmt.Fprintf(w, "Note: %s\n", text.Line(note.Text))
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
		defer crash.Guard()
		defer signal.Stop(signals)
		select {
		case s := <-signals:
			cancel(&exitError{128 + int(s.(syscall.Signal)), errors.New("interrupted")})
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
