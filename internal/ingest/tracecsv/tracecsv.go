// Package tracecsv reads the kernel and marker traces that rocprofv3 and "rocpd convert" write as
// CSV, as the events that a capture would hold. Its memory does not grow with the files.
package tracecsv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
)

// Files is the traces that go with one capture.
type Files struct {
	Kernels, Markers []string
	Agents           map[Agent]int // what the user said: a Device.Index, or -1 for a GPU that was not recorded
}

// Empty reports whether there are no files.
func (f Files) Empty() bool { return len(f.Kernels)+len(f.Markers) == 0 }

// Read passes the events of the files to yield, which is lent them, and returns notes for the user.
// whole is the summary of the capture. Each file is read once, so it may be a pipe.
// After an error, what was yielded must not be used.
//
// A kernel's LaunchNs is an estimate, and its PID is 0 unless a marker trace tells it.
func (f Files) Read(
	ctx context.Context, h *capture.Header, whole *capture.Summary, yield func(*capture.Trace) error,
) (notes []string, err error) {
	if err := f.checkDistinct(); err != nil || f.Empty() {
		return nil, err
	}
	if slices.ContainsFunc(whole.Notes, func(n capture.Note) bool { return n.Code == capture.NoteGPUClockOnly }) {
		return nil, errors.New("a trace cannot be joined to rocprofv3's SPM JSON, " +
			"whose samples are not on the trace's clock: record the counters with 'rocspm record'")
	}
	r := &reader{
		ctx: ctx, yield: yield,
		agents: map[Agent]int32{}, sources: map[sourceKey]int32{},
		threads: map[int32]int32{}, processes: map[int32]int64{},
	}
	defer r.close()
	r.known = extent{whole.FirstNs, whole.LastNs, whole.Samples > 0}
	r.recorded = r.known
	for _, path := range f.Kernels {
		if err := r.readFile(path, kernelColumns, r.addKernel); err != nil {
			return nil, err
		}
	}
	gpus, note, err := resolve(r.agents, f.Agents, h)
	if err != nil {
		return nil, err
	}
	r.note(note)
	for _, path := range f.Markers {
		if err := r.readFile(path, markerColumns, r.addMarker); err != nil {
			return nil, err
		}
	}
	if len(f.Kernels) > 0 && whole.Kernels > 0 || len(f.Markers) > 0 && whole.Markers > 0 {
		r.note("The capture has events of its own. Where a trace file was given, its events are used in their place.")
	}
	if err := r.yieldKernels(gpus); err != nil {
		return nil, err
	}
	return r.notes, r.flush()
}

// checkDistinct refuses a file that would be counted twice.
func (f Files) checkDistinct() error {
	for _, paths := range [][]string{f.Kernels, f.Markers} {
		var seen []os.FileInfo
		for _, path := range paths {
			info, err := os.Stat(path)
			if err != nil {
				continue // reading it will say why
			}
			for _, other := range seen {
				if os.SameFile(info, other) {
					return fmt.Errorf("%s is given twice, so its events would be counted twice: give it once", path)
				}
			}
			seen = append(seen, info)
		}
	}
	return nil
}

// reader is the state of one Read.
type reader struct {
	ctx   context.Context
	yield func(*capture.Trace) error
	trace capture.Trace
	notes []string

	recorded extent // the capture's samples
	known    extent // those, and the kernels of the files that were accepted
	inFile   extent

	names      spill.Texts
	dispatches spill.List[dispatch]
	anchors    spill.Sorter[int64]
	agents     map[Agent]int32
	sources    map[sourceKey]int32
	threads    map[int32]int32 // from each thread that launched a kernel to its source
	pids       []int32         // by source; 0 if unknown
	processes  map[int32]int64 // numbers the pids of the marker traces
	unthreaded bool            // some kernel trace has no Thread_Id
}

func (r *reader) close() {
	r.names.Close()
	r.dispatches.Close()
	r.anchors.Close()
}

func (r *reader) spillErr() error { return cmp.Or(r.names.Err(), r.dispatches.Err(), r.anchors.Err()) }

func (r *reader) note(note string) {
	if note != "" {
		r.notes = append(r.notes, note)
	}
}

// added yields the events if there are enough.
func (r *reader) added() error {
	const batch = 256
	if len(r.trace.Kernels)+len(r.trace.Markers) < batch {
		return nil
	}
	return r.flush()
}

func (r *reader) flush() error {
	if err := context.Cause(r.ctx); err != nil {
		return err
	}
	err := r.yield(&r.trace)
	r.trace.Kernels, r.trace.Markers = r.trace.Kernels[:0], r.trace.Markers[:0]
	return err
}

func (r *reader) readFile(path string, columns *columns, add func(*sheet)) error {
	s, err := openSheet(path, columns)
	if err != nil {
		return err
	}
	defer s.close()
	r.inFile = extent{}
	for s.next() {
		add(s)
		if err := cmp.Or(r.spillErr(), context.Cause(r.ctx)); err != nil {
			return err
		}
		if err := r.added(); err != nil {
			return err
		}
	}
	note, err := s.finish()
	if err != nil {
		return err
	}
	r.note(note)
	if !r.inFile.any {
		r.note(fmt.Sprintf("%s holds no %s.", path, columns.events))
		return nil
	}
	// Ranges may end before sampling begins, and still have launched kernels that were sampled.
	if columns == markerColumns {
		return r.checkTime(path, r.known)
	}
	r.known.add(r.inFile.first, r.inFile.last)
	return r.checkTime(path, r.recorded)
}

// extent is the time from the first of some events to the last.
type extent struct {
	first, last int64
	any         bool
}

func (e *extent) add(begin, end int64) {
	if !e.any {
		*e = extent{math.MaxInt64, math.MinInt64, true}
	}
	e.first, e.last = min(e.first, begin), max(e.last, end)
}

func (r *reader) checkTime(path string, within extent) error {
	in := r.inFile
	if !r.recorded.any || in.first <= within.last && in.last >= within.first {
		return nil
	}
	apart := "begins " + text.Duration(in.first-r.recorded.last) + " after the capture ends"
	if in.last < within.first {
		apart = "ends " + text.Duration(r.recorded.first-in.last) + " before the capture begins"
	}
	return fmt.Errorf("%s is from another run, boot or host: it %s\n"+
		"  trace:   %d to %d ns\n  capture: %d to %d ns\n"+
		"Both count from boot. Make them in one run: "+
		"rocspm record --no-trace -- rocprofv3 --kernel-trace --marker-trace --output-format csv -- ./app",
		path, apart, in.first, in.last, r.recorded.first, r.recorded.last)
}
