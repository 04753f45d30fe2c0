package capture_test

import (
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
)

func TestMetadata(t *testing.T) {
	h, records := everyKind()
	s := NewSummary(h)
	s.Add(records[:len(records)-1]...)
	if !s.Cut() || s.Complete() {
		t.Error("a recording without an end counts as whole")
	}
	s.Add(records[len(records)-1])
	var got map[string]json.RawMessage
	if err := json.Unmarshal(s.Describe().JSON(), &got); err != nil {
		t.Fatal(err)
	}
	const none = `"samples":0,"lost_samples":0,"gaps":0,"loss_hints":0}`
	for key, want := range map[string]string{
		"simulated": "true", "complete": "true", "exit_status": "3", "samples": "70",
		"lost_samples": fmt.Sprint(1<<40 + 7),
		"events":       `["TCC_HIT","SQ_WAVES"]`, "interval": "8192", "application": "[]", "dropped_events": "2",
		"first_ns":    fmt.Sprint(1<<60 + 1 + 8900),
		"clock_pairs": `[{"gpu":1,"ticks":18446744073709551615,"ns":1152921504606846979,"error_ns":250}]`,
		"loss": `[{"gpu":0,"xcc":0,` + none + `,{"gpu":0,"xcc":1,` + none + `,{"gpu":1,"xcc":0,` + none +
			`,{"gpu":1,"xcc":1,"samples":70,"lost_samples":1099511627783,"gaps":3,"loss_hints":1}]`,
	} {
		if string(got[key]) != want {
			t.Errorf("%s is %s, want %s", key, got[key], want)
		}
	}
}

func TestSummaryStaysSmall(t *testing.T) {
	s := NewSummary(capturetest.Header(1, 1, 1, 0))
	for i := range int64(10_000) {
		s.Add(&Clock{ClockPair: ClockPair{Ns: i}}, &Note{Text: fmt.Sprint(i)})
	}
	s.Add(&Note{Text: "late", Warning: true})
	clocks := s.Clocks()
	n := len(clocks)
	if n < 32 || n > 64 || clocks[0].Ns != 0 || clocks[n-1].Ns != 9999 || clocks[n-2].Ns != int64(n-2)*clocks[1].Ns {
		t.Errorf("clock pairs: %v", clocks)
	}
	if len(s.Notes) != 101 || s.Notes[100].Text != "late" || s.OmittedNotes != 9900 {
		t.Errorf("%d notes and %d omitted", len(s.Notes), s.OmittedNotes)
	}
}

func TestTimelineIsExact(t *testing.T) {
	h, r := capturetest.Header(1, 1, 1, 0), rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		from := ClockPair{1<<62 + r.Uint64N(1e9), 1<<62 + r.Int64N(1e9)}
		ticks := 1 + r.Int64N(1e9)
		ns := 1 + r.Int64N(1e10)
		line := h.Timeline(&Samples{Earlier: from, Later: ClockPair{from.Ticks + uint64(ticks), from.Ns + ns}})
		steps := []int64{-r.Int64N(ticks), 0, r.Int64N(ticks), ticks, ticks + r.Int64N(ticks)}
		var in []uint64
		var want []int64
		for _, step := range steps {
			exact := new(big.Int).Mul(big.NewInt(step), big.NewInt(ns))
			in = append(in, from.Ticks+uint64(step))
			want = append(want, from.Ns+exact.Quo(exact, big.NewInt(ticks)).Int64())
		}
		in = append(in, 5)
		want = append(want, want[len(want)-1]) // time does not run backwards
		got := make([]int64, len(in))
		line.Times(got, in)
		if !slices.Equal(got, want) || line.Ns(in[2]) != want[2] {
			t.Fatalf("%d ns in %d ticks: %v, want %v", ns, ticks, got, want)
		}
	}
	if got := h.Timeline(&Samples{Earlier: ClockPair{100, 7}}).Ns(103); got != 37 {
		t.Errorf("without a second pair: %d, want the nominal 37", got)
	}
}
