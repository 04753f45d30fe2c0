package kernels

import (
	"context"
	"math"
	"slices"
	"sort"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
)

// Kernels and samples are timed by different paths, and a microsecond between them spoils the rates of
// short kernels. So a few samples are fitted at many offsets, and the one that explains them best is kept.
const (
	trialRows, leastTrialRows = 4096, 256
	trialColumns              = 256
	// The search reaches about twice firstStepNs to either side. For imported kernels it begins
	// at the best of a scan over importedReachNs.
	firstStepNs, lastStepNs = 2048, 32
	importedReachNs         = 40 * 1024
	// leastGain is the share of the residual that an offset must remove, for each counter on average.
	leastGain = 0.01
	// notedOffsetNs is the least that the user is told of.
	notedOffsetNs = 1000
)

// trial is some samples of one XCC, from where its GPU's most frequent short kernel begins.
type trial struct {
	fromNs  int64
	stream  *stream
	batches []*totals
	rows    int
}

// align finds each GPU's offsetNs, if the samples can be read for that.
func (a *Attributor) align(ctx context.Context) error {
	trials := a.trials()
	if len(trials) == 0 || a.options.Reopen == nil || a.restored.any {
		return nil
	}
	if err := a.gather(ctx, trials); err != nil {
		return err
	}
	a.search(trials)
	return a.err()
}

// trials returns an empty one for each GPU that can be aligned.
func (a *Attributor) trials() map[*gpu]*trial {
	trials := map[*gpu]*trial{}
	for i := range a.gpus {
		if c := a.gpus[i].commonestShort(); c != nil {
			trials[&a.gpus[i]] = &trial{fromNs: c.firstNs}
		}
	}
	return trials
}

func (a *Attributor) search(trials map[*gpu]*trial) {
	for i := range a.gpus {
		g := &a.gpus[i]
		t := trials[g]
		if t == nil || t.rows < leastTrialRows {
			continue
		}
		g.offsetNs = t.search(a.chooseColumns(int32(i), trialColumns), a.options.Imported.Kernels)
		if size := max(g.offsetNs, -g.offsetNs); size >= notedOffsetNs {
			way := "later"
			if g.offsetNs > 0 {
				way = "earlier"
			}
			a.notef("The kernels' times on GPU %d fit the samples best %s %s, and were credited so.",
				g.Index, text.Duration(size), way)
		}
	}
}

// commonestShort returns nil if no short kernel is frequent enough to align the clocks by.
func (g *gpu) commonestShort() (best *column) {
	for i := range g.columns.list {
		c := &g.columns.list[i]
		short := float64(c.durationNs) < shortRows*g.intervalNs*float64(c.calls)
		if short && c.calls >= leastCalls && (best == nil || c.calls > best.calls) {
			best = c
		}
	}
	return best
}

func (a *Attributor) gather(ctx context.Context, trials map[*gpu]*trial) error {
	wanted := func(samples *capture.Samples) bool {
		s := &a.streams[samples.Stream]
		_, end := a.timesOf(samples)
		return trials[s.gpu].wants(s, samples.XCC, end)
	}
	full := 0
	return a.readSamples(ctx, wanted, func(b *capture.Batch) error {
		s := &a.streams[b.Stream]
		t := trials[s.gpu]
		batch := &totals{}
		if t.rows == trialRows || smoothed(b) || !batch.load(b, s.layout(), 0) {
			return nil
		}
		t.take(s, batch)
		if t.rows == trialRows {
			full++
		}
		if full == len(trials) {
			return errEnough
		}
		return nil
	})
}

// wants reports whether a trial, which may be nil, can use samples that end at a time.
func (t *trial) wants(s *stream, xcc int, endNs int64) bool {
	return t != nil && t.rows < trialRows && (t.stream == nil || t.stream == s) && xcc == 0 && endNs > t.fromNs
}

// take keeps the rows of a batch that it has use for.
func (t *trial) take(s *stream, batch *totals) {
	ends := batch.edges[1:]
	from := sort.Search(len(ends), func(row int) bool { return ends[row] > t.fromNs })
	if to := min(len(ends), from+trialRows-t.rows); from < to {
		batch.edges, batch.sums = batch.edges[from:to+1], batch.sums[from*batch.width:]
		t.stream, t.batches = s, append(t.batches, batch)
		t.rows += to - from
	}
}

func (t *trial) search(c columns, imported bool) (best int64) {
	var near spill.List[segment]
	defer near.Close()
	from, to := t.batches[0].begin()-2*importedReachNs, t.batches[len(t.batches)-1].end()+2*importedReachNs
	all := t.stream.gpu.segments.Read()
	for s := all.Peek(); s != nil && s.begin < to; s = all.Peek() {
		if s.end > from {
			near.Append(*s)
		}
		all.Skip()
	}
	unshifted := t.misfit(&c, &near, 0)
	least := unshifted
	try := func(offset int64) {
		if misfit := t.misfit(&c, &near, offset); misfit < least {
			best, least = offset, misfit
		}
	}
	for offset := int64(-importedReachNs); imported && offset <= importedReachNs; offset += 2 * firstStepNs {
		try(offset)
	}
	for step := int64(firstStepNs); step >= lastStepNs; step /= 2 {
		centre := best
		try(centre - step)
		try(centre + step)
	}
	if unshifted-least < leastGain {
		return 0
	}
	return best
}

// misfit returns the mean, over the counters, of the logarithm of the variance that a fit leaves.
func (t *trial) misfit(c *columns, segments *spill.List[segment], offsetNs int64) float64 {
	width := t.batches[0].width
	f, at := newFit(c, width), place{reader: segments.Read()}
	f.squares = make([]float64, width)
	for _, batch := range t.batches {
		shifted := *batch
		shifted.edges = slices.Clone(batch.edges)
		for i := range shifted.edges {
			shifted.edges[i] += offsetNs
		}
		f.add(&shifted, &at)
	}
	s := f.solve()
	var sum, counters float64
	for i := sumCounters; i < width; i++ {
		left := f.squares[i]
		if left == 0 {
			continue
		}
		for at := i; at < len(s.rates); at += width {
			left -= s.rates[at] * s.sums[at]
		}
		// The floor keeps a counter that is all but constant from deciding.
		sum += math.Log(max(left/f.squares[i], 0) + 1e-5)
		counters++
	}
	return sum / max(counters, 1)
}
