package analysis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/pass"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// Input is a recording to be read.
type Input struct {
	Name string
	// Source is for the caller to close.
	Source capture.Source
	// Reopen gives the same records again. Samples can be credited to kernels only once all of those are known,
	// which takes a pass of its own.
	Reopen func() (capture.Source, error)
	// Metrics, if not nil, takes the place of the header's.
	Metrics []string
	// Progress, if not nil, is told how many bytes have been read.
	Progress func(done, total int64)
}

// Read analyses a recording with its kernels and ranges.
// If it is damaged part of the way through, Read returns both a result and an error.
func Read(ctx context.Context, in Input, o Options) (*Capture, error) {
	h := *in.Source.Header()
	if in.Metrics != nil {
		h.Metrics = in.Metrics
	}
	o.Window = o.Snap(&h)
	request := o.Events
	request.Window, request.Reopen = o.Window, in.Reopen
	if err := request.Check(&h); err != nil {
		return nil, fmt.Errorf("%s: %w", in.Name, err)
	}
	if h.Reduced() && o.Step != nil {
		return nil, fmt.Errorf("%s: --step needs each dispatch, and a reduced capture has only the steps that were "+
			"found in it: leave the flag out, or give a full capture", in.Name)
	}
	imported := logImported(&request)
	seen := &observer{finder: steps.NewFinder(o.Step)}
	defer seen.close()
	seen.finder.Serve(&request)
	request.Observe = seen.observe
	collectives := logCollectives(&h, &request, o.Captures)
	log := newRecordLog(&h, o.Window)
	request.Records = func(record capture.Record) error {
		log.add(record)
		if r, ok := record.(*capture.Results); ok {
			return seen.finder.Log().Restore(r, o.Bounds(&h))
		}
		return nil
	}
	loaded, err := request.Load(ctx, &h)
	if err != nil {
		return nil, err
	}
	defer loaded.Close()
	o.samples = loaded.Summary.Samples
	if whole, inside := loaded.Summary, o.Bounds(&h); whole.End != nil {
		// The host's times bound those of a wrong clock.
		first, last := max(whole.FirstNs, inside.FromNs, h.StartNs), min(whole.LastNs, inside.ToNs, whole.End.Ns)
		o.length = time.Duration(max(capture.ClampNs(last)-capture.ClampNs(first), 0))
		o.timely = whole.FirstNs >= h.StartNs && whole.LastNs <= whole.End.Ns
	}
	a, err := newAnalyser(log, o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.Name, err)
	}
	a.chosen = &seen.chosen
	damage := cmp.Or(a.readSamples(ctx, in, loaded), loaded.Damage)
	if damage != nil && !errors.Is(damage, capture.ErrDamaged) {
		return nil, damage
	}
	if err := a.Close(); err != nil {
		return nil, err
	}
	accounts, err := loaded.Finish()
	if err != nil {
		return nil, err
	}
	if imported != nil {
		a.dispatches = imported
	}
	if err := a.CreditReadings(ctx, seen.table, accounts); err != nil {
		return nil, err
	}
	c := a.Result(in.Name, accounts)
	for i, log := range collectives {
		c.GPUs[i].Collectives = log
	}
	if err := cmp.Or(c.SetSteps(seen.finder.Log(), o.Captures), seen.chosen.err()); err != nil {
		return nil, err
	}
	if o.Step != nil && !slices.ContainsFunc(c.Steps, func(p *steps.Pattern) bool { return p.Name != steps.WholeRun }) {
		c.Warn("no_step", "No range that launched a kernel matches --step '%s'.", o.Step)
	}
	onGPUs := len(slices.DeleteFunc(slices.Clone(loaded.Lanes), func(l events.Lane) bool {
		return l.Kind != events.KernelLane
	}))
	c.Events.Lanes = clip(slices.Insert(loaded.Lanes, onGPUs, c.StepLanes(request.MaxSpans/8)...), o.Bounds(&h))
	c.Listing = loaded.Listing(c.Events)
	if damage != nil {
		c.Complete = false
		c.Warn("damaged", "Only the sound part of the capture is analysed: %v", damage)
	}
	return c, damage
}

// readSamples makes the one pass over the samples, which the analysis and the crediting of kernels share.
func (a *Analyser) readSamples(ctx context.Context, in Input, loaded *credit.Loaded) error {
	type prepared struct {
		piece bins.Piece
		share credit.Share
	}
	pieces := bins.NewPreparer(a.header, a.options.Window)
	recording := loaded.Recording
	recording.Progress = in.Progress
	return pass.Run(ctx, recording, pass.Work[prepared]{
		Prepare: func(b *capture.Batch, p *prepared) {
			pieces.Prepare(&p.piece, b)
			loaded.Prepare(&p.share, b, &p.piece)
		},
		Commit: func(b *capture.Batch, p *prepared) error { return a.Add(b, &p.piece) },
		Beside: func(p *prepared) error { return loaded.Commit(&p.share) },
		Record: a.addToGPU,
		// If the cells of an overview have to double, its sums depend on the order in which the GPUs come.
		Together: a.overview != nil && !a.options.timely,
	})
}

// ReadAll opens a recording and does a Read of all of it, as report does when it is given no flags.
func ReadAll(name string, open func() (capture.Source, error)) (*Capture, error) {
	source, err := open()
	if err != nil {
		return nil, err
	}
	defer source.Close()
	return Read(context.Background(), Input{Name: name, Source: source, Reopen: open}, Options{})
}

// logImported has the kernels that a request imports logged as they are read. It returns nil if it imports none.
func logImported(r *credit.Request) dispatchLogs {
	if !r.Imported.Kernels {
		return nil
	}
	logs, read := dispatchLogs{}, r.Imported.Read
	r.Imported.Read = func(
		ctx context.Context, h *capture.Header, whole *capture.Summary, yield func(*capture.Trace) error,
	) ([]string, error) {
		return read(ctx, h, whole, func(t *capture.Trace) error {
			logs.add(t.Kernels, r.Window.Bounds(h))
			return yield(t)
		})
	}
	return logs
}

// clip cuts the spans of a timeline at the edges of the window, outside which nothing is drawn.
func clip(lanes []events.Lane, window capture.Bounds) []events.Lane {
	for _, lane := range lanes {
		for i := range lane.Spans {
			s := &lane.Spans[i]
			s.BeginNs, s.EndNs = max(s.BeginNs, window.FromNs), min(s.EndNs, window.ToNs)
		}
	}
	return lanes
}
