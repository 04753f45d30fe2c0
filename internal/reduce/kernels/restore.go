package kernels

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
)

// maxRestoredNotes bounds those of a recording that went on for days.
const maxRestoredNotes = 20

// restored is the time that the Results of a reduced capture were of.
type restored struct {
	taken    capture.Bounds // of those in the window; empty if there were none
	any, all bool           // there were some; the window held them all
}

// Restore is Collect for a reduced capture. Results count only if all their time lies in the window.
func (a *Attributor) Restore(r *capture.Results) error {
	seen := &a.restored
	if !seen.any {
		*seen = restored{capture.Bounds{FromNs: math.MaxInt64, ToNs: math.MinInt64}, true, true}
	}
	if window := a.options.Window.Bounds(a.header); r.FromNs < window.FromNs || r.ToNs > window.ToNs {
		seen.all = false
		return nil
	}
	s, err := decodeStored(a.header, r.Data)
	if err != nil {
		return err
	}
	seen.taken.FromNs, seen.taken.ToNs = min(seen.taken.FromNs, r.FromNs), max(seen.taken.ToNs, r.ToNs)
	a.restore(r, s)
	return nil
}

func (a *Attributor) restore(head *capture.Results, s *stored) {
	a.dropped += head.Dropped
	a.unrecorded += s.Unrecorded
	a.estimated = a.estimated || s.Estimated
	for _, w := range head.Witnesses {
		if at, recorded := a.gpuAt[w.GPU]; recorded {
			a.gpus[at].witness(w.PID, w.Ns)
		}
	}
	if len(a.notes) < maxRestoredNotes {
		a.addNotes(s.Notes...)
	}
	for i := range s.Parts {
		if c := a.countsOf(&s.Parts[i]); c != nil {
			c.restore(&s.Parts[i])
		}
	}
	for i := range s.Gaps {
		a.restoreGap(&s.Gaps[i])
	}
}

// countsOf returns nil for a kind of part that a later release has added.
func (a *Attributor) countsOf(p *storedPart) *counts {
	list := &a.markNames
	switch p.Kind {
	case kernelKind:
		return a.variantOf(p)
	case rangeKind:
		list = &a.rangeNames
	case markKind:
	default:
		return nil
	}
	id := list.find(&a.accounts, p.Name, false)
	return &a.accounts[id].counts
}

func (a *Attributor) variantOf(p *storedPart) *counts {
	name, gpu, r := a.namedAccount(p.Name), a.gpuAt[p.GPU], p.Resources
	resources := capture.Resources{VGPRs: r[0], AGPRs: r[1], SGPRs: r[2], LDSBytes: r[3], ScratchBytes: r[4]}
	id := a.variants.find(variantKey{
		account: name, gpu: gpu, hidden: !a.accounts[name].wanted,
		shape: shape{p.Grid, p.Workgroup, resources}, operator: p.Operator,
	})
	a.gpus[gpu].kernelNs += p.Durations.SumNs
	return &a.variants.all[id].counts
}

func (c *counts) restore(p *storedPart) {
	p.Durations.addTo(&c.calls, &c.durationNs, &c.durations)
	c.busyNs += p.BusyNs
	c.kernels += p.Kernels
	c.overlapped += p.Overlapped
	c.short += p.Short
	for i := range p.Credits {
		next := &p.Credits[i]
		if at := slices.IndexFunc(c.credits, func(old credit) bool { return old.Stream == next.Stream }); at >= 0 {
			c.credits[at].add(next)
		} else {
			c.credits = append(c.credits, *next)
		}
	}
}

func (a *Attributor) restoreGap(s *storedGap) {
	if !a.options.Gaps || !a.options.matches(s.After) && !a.options.matches(s.Before) {
		return
	}
	gap := a.gapBetween(a.namedAccount(s.After), a.namedAccount(s.Before))
	s.Durations.addTo(&gap.Count, &gap.DurationNs, &gap.durations)
	gap.Late += s.Late
	for cause, ns := range s.CauseNs {
		gap.causeNs[cause] += ns
	}
}

// adopt puts the credits that were restored where those of samples would be.
func (a *Attributor) adopt() {
	for id := range a.accounts {
		if c := &a.accounts[id]; c.into != int32(id) && c.calls+c.kernels > 0 { // its name has been folded
			a.accounts[c.into].restore(new(a.storePart("", "", &c.counts, int32(id))))
			c.counts = counts{}
		}
	}
	for id := range a.accounts {
		a.adoptCredits(int32(id), a.accounts[id].credits)
	}
	for id, v := range a.variants.all {
		a.adoptCredits(a.variantLabel(int32(id)), v.credits)
	}
}

func (a *Attributor) adoptCredits(label int32, credits []credit) {
	for _, c := range credits {
		s, ns := &a.streams[c.Stream], c.Sums[sumNs]
		if ns <= 0 {
			continue
		}
		a.openLedger(s)
		mended := &correction{fitted: c.FittedNs / ns}
		for i := 0; c.SwingsNs > ns/2 && i < len(c.Swings); i++ {
			mended.swings = append(mended.swings, float64(c.Swings[i])/c.SwingsNs)
		}
		if c.InseparableNs > ns/2 {
			mended.inseparable = c.Inseparable
		}
		s.ledger[label], s.corrections[label] = c.Sums, mended
	}
}

// explainRestored says which time the kernels of a reduced capture are of, unless that is all of it.
func (a *Attributor) explainRestored(whole *capture.Summary) {
	const kept = "A reduced capture keeps kernels and ranges for whole stretches of time"
	seen, start := &a.restored, a.header.StartNs
	switch {
	case !seen.any || seen.all && !whole.Cut():
	case seen.taken.FromNs > seen.taken.ToNs:
		a.notef("%s, and none lies between --from and --to. Leave those out to see them.", kept)
	default:
		a.notef("%s. These are of %s to %s.", kept,
			text.Duration(max(seen.taken.FromNs-start, 0)), text.Duration(seen.taken.ToNs-start))
	}
}

// EachKernel visits the time that the kernels took, on each GPU and whatever the filters say.
// A name may come several times.
func (a *Attributor) EachKernel(visit func(gpu int, name string, calls, ns int64)) {
	for _, v := range a.variants.all {
		if v.calls > 0 {
			visit(a.gpus[v.gpu].Index, a.accounts[v.account].name, v.calls, v.durationNs)
		}
	}
}
