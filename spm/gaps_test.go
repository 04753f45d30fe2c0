package spm

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
)

// missingIn cuts timestamps into pieces of random sizes and returns the missing counts by sample.
func missingIn(t testing.TB, ticks []uint64, random *rand.Rand) map[int]int64 {
	var data []byte
	for _, tick := range ticks {
		data = append(binary.LittleEndian.AppendUint64(data, tick), make([]byte, 24)...)
	}
	g := gapFinder{segment: 32, interval: 8192, period: 390}
	missing, done := map[int]int64{}, 0
	for end := 0; end < len(data); {
		end = min(end+1+random.IntN(300), len(data))
		var c Chunk
		g.scan(&c, data[32*done:end], 1e12, end == len(data))
		for _, gap := range c.Gaps {
			missing[done+gap.Sample] = gap.Missing
		}
		done += len(c.Data) / 32
	}
	if done != len(ticks) {
		t.Fatalf("%d of %d samples came out", done, len(ticks))
	}
	return missing
}

// The clock steps between 130 MHz and 2.1 GHz, and samples are removed away from the steps.
func TestGapsUnderAVaryingClock(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		var ticks []uint64
		want, now := map[int]int64{}, 1e9
		for range 5 {
			period := 8192 / (130e6 + random.Float64()*1970e6) * 100e6
			for i := range 100 {
				if i == 70 && random.IntN(2) == 0 {
					want[len(ticks)] = 1 + random.Int64N(100)
					now += period * float64(want[len(ticks)])
				}
				now += period
				ticks = append(ticks, uint64(now))
			}
		}
		got := missingIn(t, ticks, random)
		for at, n := range want {
			if got[at] != n {
				t.Fatalf("at %d: got %v, want %v", at, got, want)
			}
		}
		if len(got) != len(want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}

func TestShortestIntervalHasNoFalseGaps(t *testing.T) {
	var ticks []uint64
	for i := range 5000 {
		ticks = append(ticks, 1e6+uint64(float64(i)*32/21))
	}
	if got := missingIn(t, ticks, rand.New(rand.NewPCG(5, 6))); len(got) != 0 {
		t.Errorf("got %v", got)
	}
}

func FuzzGaps(f *testing.F) {
	f.Add(slices.Repeat([]byte{1, 2, 3, 0, 0, 0, 0, 0, 9}, 9))
	f.Fuzz(func(t *testing.T, data []byte) {
		var ticks []uint64
		for ; len(data) >= 8; data = data[8:] {
			ticks = append(ticks, binary.LittleEndian.Uint64(data))
		}
		for at, n := range missingIn(t, ticks, rand.New(rand.NewPCG(7, 8))) {
			if n < 1 || at < 1 {
				t.Errorf("%d missing before sample %d", n, at)
			}
		}
	})
}

// Under multiplexing there are fifty starts and stops a second, so some meet a change of clock.
func TestGapsAndClockChangesAtEitherEnd(t *testing.T) {
	for _, c := range []struct {
		steps []uint64
		want  int64
	}{
		{[]uint64{1600, 900, 400, 400, 400, 400}, 0},
		{[]uint64{1600, 400, 400, 400, 400, 400}, 0},
		{[]uint64{400, 400, 400, 400, 400, 1300}, 0},
		{[]uint64{400, 400, 400, 400, 400, 40_400}, 100},
		{[]uint64{400, 1200, 400, 400, 1200, 400}, 4},
		// A stalled ring that is given room for one sample at a time.
		{[]uint64{400, 400, 400, 40_400, 40_400, 40_400, 40_400}, 400},
	} {
		ticks, got := []uint64{1e9}, int64(0)
		for i, step := range c.steps {
			ticks = append(ticks, ticks[i]+step)
		}
		for _, n := range missingIn(t, ticks, rand.New(rand.NewPCG(1, 1))) {
			got += n
		}
		if got != c.want {
			t.Errorf("steps %v: %d missing, want %d", c.steps, got, c.want)
		}
	}
}
