package kernels

import (
	"context"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
)

// Events gathers events in any order and number, to list each in time order. None may be added once
// Measure, Kernels or Ranges has been called. It must be closed.
type Events struct {
	header  *capture.Header
	options Options

	names       spill.Texts
	kernels     spill.Sorter[dispatch] // by beginning
	sweep       *sweep
	ranges      spill.Sorter[launcher]   // by RangeRow.TimeNs
	innermost   spill.Sorter[spill.Text] // the names of the ranges that launched kernels, by their position in kernels
	measures    *measures                // nil without Options.Reopen
	any, ranged bool                     // there are events; some are markers
	swept       bool
}

// dispatch is a capture.Kernel that a Sorter can hold.
type dispatch struct {
	name, operator  spill.Text
	end, launch     int64
	queue           uint64
	grid, workgroup [3]uint32
	resources       capture.Resources
	gpu, pid, tid   int32
	variant         int32 // in measures
	estimated       bool  // its launch is
}

// NewEvents prepares for a recording with a valid header.
func NewEvents(h *capture.Header, o Options) *Events {
	e := &Events{header: h, options: o, sweep: newSweep()}
	e.ranges.Tie = compareLaunchers
	if o.Reopen != nil {
		o = Options{Window: o.Window, Filter: o.Filter, Imported: o.Imported, Reopen: o.Reopen}
		e.measures = &measures{Attributor: New(h, o), sums: make([]spill.List[float64], len(h.Devices))}
	}
	return e
}

// Add takes the events of one of the capture's records.
func (e *Events) Add(t *capture.Trace) error { return e.add(e.options.Imported.keep(t)) }

// Import takes the imported events, given the summary of the whole capture. It returns notes for the user.
func (e *Events) Import(ctx context.Context, whole *capture.Summary) (notes []string, err error) {
	if e.options.Imported.Empty() {
		return nil, nil
	}
	return e.options.Imported.Read(ctx, e.header, whole, e.add)
}

func (e *Events) add(t *capture.Trace) error {
	window := e.options.Window.Bounds(e.header)
	for i := range t.Kernels {
		k := &t.Kernels[i]
		begin, end := possibleTimes(k.BeginNs, k.EndNs)
		variant := int32(noVariant)
		if e.measures != nil && window.Touches(begin, end) {
			variant = e.measures.addKernel(k)
		}
		e.kernels.Add(begin, dispatch{
			operator: e.names.Put(k.Operator), resources: k.Resources, variant: variant, estimated: k.LaunchEstimated,
			name: e.names.Put(k.Name), end: end, launch: k.LaunchNs, queue: k.Queue,
			grid: k.Grid, workgroup: k.Workgroup, gpu: int32(k.GPU), pid: int32(k.PID), tid: int32(k.TID),
		})
	}
	for i := range t.Markers {
		e.sweep.addMarker(&t.Markers[i], int64(e.names.Put(t.Markers[i].Name)), false)
	}
	e.ranged = e.ranged || len(t.Markers) > 0
	e.any = e.any || e.ranged || len(t.Kernels) > 0
	return e.err()
}

// Empty reports whether there is no event, and none was meant to be imported.
func (e *Events) Empty() bool { return !e.any && e.options.Imported.Empty() }

func (e *Events) err() error {
	err := firstError(e.names.Err(), e.kernels.Err(), e.sweep.err(), e.ranges.Err(), e.innermost.Err())
	for i := 0; e.measures != nil && i < len(e.measures.sums); i++ {
		err = firstError(err, e.measures.sums[i].Err())
	}
	return err
}

// Close frees the temporary files.
func (e *Events) Close() {
	e.names.Close()
	e.kernels.Close()
	e.sweep.close()
	e.ranges.Close()
	e.innermost.Close()
	if e.measures != nil {
		e.measures.Close()
		for i := range e.measures.sums {
			e.measures.sums[i].Close()
		}
	}
}
