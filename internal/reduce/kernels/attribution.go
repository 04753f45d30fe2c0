// Package kernels says what the counters counted during each kernel, and during the kernels
// that each range launched.
//
// It works in memory that does not grow with the number of events, in three sweeps:
//
//  1. In order of launch, kernels meet the ranges that were open then (ranges.go).
//  2. In order of execution, kernels become pieces of GPU time, cut so that no name is credited
//     with a moment twice (plan.go).
//  3. Each XCC's samples pass over its GPU's pieces (share.go).
package kernels

import (
	"cmp"
	"context"
	"fmt"
	"regexp"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest/tracecsv"
)

// Options says which events are attributed.
type Options struct {
	Traces tracecsv.Files // take the place of the capture's own kernels or markers
	// Filter, if set, lists only the kernels whose demangled name it matches. Ranges and overlaps
	// still count all kernels.
	Filter   *regexp.Regexp
	MaxSpans int // in the timeline, over all lanes; 0 for no timeline
}

// Attributor attributes one capture. Call Collect for every Trace, then Prepare, then Add for
// every batch, then Result. It must be closed.
type Attributor struct {
	header  *capture.Header
	options Options
	gpus    []gpu
	gpuAt   map[int]int32 // from Device.Index

	accounts                           []account
	kernelNames, rangeNames, markNames names
	symbols                            spill.Cache[string, int32]
	unrecorded                         int64 // kernels on other GPUs
	notes                              []string

	launches spill.Sorter[launch]
	markers  spill.Sorter[marker]
	runs     spill.Sorter[run]
	sets     spill.Texts // of accounts; see accountSet
	labels   labels

	hostLanes, gpuLanes timeline
	sharer
}

// account is a kernel's, a range's or a mark's name, and what is counted without samples.
type account struct {
	name string
	counts
	hidden bool  // by the filter
	into   int32 // the account that takes its events: itself, unless names were folded
}

// counts are the whole numbers of an Entry.
type counts struct{ calls, durationNs, busyNs, kernels, overlapped, short int64 }

// launch is a kernel, keyed by the time of its launch.
type launch struct {
	begin, end             int64
	account, gpu, pid, tid int32
}

// marker is a range or a mark, keyed by its beginning.
type marker struct {
	end               int64
	account, pid, tid int32
	kind              capture.MarkerKind
}

// New prepares to attribute a capture with a valid header.
func New(h *capture.Header, o Options) *Attributor {
	a := &Attributor{header: h, options: o, gpuAt: map[int]int32{}, gpus: make([]gpu, len(h.Devices))}
	for i, d := range h.Devices {
		a.gpuAt[d.Index] = int32(i)
		a.gpus[i] = gpu{index: d.Index, intervalNs: IntervalNs(h, d.Index)}
	}
	a.kernelNames = names{kind: "kernel", limit: maxKernelNames}
	a.rangeNames = names{kind: "range", limit: maxMarkerNames}
	a.markNames = names{kind: "mark", limit: maxMarkerNames}
	a.markers.Tie = func(x, y *marker) int { return cmp.Compare(y.end, x.end) } // the outer range first
	return a
}

// Collect takes the events of one of the capture's records, which may come in any order.
func (a *Attributor) Collect(t *capture.Trace) error { return a.collect(a.options.Traces.Keep(t)) }

func (a *Attributor) collect(t *capture.Trace) error {
	for i := range t.Kernels {
		k := &t.Kernels[i]
		gpu, recorded := a.gpuAt[k.GPU]
		if !recorded {
			a.unrecorded++
			continue
		}
		begin, end := Times(k.BeginNs, k.EndNs)
		a.launches.Add(cmp.Or(k.LaunchNs, begin), launch{begin, end, a.kernelAccount(k.Name), gpu, int32(k.PID), int32(k.TID)})
	}
	for i := range t.Markers {
		m, list := &t.Markers[i], &a.rangeNames
		begin, end := Times(m.BeginNs, m.EndNs)
		if m.Kind == capture.Mark {
			list, end = &a.markNames, begin
		}
		a.markers.Add(begin, marker{end, list.find(&a.accounts, m.Name, false), int32(m.PID), int32(m.TID), m.Kind})
	}
	return cmp.Or(a.launches.Err(), a.markers.Err())
}

func (a *Attributor) kernelAccount(mangled string) int32 {
	id, known := a.symbols.Get(mangled)
	if !known {
		name := Demangle(mangled)
		id = a.kernelNames.find(&a.accounts, name, a.options.Filter != nil && !a.options.Filter.MatchString(name))
		a.symbols.Set(mangled, id, len(mangled))
	}
	return id
}

// Prepare reads the trace files, if any, and puts the events in order. whole is the summary of all
// the capture's records.
func (a *Attributor) Prepare(ctx context.Context, whole *capture.Summary) error {
	notes, err := a.options.Traces.Read(ctx, a.header, whole, a.collect)
	if a.notes = notes; err != nil {
		return err
	}
	for _, list := range []*names{&a.kernelNames, &a.rangeNames, &a.markNames} {
		a.notes = append(a.notes, list.settle(a.accounts)...)
	}
	if a.unrecorded > 0 {
		a.notes = append(a.notes, fmt.Sprintf("Left out: %s dispatches on GPUs that this capture does not hold.", text.Count(a.unrecorded)))
	}
	if a.hostLanes.limit = a.options.MaxSpans; len(a.kernelNames.ids) > 0 {
		a.hostLanes.limit /= 2
	}
	if err := a.meetRanges(ctx); err != nil {
		return err
	}
	a.gpuLanes.limit = a.options.MaxSpans - a.hostLanes.spans
	if err := a.plan(ctx); err != nil {
		return err
	}
	return a.prepareSharing()
}

// Close frees the temporary files.
func (a *Attributor) Close() {
	a.launches.Close()
	a.markers.Close()
	a.runs.Close()
	a.sets.Close()
	for i := range a.gpus {
		a.gpus[i].pieces.Close()
	}
}

// interrupted returns the cause if ctx is done, but looks only once in many steps.
func interrupted(ctx context.Context, step int) error {
	if step&0xFFFF != 0 {
		return nil
	}
	return context.Cause(ctx)
}
