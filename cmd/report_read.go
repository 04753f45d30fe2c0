package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
	"github.com/rocspm/rocspm/internal/write/table"
)

// reportReader analyses captures.
type reportReader struct {
	analysis analysis.Options
	events   kernels.Options
	metrics  []string
	lenient  bool // a capture may lack the counters of a metric
}

// readAll also returns the flaws, damage and emptiness, of captures that a report could be made in spite of.
func (r *reportReader) readAll(ctx context.Context, inputs []string, stderr io.Writer) (_ *analysis.Report, flaws, err error) {
	line := term.NewProgress(stderr)
	defer line.Clear()
	var captures []*analysis.Capture
	for i, input := range inputs {
		label := "Reading"
		if len(inputs) > 1 {
			label = fmt.Sprintf("Reading %d of %d", i+1, len(inputs))
		}
		c, err := r.read(ctx, input, func(done, total int64) { line.Bytes(label, done, total) })
		switch {
		case c == nil:
			return nil, nil, err
		case err != nil:
			c.Warn("damaged", "Only the part before the damage is analysed: %v", err)
		case c.Empty():
			err = emptyError(c)
			c.Warn("empty", "There are no samples.")
		}
		captures, flaws = append(captures, c), errors.Join(flaws, err)
	}
	if !slices.ContainsFunc(captures, func(c *analysis.Capture) bool { return !c.Empty() }) {
		return nil, nil, flaws
	}
	return analysis.Combine(captures...), flaws, nil
}

func emptyError(c *analysis.Capture) error {
	if c.Samples > 0 {
		return fmt.Errorf("%s holds no samples between --from and --to, which count from the start of the recording", c.Name)
	}
	lines := []string{c.Name + " holds no samples"}
	for _, f := range c.Findings {
		if f.Warning {
			lines = append(lines, "  "+f.Text)
		}
	}
	if len(lines) == 1 {
		lines[0] += ": the recording was paused or over before the first, or the GPU sent none ('rocspm doctor --self-test' tells)"
	}
	return errors.New(strings.Join(lines, "\n"))
}

// read returns both a result and an error if the capture is damaged part of the way through.
func (r *reportReader) read(ctx context.Context, input string, show func(done, total int64)) (*analysis.Capture, error) {
	src, err := ingest.Open(input)
	if err != nil {
		return nil, err
	}
	defer src.Close()
	h := *src.Header()
	if h.Metrics, err = table.Definitions(&h, r.metrics); err != nil && !r.lenient {
		return nil, usagef("%s: %w", input, err)
	}
	events := kernels.New(&h, r.events)
	defer events.Close()
	collector := &eventCollector{events, &h, r.analysis}
	options, twice := r.analysis, capture.Defer(src)
	if twice {
		if options.Samples, err = collector.firstPass(ctx, input); err != nil {
			return nil, err
		}
		options.Batch = func(b *capture.Batch) error { return events.Add(b, nil) }
	}
	a, err := analysis.New(&h, options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", input, err)
	}
	var sink capture.Sink = a
	if !twice {
		sink = bothSinks{a, collector}
	}
	whole, damage := capture.Copy(ctx, sink, src, func(*capture.Summary) { show(capture.Progress(src)) })
	if damage != nil && !errors.Is(damage, capture.ErrDamaged) {
		return nil, damage
	}
	if err = a.Close(); err == nil && !twice {
		err = events.Prepare(ctx, whole)
	}
	if err != nil {
		return nil, err
	}
	c := a.Result(input)
	c.Events = events.Result()
	r.explainEvents(c, twice)
	return c, damage
}

func (r *reportReader) explainEvents(c *analysis.Capture, twice bool) {
	e := c.Events
	if !twice && len(e.Kernels) > 0 {
		e.Notes = append(e.Notes, "Kernels and ranges have no metrics, because a pipe cannot be read twice: save the capture as a file.")
	}
	if !r.events.Traces.Empty() && (c.From != 0 || c.To != 0) {
		e.Notes = append(e.Notes, "The calls and times of kernels and ranges are those of the whole trace files; their metrics follow --from and --to.")
	}
}

// eventCollector is a sink for the kernels and markers in the range of an analysis.
type eventCollector struct {
	events  *kernels.Attributor
	header  *capture.Header
	options analysis.Options
}

func (c *eventCollector) Write(records ...capture.Record) error {
	for _, record := range records {
		if t, ok := record.(*capture.Trace); ok {
			if err := c.events.Collect(c.options.Keep(c.header, t)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *eventCollector) Close() error { return nil }

// firstPass reads the events, which samples can be credited to only once all are known.
// It skips the samples, and leaves damage for the second pass to report.
func (c *eventCollector) firstPass(ctx context.Context, input string) (samples int64, err error) {
	src, err := ingest.Open(input)
	if err != nil {
		return 0, err
	}
	defer src.Close()
	whole, err := capture.Copy(ctx, c, src, nil)
	if err != nil && !errors.Is(err, capture.ErrDamaged) {
		return 0, err
	}
	return whole.Samples, c.events.Prepare(ctx, whole)
}

// bothSinks writes to one and then the other.
type bothSinks [2]capture.Sink

func (s bothSinks) Write(records ...capture.Record) error {
	return cmp.Or(s[0].Write(records...), s[1].Write(records...))
}

func (s bothSinks) Close() error { return cmp.Or(s[0].Close(), s[1].Close()) }
