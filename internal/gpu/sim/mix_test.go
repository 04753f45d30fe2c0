package sim

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

func TestAverageAgreesWithMix(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		s, left := &sampler{split: []lane{{low: 26, high: 28, wide: true}}}, 1.0
		for left > 0 {
			p := part{make([]byte, 32), min(left, random.Float64())}
			for at := 0; at < 32; at += 2 {
				binary.LittleEndian.PutUint16(p.row[at:], uint16(min(random.IntN(90_000), math.MaxUint16)))
			}
			s.parts, left = append(s.parts, p), left-p.share
		}
		got := make([]byte, 32)
		s.average(got, false)
		wide := &s.split[0]
		if v, want := wide.mix([]part{{got, 1}}), wide.mix(s.parts); math.Abs(v-want) > float64(len(s.parts)<<16) {
			t.Fatalf("%v in 32 bits, want %v", v, want)
		}
		for at := 0; at < wide.low; at += 2 {
			want := (&lane{low: at}).mix(s.parts)
			if v := float64(binary.LittleEndian.Uint16(got[at:])); math.Abs(v-want) > float64(len(s.parts)) {
				t.Fatalf("%v at byte %d, want %v", v, at, want)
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
