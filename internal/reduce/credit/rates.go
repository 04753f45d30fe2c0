package credit

import (
	"context"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/fit"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/pass"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

// The rates of a stream are fitted to about fitRows of its samples, but to at least one batch in mostStride.
const fitRows, mostStride = 1 << 16, 16

// fitID returns the fit.Kernel.ID of a kernel's calls. Those that overlap another have rates of their own, because
// what is counted during them is partly the other's.
func fitID(id events.ID, overlapped bool) int32 {
	if overlapped {
		return 2*id + 1
	}
	return 2 * id
}

// survey is the samples of one stream that its rates are fitted to.
type survey struct {
	*fit.Survey
	// One batch in stride is taken from each XCC, and batches counts those that each has offered.
	stride  int
	batches []int
}

// Fit solves for the rates by which Add hands samples out. It decodes an evenly spread part of the samples.
// It uses about one core, and must come after the clocks have been aligned. Without it, samples are divided by time.
func (m *Measurement) Fit(ctx context.Context, samples Samples) error {
	return m.fit(ctx, samples, pass.Group{}, 1)
}

func (m *Measurement) fit(ctx context.Context, samples Samples, group pass.Group, cores int) error {
	surveys := make([]*survey, len(m.layout.Streams))
	for stream := range surveys {
		if g := m.gpuOf(stream); group.Has(m.layout.Streams[stream].Device) && m.Wants(stream) && g.model.Repeats() {
			rows := (float64(g.lastNs) - float64(g.firstNs)) / max(g.intervalNs, 1) * float64(g.Device.XCCs)
			stride := int(min(max(rows/float64(len(g.Streams))/fitRows, 1), mostStride))
			surveys[stream] = &survey{stride: stride, batches: make([]int, g.Device.XCCs)}
		}
	}
	if !slices.ContainsFunc(surveys, func(s *survey) bool { return s != nil }) {
		return nil
	}
	wanted := func(stream, xcc int, endNs int64) bool {
		s, g := surveys[stream], m.gpuOf(stream)
		if s == nil || endNs+g.clock.At(endNs) <= g.firstNs {
			return false
		}
		// The XCCs take turns, so that together they see as many different calls as they can.
		s.batches[xcc]++
		return (s.batches[xcc]-1+xcc*s.stride/len(s.batches))%s.stride == 0
	}
	var moved prefix.Sums
	err := samples(ctx, wanted, func(stream, _ int, sums *prefix.Sums) error {
		s, g := surveys[stream], m.gpuOf(stream)
		if s.Survey == nil {
			s.Survey = fit.NewSurvey(g.model, m.streamOf(stream).counters, cores, g.newSeeker)
		}
		s.Add(g.onKernelClock(&moved, sums))
		return nil
	})
	// The surveys are solved even after an error, because that ends their goroutines.
	for stream, s := range surveys {
		if s != nil && s.Survey != nil {
			own := m.streamOf(stream)
			own.rates, surveys[stream] = s.Solve(), nil
			own.handsOut = own.rates.Useful()
		}
	}
	return err
}

// fitted reports whether the samples of a stream are handed to some calls by rates of their own.
func (s *streamSums) fitted(kernel int32) bool { return s.handsOut && s.rates.Of(kernel).Fitted }

// finish gives each account its credit.
func (s *streamSums) finish(p *plan) {
	if s.byLabel == nil {
		return
	}
	ids, width := len(p.accounts), s.layout.Width()
	for i, ranges := range p.labels.sets {
		for r := 0; r < ranges.Len() && s.byLabel[ids+i] != nil; r++ {
			simd.AddScaled(s.of(ranges.At(r)), s.byLabel[ids+i], 1)
		}
	}
	for id, a := range p.accounts {
		sums := s.byLabel[id]
		if sums == nil {
			continue
		}
		credit := ledger.Credit{Stream: s.layout.Index, Sums: sums[:width:width], FittedNs: sums[width]}
		if a.Kind == events.Kernel && s.rates != nil {
			addErrors(&credit, s.rates.Of(fitID(events.ID(id), false)))
		}
		a.Credits = append(a.Credits, credit)
	}
	s.byLabel = nil
}

func addErrors(credit *ledger.Credit, e *fit.Estimate) {
	ns := credit.Sums[metrics.SumNs]
	if e.Inseparable != nil {
		credit.Inseparable, credit.InseparableNs = e.Inseparable, ns
	}
	// A reduced capture stores the sum of many of these in a float32. NaN fails this test too.
	absurd := func(shift float64) bool { return !(math.Abs(shift*ns) < math.MaxFloat32/1e9) }
	if e.Influence != nil && !slices.ContainsFunc(e.Influence, absurd) {
		credit.Influence, credit.InfluenceNs = e.Influence, ns
	}
}
