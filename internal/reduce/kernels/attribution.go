// Package kernels joins kernels to the ranges that launched them, in memory that does not grow with
// their number. Events lists each one. An Attributor says what the counters counted during those of
// each name, in four steps:
//
//  1. In order of launch, kernels meet the ranges that were open then (sweep.go and runs.go).
//  2. In order of execution, kernels become pieces of GPU time, cut so that no name is credited
//     with a moment twice (pieces.go).
//  3. Each XCC's samples pass over its GPU's pieces, and are shared by time (share.go).
//  4. A fit of the same samples gives back to short kernels what their neighbours got (fit*.go).
//
// A reduced capture keeps the outcome (store.go and restore.go), which a Follower works out live.
package kernels

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
)

// Attributor attributes one capture. Call Collect for every Trace, then Prepare, then Add for
// every batch, then Finish and Result. It must be closed, which it may be before Result.
type Attributor struct {
	header  *capture.Header
	options Options
	gpus    []gpu
	gpuAt   map[int]int32 // from Device.Index

	accounts                           []account
	kernelNames, rangeNames, markNames names
	symbols                            spill.Cache[string, int32]
	variants                           variants
	unrecorded                         int64 // kernels on other GPUs
	dropped                            int64 // events that the application could not deliver
	estimated                          bool  // some launch times are
	notes                              []string
	restored                           restored

	sweep  *sweep
	runs   spill.Sorter[run]
	sets   spill.Texts // of accounts; see accountSet
	labels labels
	gaps   gaps

	hostLanes, gpuLanes timeline
	streams             []stream
	totals              totals // of the batch in hand
}

// account is a kernel's, a range's or a mark's name. A kernel's counts are those of its variants.
type account struct {
	name string
	counts
	wanted bool  // it passes Options.Filter, or matches Options.Range
	into   int32 // the account that takes its events: itself, unless names were folded
}

// counts are what is known of an Entry without samples.
type counts struct {
	calls, durationNs, busyNs, kernels, overlapped, short int64
	durations                                             durations
	credits                                               []credit // that were restored
}

func (c *counts) addCall(ns int64) {
	c.calls++
	c.durationNs += ns
	c.durations.add(ns)
}

// New prepares to attribute a capture with a valid header.
func New(h *capture.Header, o Options) *Attributor {
	a := &Attributor{header: h, options: o, sweep: newSweep()}
	a.gaps.pairs = map[[2]int32]*Gap{}
	a.gpus, a.gpuAt = make([]gpu, len(h.Devices)), map[int]int32{}
	for i, d := range h.Devices {
		a.gpuAt[d.Index] = int32(i)
		a.gpus[i] = gpu{Device: &d, intervalNs: intervalNs(h, d.Index)}
	}
	a.kernelNames = names{kind: kernelKind, limit: maxKernelNames}
	a.rangeNames = names{kind: rangeKind, limit: maxMarkerNames}
	a.markNames = names{kind: markKind, limit: maxMarkerNames}
	return a
}

// Collect takes the events of one of the capture's records, which may come in any order.
// Like imported events, they count only if they touch the window.
func (a *Attributor) Collect(t *capture.Trace) error { return a.collect(a.options.Imported.keep(t)) }

func (a *Attributor) collect(t *capture.Trace) error {
	a.dropped += t.Dropped
	t = a.options.Window.Events(a.header, t)
	for i := range t.Kernels {
		a.addKernel(&t.Kernels[i])
	}
	for i := range t.Markers {
		a.addMarker(&t.Markers[i], false)
	}
	for i := range t.Open {
		a.addMarker(&t.Open[i], true)
	}
	for _, c := range t.Copies {
		if gpu, recorded := a.gpuAt[c.GPU]; recorded && a.options.Gaps {
			begin, end := possibleTimes(c.BeginNs, c.EndNs)
			a.gaps.copies.Add(begin, transfer{end, gpu})
		}
	}
	return a.sweep.err()
}

func (a *Attributor) addMarker(m *capture.Marker, again bool) {
	list := &a.rangeNames
	if m.Kind == capture.Mark {
		list = &a.markNames
	}
	wanted := a.options.Range != nil && a.options.Range.MatchString(m.Name)
	a.sweep.addMarker(m, int64(list.find(&a.accounts, m.Name, wanted)), again)
}

// addKernel returns its variant, or noVariant if its GPU was not recorded.
func (a *Attributor) addKernel(k *capture.Kernel) int32 {
	gpu, recorded := a.gpuAt[k.GPU]
	if !recorded {
		a.unrecorded++
		return noVariant
	}
	name := a.kernelAccount(k.Name)
	id := a.variants.find(variantKey{
		account: name, gpu: gpu, hidden: !a.accounts[name].wanted,
		shape: shape{k.Grid, k.Workgroup, k.Resources}, operator: k.Operator,
	})
	l := launch{hostNs: k.LaunchNs, id: int64(id), pid: int32(k.PID), tid: int32(k.TID)}
	l.begin, l.end = possibleTimes(k.BeginNs, k.EndNs)
	a.gpus[gpu].witness(k.PID, l.begin+(l.end-l.begin)/2)
	l.queue = queueOf(l.pid, k.Queue)
	if k.LaunchEstimated {
		a.estimated, l.hostNs = true, 0
	}
	a.sweep.addLaunch(k.LaunchNs, l)
	return id
}

func (a *Attributor) kernelAccount(mangled string) int32 {
	id, known := a.symbols.Get(mangled)
	if !known {
		id = a.namedAccount(Demangle(mangled))
		a.symbols.Set(mangled, id, len(mangled))
	}
	return id
}

func (a *Attributor) namedAccount(name string) int32 {
	return a.kernelNames.find(&a.accounts, name, a.options.matches(name))
}

// ReadEvents does Collect or Restore for every record, by Options.Reopen, and then Prepare. It returns
// their summary, and leaves damage for the pass over the samples to report.
func (a *Attributor) ReadEvents(ctx context.Context) (*capture.Summary, error) {
	src, err := a.options.Reopen()
	if err != nil {
		return nil, err
	}
	defer src.Close()
	var malformed error // which no other pass would find
	whole, err := capture.Copy(ctx, capture.Visitor(func(record capture.Record) error {
		switch r := record.(type) {
		case *capture.Trace:
			return a.Collect(r)
		case *capture.Results:
			malformed = a.Restore(r)
		}
		return malformed
	}), src, nil)
	if malformed != nil || err != nil && !errors.Is(err, capture.ErrDamaged) {
		return nil, err
	}
	return whole, a.Prepare(ctx, whole)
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
	a.explainRestored(whole)
	return a.prepare(ctx)
}

func (a *Attributor) prepare(ctx context.Context) error {
	for _, list := range []*names{&a.kernelNames, &a.rangeNames, &a.markNames} {
		a.addNotes(list.settle(a.accounts)...)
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
	if err := a.prepareSharing(); err != nil {
		return err
	}
	a.adopt()
	if a.options.Fold {
		a.prepareFolds()
	}
	return a.align(ctx)
}

func (a *Attributor) notef(format string, args ...any) {
	a.addNotes(fmt.Sprintf(format, args...))
}

func (a *Attributor) addNotes(notes ...string) {
	for _, note := range notes {
		if !slices.Contains(a.notes, note) {
			a.notes = append(a.notes, note)
		}
	}
}

// Finish does what had to wait for the last batch.
func (a *Attributor) Finish() error {
	for i := range a.gpus {
		g := &a.gpus[i]
		if g.meter != nil {
			g.meter.finish()
		}
		for _, s := range g.streams {
			if s.fit != nil {
				a.correct(s)
			}
		}
	}
	return a.err()
}

// Forget drops what a GPU's samples were credited with, for when its counters turn out not to have counted.
func (a *Attributor) Forget(index int) {
	at := a.gpuAt[index]
	for _, s := range a.gpus[at].streams {
		s.ledger, s.corrections = nil, nil
	}
	for _, v := range a.variants.all {
		if v.gpu == at {
			v.fold = nil
		}
	}
}

func (a *Attributor) err() error {
	err := firstError(a.runs.Err(), a.sets.Err(), a.gaps.copies.Err())
	for i := range a.gpus {
		g := &a.gpus[i]
		err = firstError(err, g.pieces.Err(), g.segments.Err())
		if g.meter != nil {
			err = firstError(err, g.meter.pieces.Err())
		}
	}
	for i := range a.streams {
		err = firstError(err, a.streams[i].sampled.Err())
	}
	return err
}

// Close frees the temporary files.
func (a *Attributor) Close() {
	a.sweep.close()
	a.runs.Close()
	a.sets.Close()
	a.gaps.copies.Close()
	for i := range a.gpus {
		g := &a.gpus[i]
		g.pieces.Close()
		g.segments.Close()
		if g.meter != nil {
			g.meter.pieces.Close()
		}
	}
	for i := range a.streams {
		a.streams[i].sampled.Close()
	}
}
