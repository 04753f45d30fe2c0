package events

import (
	"math"
	"slices"
	"sort"

	"github.com/rocspm/rocspm/internal/capture"
)

const (
	// maxPauses is how many of a GPU's pauses are remembered. The latest are.
	maxPauses = 1 << 18
	// A change of stream that takes less than turnNs is one of multiplexing, during which kernels are still traced.
	turnNs = 20e6
	// A gap is taken for a part of a pause if they overlap by leastPauseNs. The kernels that were queued before a
	// pause run on into it, with shorter gaps.
	leastPauseNs = 1e6
)

// Pauses has the times in which each GPU was not sampled. The recorder traces no kernels then, so a gap between two
// kernels that reaches into one does not show that the GPU waited. The zero value has none.
type Pauses struct {
	// byGPU is keyed by Device.Index. The last pause of a GPU lasts for ever, until sampling is resumed.
	byGPU map[int][]pause
	// omitted has the times whose kernels were left out, on all GPUs.
	omitted []pause
}

type pause struct {
	capture.Bounds
	// stream is the one that was stopped.
	stream int
}

// Add takes the spans of a recording in order.
func (p *Pauses) Add(h *capture.Header, s *capture.Span) {
	if p.byGPU == nil {
		p.byGPU = map[int][]pause{}
	}
	gpu := h.Streams[s.Stream].GPU
	all := p.byGPU[gpu]
	last := len(all) - 1
	switch open := last >= 0 && all[last].ToNs == math.MaxInt64; {
	case !s.Begin && !open:
		all = all[max(len(all)-maxPauses, 0):]
		all = append(all, pause{capture.Bounds{FromNs: s.Ns, ToNs: math.MaxInt64}, s.Stream})
	case !s.Begin || !open:
	case s.Stream != all[last].stream && s.Ns-all[last].FromNs < turnNs:
		all = all[:last]
	default:
		all[last].ToNs = s.Ns
	}
	p.byGPU[gpu] = all
}

// Omit adds a time whose kernels are left out, unless that is zero.
func (p *Pauses) Omit(b capture.Bounds) {
	if b == (capture.Bounds{}) {
		return
	}
	from := firstAfter(p.omitted, b.FromNs-1)
	to := from
	for ; to < len(p.omitted) && p.omitted[to].FromNs <= b.ToNs; to++ {
		b.Include(p.omitted[to].FromNs, p.omitted[to].ToNs)
	}
	p.omitted = slices.Replace(p.omitted, from, to, pause{Bounds: b})
	p.omitted = p.omitted[max(len(p.omitted)-maxPauses, 0):]
}

// Omits reports whether an event lies wholly in a time that is left out.
func (p *Pauses) Omits(beginNs, endNs int64) bool {
	at := firstAfter(p.omitted, beginNs)
	return at < len(p.omitted) && p.omitted[at].FromNs <= beginNs && endNs <= p.omitted[at].ToNs
}

// Latest returns a copy of each GPU's last few, for another goroutine.
func (p *Pauses) Latest() Pauses {
	const few = 1024
	latest := Pauses{map[int][]pause{}, slices.Clone(p.omitted[max(len(p.omitted)-few, 0):])}
	for gpu, all := range p.byGPU {
		latest.byGPU[gpu] = slices.Clone(all[max(len(all)-few, 0):])
	}
	return latest
}

// Paused reports whether kernels may have run unseen between two times, on the GPU at a position in the header.
// Another tool's trace goes on through the pauses of a recording.
func (t *Table) Paused(device int, fromNs, toNs int64) bool {
	if toNs-fromNs < leastPauseNs || t.Options.Imported.Kernels {
		return false
	}
	p := &t.Options.Pauses
	sampling := p.byGPU[t.Header.Devices[device].Index]
	return max(timeIn(sampling, fromNs, toNs), timeIn(p.omitted, fromNs, toNs)) >= leastPauseNs
}

// timeIn returns how much of some pauses lies between two times.
func timeIn(all []pause, fromNs, toNs int64) (ns int64) {
	for _, p := range all[firstAfter(all, fromNs):] {
		if p.FromNs >= toNs {
			break
		}
		ns += min(p.ToNs, toNs) - max(p.FromNs, fromNs)
	}
	return ns
}

// firstAfter returns the position of the first pause that ends after a time.
func firstAfter(all []pause, ns int64) int {
	return sort.Search(len(all), func(i int) bool { return all[i].ToNs > ns })
}
