package analysis

import (
	"context"
	"errors"
	"fmt"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/kernels"
)

// Input is a recording to be read.
type Input struct {
	Name string
	// Source is for the caller to close.
	Source capture.Source
	// Reopen gives the same records again. It is called only if Source is a file.
	Reopen func() (capture.Source, error)
	// Metrics, if not nil, takes the place of the header's.
	Metrics []string
	// Progress, if not nil, is told how many bytes have been read.
	Progress func(done, total int64)
}

// Read analyses a recording with its kernels and ranges. Samples can be credited to those only once
// all are known, so they have metrics only if the recording can be read twice.
// If it is damaged part of the way through, Read returns both a result and an error.
func Read(ctx context.Context, in Input, o Options) (*Capture, error) {
	h := *in.Source.Header()
	if in.Metrics != nil {
		h.Metrics = in.Metrics
	}
	if o.Events == nil {
		o.Events = &kernels.Options{}
	}
	if err := o.Events.Check(&h); err != nil {
		return nil, fmt.Errorf("%s: %w", in.Name, err)
	}
	o.Window = o.Snap(&h)
	twice := capture.Defer(in.Source)
	if twice {
		o.Events = new(*o.Events)
		o.Events.Reopen = in.Reopen
	}
	events := newEvents(&h, o)
	defer events.Close()
	events.unmeasured = "Kernels and ranges have no metrics, because a pipe cannot be read twice: " +
		"save the capture as a file."
	if twice {
		whole, err := events.ReadEvents(ctx)
		if err != nil {
			return nil, err
		}
		events.early, o.samples = true, whole.Samples
	}
	a, err := newAnalyser(&h, o, events)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.Name, err)
	}
	_, damage := capture.Copy(ctx, a, in.Source, func(*capture.Summary) {
		if in.Progress != nil {
			in.Progress(capture.Progress(in.Source))
		}
	})
	if damage != nil && !errors.Is(damage, capture.ErrDamaged) {
		return nil, damage
	}
	if err := a.finish(ctx); err != nil {
		return nil, err
	}
	c := a.Result(in.Name)
	if damage != nil {
		c.Warn("damaged", "Only the part before the damage is analysed: %v", damage)
	}
	return c, damage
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

// events is the kernels and ranges of an analysis.
type events struct {
	*kernels.Attributor
	// early is set if the events were read before the samples, which can then be credited to them.
	early bool
	// reduced is set if the capture stores their metrics.
	reduced bool
	// unmeasured is the note for events that have no metrics.
	unmeasured string
	// imported logs the kernels of an imported trace, and is nil if there is none.
	imported dispatchLogs
	bounds   capture.Bounds
}

func newEvents(h *capture.Header, o Options) *events {
	options := *o.Events
	options.Window = o.Window
	e := &events{
		bounds: o.Bounds(h), reduced: h.Reduced(),
		unmeasured: "For the metrics of kernels and ranges, save a .spm capture and give it to 'rocspm report'.",
	}
	if options.Imported.Kernels {
		options.Imported.Read = func(
			ctx context.Context, h *capture.Header, whole *capture.Summary, yield func(*capture.Trace) error,
		) ([]string, error) {
			e.imported = dispatchLogs{}
			return o.Events.Imported.Read(ctx, h, whole, func(t *capture.Trace) error {
				e.imported.add(o.Window.Events(h, t).Kernels)
				return yield(t)
			})
		}
	}
	e.Attributor = kernels.New(h, options)
	return e
}

func (e *events) result() *kernels.Result {
	r := e.Result()
	// The spans are cut, so that nothing is drawn outside the window.
	for _, lane := range r.Lanes {
		for i := range lane.Spans {
			s := &lane.Spans[i]
			s.BeginNs, s.EndNs = max(s.BeginNs, e.bounds.FromNs), min(s.EndNs, e.bounds.ToNs)
		}
	}
	if !e.early && !e.reduced && len(r.Kernels) > 0 {
		r.Notes = append(r.Notes, e.unmeasured)
	}
	return r
}

// timesByGPU returns GPU.KernelTimes for each Device.Index.
func (e *events) timesByGPU() map[int]map[string]Calls {
	all := map[int]map[string]Calls{}
	e.EachKernel(func(gpu int, name string, calls, ns int64) {
		if all[gpu] == nil {
			all[gpu] = map[string]Calls{}
		}
		all[gpu][name] = all[gpu][name].Plus(Calls{calls, ns})
	})
	return all
}
