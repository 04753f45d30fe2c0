package audit

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

const (
	// A call is suspect if it takes leastLateNs more than its kernel usually does, and lateRatio times as long.
	leastLateNs, lateRatio = 200_000, 10
	// leastOthers is how many other calls it takes to know what is usual.
	leastOthers = 3
	// keptCalls is how many of each kernel's longest calls are considered, and maxSuspects how many in all.
	keptCalls, maxSuspects = 4, 64
	// A suspect's end is late if leastSampled of its extra time was sampled, and mostWork of that had waves.
	leastSampled, mostWork = 0.5, 0.05
)

// Call is one dispatch of a table, with the end that it is to have.
type Call struct {
	ID             events.ID
	BeginNs, EndNs int64
}

// suspect is a call that took far longer than its kernel's others.
type suspect struct {
	Call
	device  int
	usualNs int64
	// sampledNs and workNs have, for each XCC, the sampled part of its extra time and the part with waves.
	sampledNs, workNs []float64
	// began says that there were waves during its usual time. Without them, the clocks may simply disagree.
	began bool
}

func (s *suspect) extraNs() int64 { return s.EndNs - s.BeginNs - s.usualNs }

// Ends finds the ends that were stamped late while the GPU had nothing else to run. The trace alone cannot tell
// such a call from a slow one, but the counters show that it held no waves. Its steps are NewEnds, Add for the
// batches that it Wants, and Finish.
type Ends struct {
	table    *events.Table
	suspects []suspect
}

// kernelCalls is what NewEnds keeps of the calls that have one ID.
type kernelCalls struct {
	count, sumNs int64
	device       int
	// longest has the longest calls that are long enough to be suspect, the longest first.
	longest []Call
}

// NewEnds picks the suspects among the calls of a table. It returns nil if there are none.
func NewEnds(ctx context.Context, t *events.Table) (*Ends, error) {
	kernels := make([]kernelCalls, len(t.Keys))
	err := t.Dispatches(ctx, func(d *events.Dispatch) error {
		if d.Device == events.NoDevice {
			return nil
		}
		k, ns := &kernels[d.ID], d.EndNs-d.BeginNs
		k.count, k.sumNs, k.device = k.count+1, k.sumNs+ns, d.Device
		if ns > leastLateNs && !d.Overlapped {
			at, _ := slices.BinarySearchFunc(k.longest, ns, func(c Call, ns int64) int {
				return cmp.Compare(ns, c.EndNs-c.BeginNs)
			})
			k.longest = slices.Insert(k.longest, at, Call{d.ID, d.BeginNs, d.EndNs})
			k.longest = k.longest[:min(len(k.longest), keptCalls)]
		}
		return nil
	})
	e := &Ends{table: t}
	for _, k := range kernels {
		for _, c := range k.longest {
			k.count, k.sumNs = k.count-1, k.sumNs-(c.EndNs-c.BeginNs)
		}
		for _, c := range k.longest {
			s := suspect{Call: c, device: k.device, usualNs: k.sumNs / max(k.count, 1)}
			if k.count >= leastOthers && s.extraNs() > leastLateNs && s.extraNs()/lateRatio > s.usualNs {
				xccs := t.Header.Devices[k.device].XCCs
				s.sampledNs, s.workNs = make([]float64, xccs), make([]float64, xccs)
				e.suspects = append(e.suspects, s)
			}
		}
	}
	if err != nil || len(e.suspects) == 0 {
		return nil, err
	}
	slices.SortStableFunc(e.suspects, func(a, b suspect) int { return cmp.Compare(b.extraNs(), a.extraNs()) })
	e.suspects = e.suspects[:min(len(e.suspects), maxSuspects)]
	return e, nil
}

// Wants reports whether the samples of the GPU at a position in the header, between two times, are needed.
func (e *Ends) Wants(device int, fromNs, toNs int64) bool {
	return slices.ContainsFunc(e.suspects, func(s suspect) bool {
		return s.device == device && fromNs < s.EndNs && toNs > s.BeginNs
	})
}

// Add takes a batch of one XCC of the GPU at a position in the header.
func (e *Ends) Add(device, xcc int, layout *metrics.StreamLayout, samples *prefix.Sums) {
	var signals Signals
	signals.Load(layout, samples)
	for i := 0; signals.usable && i < len(e.suspects); i++ {
		s := &e.suspects[i]
		fromNs := s.BeginNs + 2*s.usualNs + marginNs
		for row := samples.Seek(0, s.BeginNs); s.device == device && row < samples.Rows(); row++ {
			if samples.Edges[row+1] > s.EndNs-marginNs {
				break
			}
			if samples.Edges[row] < fromNs {
				s.began = s.began || samples.Edges[row+1] > s.BeginNs && signals.workShare(row) > 0
			} else {
				s.sampledNs[xcc] += signals.ns(row, row+1)
				s.workNs[xcc] += signals.ns(row, row+1) * math.Ceil(signals.workShare(row))
			}
		}
	}
}

// Finish returns the calls whose ends are late, each with its kernel's usual time, and what to tell the user.
func (e *Ends) Finish() (late []Call, findings []capture.Note) {
	var worst *suspect
	var removedNs int64
	for i := range e.suspects {
		s := &e.suspects[i]
		sampledNs := slices.Max(s.sampledNs)
		if s.began && sampledNs >= leastSampled*float64(s.extraNs()) && slices.Max(s.workNs) <= mostWork*sampledNs {
			late = append(late, Call{s.ID, s.BeginNs, s.BeginNs + s.usualNs})
			worst, removedNs = cmp.Or(worst, s), removedNs+s.extraNs()
		}
	}
	if late == nil {
		return nil, nil
	}
	return late, []capture.Note{{GPU: -1, Code: capture.NoteLateEnd, Warning: true, Text: fmt.Sprintf(
		"The trace stamps the end of %s late: long after the counters show that the GPU held no more waves. "+
			"The worst is a call of %.60q, which it shows as %s and is counted as the usual %s. "+
			"In all, %s was taken off.", text.Plural(len(late), "kernel"), e.table.Keys[worst.ID].Name,
		text.Duration(worst.EndNs-worst.BeginNs), text.Duration(worst.usualNs), text.Duration(removedNs))}}
}
