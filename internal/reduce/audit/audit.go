// Package audit checks a trace against the counters. It finds untraced work: time in which a GPU held waves,
// although the trace has no kernel or copy there. Tracers drop the kernels of graphs, and never see those of
// other processes, so such time would otherwise pass for a gap in which the GPU waited.
//
// New lists the holes of each GPU, which are the times that no traced event covers. Each XCC's samples then
// pass over that list. A sample that lies wholly inside a hole, and counted waves, proves untraced work. A hole
// too short to hold a sample proves nothing, so it is judged only when such proof was found just before, and
// then by whether the command processor stayed busy. Finish takes, for each hole, the most that any XCC saw,
// and discards all of it if it is too little, or could come from an offset between the clocks.
//
// Ends makes the opposite check, for calls that the trace prolongs into time in which the GPU held no waves.
//
// All the lists are in temporary files, so memory does not grow with the recording.
package audit

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/events"
)

const (
	// dispatchGapNs is the longest hole that is taken for the time between two kernels, without a look.
	dispatchGapNs = 2500
	// Untraced work counts once it has taken leastNs, and leastShare of the time that the GPU was at work.
	leastNs, leastShare = 50_000, 0.01
	// outsideShare is the share of that time from which work before or after the whole trace is mentioned.
	outsideShare = 0.05
	// never stands for the beginning and, negated, the end of time. No event's time reaches it.
	never = math.MinInt64 / 2
)

// Audit is the check of one events.Table. Its steps are New, Add for every batch of samples, and Finish. Then
// Untraced answers for any stretch of time. It must be closed.
type Audit struct {
	header *capture.Header
	// gpus is in the order of the header.
	gpus []*gpu
}

// hole is a time in which the trace has nothing on a GPU.
type hole struct{ beginNs, endNs int64 }

// outside reports whether the hole is before the first event or after the last.
func (h hole) outside() bool { return h.beginNs == never || h.endNs == -never }

// work is the untraced work in one hole.
type work struct {
	hole
	ns int64
}

type gpu struct {
	holes spill.List[hole]
	// coveredNs is the latest end of the events so far.
	coveredNs int64
	xccs      []xcc
	// found is the result. It has only holes between events, in order.
	found spill.List[work]
}

// New prepares to check a table.
func New(ctx context.Context, t *events.Table) (*Audit, error) {
	a := &Audit{header: t.Header}
	for _, d := range t.Header.Devices {
		g := &gpu{coveredNs: never, xccs: make([]xcc, d.XCCs)}
		g.holes.Shared, a.gpus = true, append(a.gpus, g)
	}
	// The runtime carries out many copies with kernels of its own, so a copy explains waves too.
	copies := t.Copies.Sorted()
	next := copies.Next()
	coverCopies := func(untilNs int64) {
		for ; next != nil && next.Key <= untilNs; next = copies.Next() {
			a.gpus[next.Value.Device].cover(next.Key, next.Value.EndNs)
		}
	}
	err := t.Dispatches(ctx, func(d *events.Dispatch) error {
		if d.Device != events.NoDevice {
			coverCopies(d.BeginNs)
			a.gpus[d.Device].cover(d.BeginNs, d.EndNs)
		}
		return nil
	})
	if err != nil {
		a.Close()
		return nil, err
	}
	coverCopies(math.MaxInt64)
	for _, g := range a.gpus {
		if g.coveredNs != never {
			g.holes.Append(hole{g.coveredNs, -never})
		}
	}
	return a, nil
}

// cover takes the events of a GPU in order of their beginnings.
func (g *gpu) cover(beginNs, endNs int64) {
	if beginNs-g.coveredNs > dispatchGapNs {
		g.holes.Append(hole{g.coveredNs, beginNs})
	}
	g.coveredNs = max(g.coveredNs, endNs)
}

// Finish settles what was untraced, and returns what the user must be told of it. It may be called once.
func (a *Audit) Finish() (findings []capture.Note, err error) {
	for at, g := range a.gpus {
		findings = append(findings, g.finish(a.header.Devices[at].Index)...)
		err = cmp.Or(err, g.holes.Err(), g.found.Err())
		for i := range g.xccs {
			err = cmp.Or(err, g.xccs[i].found.Err())
		}
	}
	return findings, err
}

func (g *gpu) finish(index int) (findings []capture.Note) {
	var tracedNs, excessNs int64
	for i := range g.xccs {
		x := &g.xccs[i]
		x.settle()
		tracedNs, excessNs = max(tracedNs, x.tracedNs), max(excessNs, x.busyNs-x.tracedNs)
	}
	insideNs, outsideNs := g.merge()
	// An offset between the clocks moves work into the holes, but adds none to the time that the GPU was busy.
	if excessNs < (insideNs+outsideNs)/2 {
		insideNs, outsideNs = 0, 0
	}
	if share := float64(insideNs) / float64(max(tracedNs+insideNs, 1)); insideNs >= leastNs && share >= leastShare {
		findings = append(findings, capture.Note{
			GPU: index, Code: capture.NoteUntracedWork, Warning: true, Text: fmt.Sprintf(
				"Untraced work: the counters show waves for %s between the traced kernels, which is %s of the "+
					"GPU's work in that time. It is no gap, and no kernel's row has it. Either another process used "+
					"the GPU, or the tracer dropped kernels, as ROCm 7.2 and 7.14 do in graphs. "+
					"Record with the GPU to yourself, or trace with graphs off.",
				text.Duration(insideNs), text.WholePercent(share)),
		})
	} else {
		g.found.Close()
		g.found = spill.List[work]{}
	}
	share := float64(outsideNs) / float64(max(tracedNs+insideNs+outsideNs, 1))
	if outsideNs >= leastNs && share >= outsideShare {
		findings = append(findings, capture.Note{GPU: index, Code: capture.NoteOutsideTrace, Text: fmt.Sprintf(
			"Untraced work of %s, %s of the GPU's work, came before the first traced kernel or after the last. "+
				"It is in the GPU's figures, and in no kernel's.", text.Duration(outsideNs), text.WholePercent(share))})
	}
	return findings
}

// merge fills found with the most that any XCC saw in each hole, since a small kernel runs on only some of them.
// It returns the total of that, and the total before the first event and after the last.
func (g *gpu) merge() (insideNs, outsideNs int64) {
	var readers []*spill.Reader[work]
	for i := range g.xccs {
		readers = append(readers, g.xccs[i].found.Read())
	}
	for {
		first := work{hole: hole{beginNs: math.MaxInt64}}
		for _, r := range readers {
			if w := r.Peek(); w != nil && (w.beginNs < first.beginNs || w.hole == first.hole && w.ns > first.ns) {
				first = *w
			}
		}
		for _, r := range readers {
			if w := r.Peek(); w != nil && w.hole == first.hole {
				r.Skip()
			}
		}
		switch {
		case first.ns == 0:
			return insideNs, outsideNs
		case first.outside():
			outsideNs += first.ns
		default:
			insideNs += first.ns
			g.found.Append(first)
		}
	}
}

// Found reports whether any GPU had untraced work between its events. It is for after Finish.
func (a *Audit) Found() bool {
	for _, g := range a.gpus {
		if g.found.Read().Peek() != nil {
			return true
		}
	}
	return false
}

// Untraced returns a new Cursor for the GPU at a position in the header. It is for after Finish.
func (a *Audit) Untraced(device int) Cursor { return Cursor{a.gpus[device].found.Read()} }

// UntracedOn is Untraced(...).Between, for the GPU with a Device.Index.
func (a *Audit) UntracedOn(gpu int) func(fromNs, toNs int64) int64 {
	return a.Untraced(slices.IndexFunc(a.header.Devices, func(d capture.Device) bool { return d.Index == gpu })).Between
}

// Cursor reads the untraced work of one GPU from its beginning to its end. The zero Cursor finds none.
type Cursor struct{ found *spill.Reader[work] }

// Between returns the nanoseconds of untraced work between two times, which are on the clock of the kernels.
// Each stretch that is asked about must begin no earlier than the one before it ended. If a stretch has only part
// of the time between two events, it gets that part of their untraced work.
func (c Cursor) Between(fromNs, toNs int64) (ns int64) {
	for c.found != nil {
		w := c.found.Peek()
		if w == nil || w.beginNs >= toNs {
			break
		}
		overlap := max(0, min(toNs, w.endNs)-max(fromNs, w.beginNs))
		ns += int64(math.Round(float64(w.ns) * float64(overlap) / float64(w.endNs-w.beginNs)))
		if w.endNs > toNs {
			break
		}
		c.found.Skip()
	}
	return ns
}

// Close frees the temporary files. It does nothing to a nil Audit.
func (a *Audit) Close() {
	if a == nil {
		return
	}
	for _, g := range a.gpus {
		g.holes.Close()
		g.found.Close()
		for i := range g.xccs {
			g.xccs[i].found.Close()
		}
	}
}
