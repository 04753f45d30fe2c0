package kernels

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
)

// Reduce lends to yield the Results of a whole recording, which it reads by Options.Reopen. They are
// those that a report gives. Of the other options only Imported counts.
func Reduce(ctx context.Context, h *capture.Header, o Options, yield func(*capture.Results) error) error {
	a := New(h, Options{Imported: o.Imported, Reopen: o.Reopen, Gaps: true})
	defer a.Close()
	whole, err := a.ReadEvents(ctx)
	if err != nil || len(a.accounts) == 0 && a.dropped+a.unrecorded == 0 {
		return err
	}
	ran := func(s *capture.Samples) bool { return a.streams[s.Stream].gpu.covered != nil }
	if err := errors.Join(a.readSamples(ctx, ran, a.Add), a.Finish()); err != nil {
		return err
	}
	records, err := a.records(whole.FirstNs, whole.LastNs)
	for i := 0; err == nil && i < len(records); i++ {
		err = yield(records[i])
	}
	return err
}

// records returns what a finished Attributor has found in a stretch of time.
func (a *Attributor) records(fromNs, toNs int64) (records []*capture.Results, _ error) {
	head, s := a.store()
	for _, piece := range s.split() {
		data, err := piece.encode()
		if err != nil {
			return nil, err
		}
		head.FromNs, head.ToNs, head.Data = fromNs, toNs, data
		records, head = append(records, head), &capture.Results{}
	}
	return records, nil
}

// store returns what a finished Attributor has found, in memory that they share.
func (a *Attributor) store() (*capture.Results, *stored) {
	head := &capture.Results{Kernels: a.unrecorded, Dropped: a.dropped}
	s := &stored{Notes: a.notes, Unrecorded: a.unrecorded, Estimated: a.estimated}
	for i := range a.gpus {
		for _, w := range a.gpus[i].witnesses {
			head.Witnesses = append(head.Witnesses, w.Witness)
		}
	}
	for id, v := range a.variants.all {
		p := a.storePart(kernelKind, a.accounts[a.accounts[v.account].into].name, &v.counts, a.variantLabel(int32(id)))
		r := v.resources
		p.GPU, p.Grid, p.Workgroup, p.Operator = a.gpus[v.gpu].Index, v.grid, v.workgroup, v.operator
		p.Resources = [...]uint32{r.VGPRs, r.AGPRs, r.SGPRs, r.LDSBytes, r.ScratchBytes}
		s.Parts = append(s.Parts, p)
		head.Kernels += v.calls
	}
	for _, list := range []*names{&a.rangeNames, &a.markNames} {
		for _, id := range slices.Sorted(maps.Values(list.ids)) {
			if c := &a.accounts[id]; c.calls+c.kernels > 0 {
				s.Parts = append(s.Parts, a.storePart(list.kind, c.name, &c.counts, id))
				head.Markers += c.calls
			}
		}
	}
	for _, g := range a.joinedGaps() {
		s.Gaps = append(s.Gaps, storedGap{
			g.After, g.Before, g.durations.stored(g.Count, g.DurationNs), g.Late, g.causeNs,
		})
	}
	return head, s
}

func (a *Attributor) storePart(kind, name string, c *counts, label int32) storedPart {
	p := storedPart{
		Kind: kind, Name: name, Durations: c.durations.stored(c.calls, c.durationNs),
		BusyNs: c.busyNs, Kernels: c.kernels, Overlapped: c.overlapped, Short: c.short,
		Credits: c.credits,
	}
	for i := 0; c.credits == nil && i < len(a.streams); i++ {
		if t := a.streams[i].tally(label); t.sums != nil {
			p.Credits = append(p.Credits, t.credit(i))
		}
	}
	return p
}

func (t *tally) credit(stream int) credit {
	c, ns := credit{Stream: stream, Sums: t.sums}, t.sums[sumNs]
	if t.correction == nil || ns == 0 {
		return c
	}
	c.FittedNs = t.fitted * ns
	if t.inseparable != nil {
		c.Inseparable, c.InseparableNs = t.inseparable, ns
	}
	absurd := func(swing float64) bool { return !(math.Abs(swing*ns) < math.MaxFloat32/1e9) }
	if t.swings != nil && !slices.ContainsFunc(t.swings, absurd) {
		c.SwingsNs = ns
		for _, swing := range t.swings {
			c.Swings = append(c.Swings, float32(swing*ns))
		}
	}
	return c
}

// witness is one kernel of a process, from about the middle of those that it has run.
type witness struct {
	capture.Witness
	kernels int64
}

func (g *gpu) witness(pid int, ns int64) {
	const most = 16
	at := slices.IndexFunc(g.witnesses, func(w witness) bool { return w.PID == pid })
	if at < 0 && len(g.witnesses) == most {
		return
	}
	if at < 0 {
		at = len(g.witnesses)
		g.witnesses = append(g.witnesses, witness{Witness: capture.Witness{GPU: g.Index, PID: pid}})
	}
	w := &g.witnesses[at]
	w.kernels++
	if w.kernels&(w.kernels-1) == 0 {
		w.Ns = ns
	}
}
