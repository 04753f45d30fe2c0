package sim

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

func TestABlendIsTheWeightedSumOfItsParts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s := &sampler{random: rand.NewPCG(3, 4)}
	s.program = program{segment: 32, lanes: []lane{{low: 8}, {low: 30}, {low: 26, high: 12, wide: true}}}
	s.shifts = s.halfShifts()
	for range 100 {
		var parts []part
		want := make([]float64, len(s.lanes))
		for left := 1.0; left > 0; left -= parts[len(parts)-1].share {
			share, row := min(left, random.Float64()), make([]byte, s.segment)
			for i, most := range []int{math.MaxUint16, math.MaxUint16, 1 << 21} {
				count := float64(min(random.IntN(most*3/2), most))
				s.lanes[i].store(row, count, false)
				want[i] += share * count
			}
			parts = append(parts, part{s.newPool(slices.Repeat(row, mixRows)), share})
		}
		got := make([]byte, s.segment)
		s.blend(got, parts)
		for i, l := range s.lanes {
			if math.Abs(l.load(got)-want[i]) > 0.5+want[i]*1e-6 {
				t.Fatalf("lane %d has %v, want %v", i, l.load(got), want[i])
			}
		}
	}
}

// BenchmarkDecode is the time to make 10 ms of samples.
func BenchmarkDecode(b *testing.B) {
	diagnose := metrics.Presets("gfx942")[slices.Index(metrics.PresetNames(), metrics.DiagnosePreset)]
	names := strings.Join(diagnose.Counters, " ")
	layout := plan(b, "mi300x", names, aqlprofile.Options{Interval: 32768})
	d, _ := play(b, Config{Workload: "decode"}, layout, 0)
	now, buffer := d.now(), make([]byte, 8<<20)
	d.now = func() int64 { return now }
	for b.Loop() {
		now += 10 * ms
		_ = d.Swap(buffer)
	}
}
