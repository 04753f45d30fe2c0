package credit_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	kt "github.com/rocspm/rocspm/internal/testenv/kerneltest"
)

// The oracle looks at one nanosecond at a time, and at every pair of events.
type oracle struct {
	header  *capture.Header
	trace   capture.Trace
	batches []*capture.Batch
}

const oracleNs = 3000

func randomCase(r *rand.Rand) *oracle {
	o := &oracle{
		header: kt.Header(1+r.IntN(2), 1+r.IntN(3), []string{"TCC_HIT", "TCC_MISS"}, []string{"SQ_WAVES", "TCC_HIT"}),
	}
	step := int64(1 + 49*r.IntN(2)) // a coarse grid makes many times equal
	moment := func(most int64) int64 { return r.Int64N(most) / step * step }
	longest := []int64{60, 300, 2000}[r.IntN(3)]
	for range r.IntN(60) {
		begin := moment(oracleNs)
		k := kt.Kernel(fmt.Sprint("k", r.IntN(4)), begin-moment(500), begin, begin+moment(longest))
		k.GPU = 2 * r.IntN(len(o.header.Devices))
		k.PID = 1 + r.IntN(2)
		k.TID = 1 + r.IntN(3)
		k.Grid[0] = r.Uint32N(3)
		o.trace.Kernels = append(o.trace.Kernels, k)
	}
	for range r.IntN(20) {
		begin := moment(oracleNs) - 200
		m := kt.Pushed(fmt.Sprint("r", r.IntN(4)), begin, begin+moment(1500))
		m.Kind = capture.MarkerKind(r.IntN(3))
		m.PID = 1 + r.IntN(2)
		m.TID = 1 + r.IntN(2)
		o.trace.Markers = append(o.trace.Markers, m)
	}
	for gpu, d := range o.header.Devices {
		for xcc := range d.XCCs {
			for now := kt.Origin + moment(300); now < kt.Origin+oracleNs; now += moment(200) * r.Int64N(2) {
				b := &capture.Batch{
					Stream: 2*gpu + r.IntN(2), XCC: xcc, Rows: 1 + r.IntN(40), StartNs: now,
					Values: make([]capture.Values, 2),
				}
				for range b.Rows {
					now += step + moment(30)
					b.Time = append(b.Time, now)
					for i := range b.Values {
						b.Values[i].U32 = append(b.Values[i].U32, r.Uint32N(1000))
					}
				}
				o.batches = append(o.batches, b)
			}
		}
	}
	return o
}

func (o *oracle) holds(m *capture.Marker, k *capture.Kernel) bool {
	open := func(m *capture.Marker) bool {
		return m.Kind != capture.Mark && m.PID == k.PID && m.BeginNs <= k.LaunchNs && k.LaunchNs < m.EndNs
	}
	hasOwn := slices.ContainsFunc(o.trace.Markers, func(m capture.Marker) bool {
		return open(&m) && m.Kind == capture.ThreadRange && m.TID == k.TID
	})
	return open(m) && (m.Kind == capture.ProcessRange || m.TID == k.TID || !hasOwn)
}

func (o *oracle) launchedIn(name string, k *capture.Kernel) bool {
	return slices.ContainsFunc(o.trace.Markers, func(m capture.Marker) bool { return m.Name == name && o.holds(&m, k) })
}

func (o *oracle) overlapped(i int) bool {
	k := o.trace.Kernels[i]
	for j, other := range o.trace.Kernels {
		if i != j && k.GPU == other.GPU && max(k.BeginNs, other.BeginNs) < min(k.EndNs, other.EndNs) {
			return true
		}
	}
	return false
}

// entry returns what the chosen kernels add up to, and their L2 hit rate. With alone, only those that overlap
// no other are credited with counts.
func (o *oracle) entry(chosen func(*capture.Kernel) bool, alone bool) (e ledger.Entry, hitRate float64) {
	running, credited := map[[2]int64]bool{}, map[[2]int64]bool{}
	for i, k := range o.trace.Kernels {
		if !chosen(&k) {
			continue
		}
		e.Kernels++
		if k.EndNs-k.BeginNs < 100 {
			e.Short++
		}
		shared := o.overlapped(i)
		if shared {
			e.Overlapped++
		}
		for ns := k.BeginNs; ns < k.EndNs; ns++ {
			running[[2]int64{int64(k.GPU), ns}] = true
			if !shared || !alone {
				credited[[2]int64{int64(k.GPU), ns}] = true
			}
		}
	}
	e.BusyNs, e.Counters = int64(len(running)), ledger.Values{}
	var sampled, hits float64
	for _, b := range o.batches {
		stream, begin := &o.header.Streams[b.Stream], b.StartNs
		for row, end := range b.Time {
			for ns := begin; ns < end; ns++ {
				if !credited[[2]int64{int64(stream.GPU), ns}] {
					continue
				}
				sampled += 1 / float64(o.header.Devices[0].XCCs)
				for i, c := range stream.Columns {
					e.Counters[c.Name] += float64(b.Values[i].U32[row]) / float64(end-begin)
				}
				if b.Stream%2 == 0 {
					hits += float64(b.Values[0].U32[row]) / float64(end-begin)
				}
			}
			begin = end
		}
	}
	e.SampledNs = int64(math.Round(sampled))
	return e, hits / (hits + e.Counters["TCC_MISS"])
}

func (o *oracle) compare(t *testing.T, got *ledger.Entry, calls, duration int64, chosen func(*capture.Kernel) bool) {
	t.Helper()
	want, hitRate := o.entry(chosen, got.Class != "") // Only a kernel has a class.
	g := [...]int64{got.Calls, got.DurationNs, got.BusyNs, got.Kernels, got.Overlapped, got.Short}
	if w := [...]int64{calls, duration, want.BusyNs, want.Kernels, want.Overlapped, want.Short}; g != w {
		t.Errorf("%s: calls, duration, busy, kernels, overlapped, short are %v, want %v", got.Name, g, w)
	}
	if d := got.SampledNs - want.SampledNs; d < -1 || d > 1 {
		t.Errorf("%s: %d ns sampled, want %d", got.Name, got.SampledNs, want.SampledNs)
	}
	for _, name := range []string{"TCC_HIT", "TCC_MISS", "SQ_WAVES"} {
		total, sampled := want.Counters[name]
		if !sampled {
			total = math.NaN()
		}
		kt.WantValue(t, got.Name, got.Counters, name, total)
	}
	kt.WantValue(t, got.Name, got.Metrics, "l2_hit_rate", hitRate)
}

func TestAgreesWithBruteForce(t *testing.T) {
	for seed := uint64(0); seed < 150 && !t.Failed(); seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			o := randomCase(rand.New(rand.NewPCG(seed, 1)))
			r := kt.Measure(t, o.header, credit.Request{}, &o.trace, o.batches...)
			calls, durations := map[string]int64{}, map[string]int64{}
			for _, k := range o.trace.Kernels {
				calls[k.Name]++
				durations[k.Name] += k.EndNs - k.BeginNs
			}
			for _, m := range o.trace.Markers {
				if m.Kind != capture.Mark {
					calls[m.Name]++
					durations[m.Name] += m.EndNs - m.BeginNs
				}
			}
			if len(r.Kernels)+len(r.Ranges) != len(calls) {
				t.Fatalf("%d kernels and %d ranges, want %d in all", len(r.Kernels), len(r.Ranges), len(calls))
			}
			for _, e := range r.Kernels {
				o.compare(t, &e, calls[e.Name], durations[e.Name], func(k *capture.Kernel) bool {
					return k.Name == e.Name
				})
			}
			for _, e := range r.Ranges {
				o.compare(t, &e, calls[e.Name], durations[e.Name], func(k *capture.Kernel) bool {
					return o.launchedIn(e.Name, k)
				})
			}
		})
	}
}
