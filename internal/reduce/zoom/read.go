package zoom

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// enoughCells is how many steps make a picture. A query that spans fewer cells is read from the samples.
const enoughCells = 400

// Read answers a query as finely as it asks, down to single samples. index is of the recording that
// the overview is being given, whole. Damaged samples count as not sampled.
func (v *Overview) Read(ctx context.Context, index *capture.Index, q Query) (*Frame, error) {
	length, bin := q.ToNs-q.FromNs, int64(v.options.Bin)
	singles := !v.header.Reduced() && q.Points > 1 && length <= bin*int64(q.Points)/2
	_, _, cell := v.Cells()
	if !singles && length/enoughCells >= cell {
		return v.Frame(q), nil
	}
	step := length
	if q.Points > 1 {
		step = bins.CeilDiv(bins.CeilDiv(length, int64(q.Points)), bin) * bin
		q.FromNs, q.ToNs = bins.FloorDiv(q.FromNs, step)*step, bins.CeilDiv(q.ToNs, step)*step
		q.Points = int((q.ToNs - q.FromNs) / step)
	}
	// A reduced capture has nothing finer than its bins.
	if q.Points <= 1 && v.header.Reduced() {
		q.FromNs, q.ToNs = bins.FloorDiv(q.FromNs, bin)*bin, bins.CeilDiv(q.ToNs, bin)*bin
		step = q.ToNs - q.FromNs
	}
	window := capture.Window{From: time.Duration(q.FromNs), To: time.Duration(q.ToNs)}
	near, err := newOverview(v.header, Options{Window: window, Bin: v.options.Bin}, q.GPU)
	if err != nil {
		return nil, err
	}
	near.start(max(step, int64(bins.MinEvery)), mostCells)
	start := capture.ClampNs(v.header.StartNs)
	bounds := capture.Bounds{FromNs: start + q.FromNs, ToNs: start + q.ToNs}
	if err := near.Fill(ctx, index.Samples(bounds), nil); err != nil {
		return nil, err
	}
	f := near.Frame(q)
	if singles {
		err = near.addSamples(ctx, f, index.Samples(bounds), bounds, q)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.fillSensed(f, q)
	return f, err
}

// sample is one row of an XCC.
type sample struct {
	begin, end int64
	// sums is a row of one XCC.
	sums []float64
}

// addSamples puts single samples in the place of the steps of XCCs. A whole GPU keeps its steps, since
// its XCCs sample out of phase.
func (v *Overview) addSamples(ctx context.Context, f *Frame, src capture.Source, b capture.Bounds, q Query) error {
	g := v.gpus[q.GPU]
	xccs := make([][]sample, g.xccs)
	unbinned := bins.NewUnbinned(v.header)
	decode := capture.Batches(v.header, func(batch *capture.Batch) error {
		from, to := b.Rows(batch)
		if to < batch.Rows && batch.StartNs < b.ToNs {
			// This takes in the sample that the end cuts.
			to++
		}
		if from < to {
			block := unbinned.Block(batch.Slice(&capture.Batch{}, from, to))
			xccs[batch.XCC] = g.appendSamples(xccs[batch.XCC], block, v.header.StartNs)
		}
		return nil
	})
	_, err := capture.Copy(ctx, capture.Visitor(func(record capture.Record) error {
		if s, ok := record.(*capture.Samples); !ok || !touches(v.header, s, q.GPU, b) {
			return nil
		}
		return capture.UnlessDamage(decode(record))
	}), src, nil)
	for xcc := range f.XCCs {
		f.XCCs[xcc] = g.samplesStrip(xccs[xcc], int64(v.options.Bin), q.Heat)
	}
	if q.XCC >= 0 {
		f.Main = g.samplesStrip(xccs[q.XCC], int64(v.options.Bin), q.Lines)
	}
	return err
}

func (g *gpuLayer) appendSamples(samples []sample, b *bins.Block, startNs int64) []sample {
	for row, end := range b.Time {
		s := sample{end - b.Duration[row] - startNs, end - startNs, make([]float64, g.oneXCC.layout.Width)}
		b.AddTo(s.sums, g.oneXCC.layout, row, row+1)
		samples = append(samples, s)
	}
	return samples
}

func (g *gpuLayer) samplesStrip(samples []sample, usualNs int64, names []string) Strip {
	// Two records can disagree by so many nanoseconds about the moment between them.
	const rounding = 2
	s := Strip{StepNs: usualNs, EdgesNs: []int64{0}}
	slices.SortStableFunc(samples, func(a, b sample) int { return cmp.Compare(a.end, b.end) })
	var rows [][]float64
	var durations []float64
	add := func(end int64, sums []float64) {
		durations = append(durations, float64(max(end-s.BeginNs-s.EdgesNs[s.Points], 1))/1e9)
		rows = append(rows, sums)
		s.EdgesNs = append(s.EdgesNs, end-s.BeginNs)
		s.Points++
	}
	for i, next := range samples {
		if i == 0 {
			s.BeginNs = next.begin
		} else if next.begin > samples[i-1].end+rounding {
			add(next.begin, nil)
		}
		add(next.end, next.sums)
	}
	e := g.evaluator(g.oneXCC, names)
	e.sheet.Reset(s.Points)
	for line, sums := range rows {
		if sums != nil {
			e.sheet.Add(line, sums)
		}
	}
	for slot := range g.oneXCC.layout.Streams {
		e.sheet.Counts(slot).Timed = nil // The clock is steady within a sample.
	}
	s.fill(e, durations)
	return s
}
