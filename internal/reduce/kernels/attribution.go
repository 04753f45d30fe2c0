// Package kernels joins kernels to the ranges that launched them, in memory that does not grow with
// their number. Events lists each one. An Attributor says what the counters counted during those of
// each name, in three passes:
//
//  1. In order of launch, kernels meet the ranges that were open then (sweep.go and runs.go).
//  2. In order of execution, kernels become pieces of GPU time, cut so that no name is credited
//     with a moment twice (pieces.go).
//  3. Each XCC's samples pass over its GPU's pieces (share.go).
package kernels

import (
	"context"
	"fmt"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
)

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

	sweep  *sweep
	runs   spill.Sorter[run]
	sets   spill.Texts // of accounts; see accountSet
	labels labels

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

// New prepares to attribute a capture with a valid header.
func New(h *capture.Header, o Options) *Attributor {
	a := &Attributor{header: h, options: o, sweep: newSweep()}
	a.gpus, a.gpuAt = make([]gpu, len(h.Devices)), map[int]int32{}
	for i, d := range h.Devices {
		a.gpuAt[d.Index] = int32(i)
		a.gpus[i] = gpu{index: d.Index, intervalNs: intervalNs(h, d.Index)}
	}
	a.kernelNames = names{kind: "kernel", limit: maxKernelNames}
	a.rangeNames = names{kind: "range", limit: maxMarkerNames}
	a.markNames = names{kind: "mark", limit: maxMarkerNames}
	return a
}

// Collect takes the events of one of the capture's records, which may come in any order.
// Unlike imported events, they count only if they touch the window.
func (a *Attributor) Collect(t *capture.Trace) error {
	return a.collect(a.options.Window.Events(a.header, a.options.Imported.keep(t)))
}

func (a *Attributor) collect(t *capture.Trace) error {
	for i := range t.Kernels {
		k := &t.Kernels[i]
		gpu, recorded := a.gpuAt[k.GPU]
		if !recorded {
			a.unrecorded++
			continue
		}
		begin, end := possibleTimes(k.BeginNs, k.EndNs)
		a.sweep.addLaunch(k.LaunchNs, launch{begin, end, a.kernelAccount(k.Name), gpu, int32(k.PID), int32(k.TID)})
	}
	for i := range t.Markers {
		m, list := &t.Markers[i], &a.rangeNames
		if m.Kind == capture.Mark {
			list = &a.markNames
		}
		a.sweep.addMarker(m, int64(list.find(&a.accounts, m.Name, false)))
	}
	return a.sweep.err()
}

func (a *Attributor) kernelAccount(mangled string) int32 {
	id, known := a.symbols.Get(mangled)
	if !known {
		name := Demangle(mangled)
		id = a.kernelNames.find(&a.accounts, name, !a.options.matches(name))
		a.symbols.Set(mangled, id, len(mangled))
	}
	return id
}

// Prepare takes the imported events, if any, and puts the events in order. whole is the summary of all
// the capture's records.
func (a *Attributor) Prepare(ctx context.Context, whole *capture.Summary) error {
	if !a.options.Imported.Empty() {
		var err error
		if a.notes, err = a.options.Imported.Read(ctx, a.header, whole, a.collect); err != nil {
			return err
		}
	}
	for _, list := range []*names{&a.kernelNames, &a.rangeNames, &a.markNames} {
		a.notes = append(a.notes, list.settle(a.accounts)...)
	}
	if a.unrecorded > 0 {
		a.notes = append(a.notes, fmt.Sprintf("Left out: %s dispatches on GPUs that this capture does not hold.",
			text.Count(a.unrecorded)))
	}
	a.hostLanes.limit = a.options.MaxSpans
	if len(a.kernelNames.ids) > 0 {
		a.hostLanes.limit /= 2
	}
	if err := a.sweep.run(ctx, &runMaker{Attributor: a}); err != nil {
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
	a.sweep.close()
	a.runs.Close()
	a.sets.Close()
	for i := range a.gpus {
		a.gpus[i].pieces.Close()
	}
}
