package kernels

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
)

// launchedBy returns the rows of a marker, by looking at every kernel.
func (o *oracle) launchedBy(m capture.Marker) (rows []RangeRow) {
	if m.Kind == capture.Mark {
		m.EndNs = m.BeginNs
	}
	for _, d := range o.header.Devices {
		var begins, ends []int64
		for _, k := range o.trace.Kernels {
			if k.GPU == d.Index && o.holds(&m, &k) {
				begins = append(begins, k.BeginNs)
				ends = append(ends, k.EndNs)
			}
		}
		if begins != nil {
			first := slices.Min(begins)
			rows = append(rows, RangeRow{m, first, int64(len(begins)), d.Index, first, slices.Max(ends)})
		}
	}
	if rows == nil {
		return []RangeRow{{Marker: m, TimeNs: m.BeginNs, GPU: -1}}
	}
	return rows
}

func TestEventsAgreeWithBruteForce(t *testing.T) {
	for seed := range uint64(150) {
		o := randomCase(rand.New(rand.NewPCG(seed, 2)))
		var got, want []string
		for i, k := range o.trace.Kernels {
			want = append(want, fmt.Sprint(k, k.Name, o.overlapped(i), k.EndNs-k.BeginNs < 100))
		}
		for _, m := range o.trace.Markers {
			for _, row := range o.launchedBy(m) {
				want = append(want, fmt.Sprint(row))
			}
		}
		var kernelTimes, rangeTimes []int64
		e := NewEvents(o.header, Options{})
		check(t, e.Add(&o.trace))
		check(t, e.Kernels(func(row *KernelRow) error {
			got = append(got, fmt.Sprint(row.Kernel, row.Demangled, row.Overlapped, row.Short))
			if inAny := slices.ContainsFunc(o.trace.Markers, func(m capture.Marker) bool {
				return o.holds(&m, &row.Kernel)
			}); inAny != o.launchedIn(row.Range, &row.Kernel) {
				t.Errorf("seed %d: %+v has the wrong range", seed, row)
			}
			kernelTimes = append(kernelTimes, row.BeginNs)
			return nil
		}))
		check(t, e.Ranges(func(row *RangeRow) error {
			got = append(got, fmt.Sprint(*row))
			rangeTimes = append(rangeTimes, row.TimeNs)
			return nil
		}))
		e.Close()
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) || !slices.IsSorted(kernelTimes) || !slices.IsSorted(rangeTimes) {
			t.Fatalf("seed %d: out of order, or\n got %q\nwant %q", seed, got, want)
		}
	}
}
