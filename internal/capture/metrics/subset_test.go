package metrics

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/capture"
)

// streamAt has VMemCounter at some positions of each shader engine.
func streamAt(d capture.Device, positions []int) *capture.Stream {
	s := &capture.Stream{}
	for se := range d.SEs {
		for _, position := range positions {
			column := capture.Column{Counter: VMemCounter, SE: se, Instance: position, Partial: true}
			s.Columns = append(s.Columns, column)
		}
	}
	MarkSubset(d, s)
	return s
}

// estimate returns vmem_util when the first CUs of each XCC, dealt out to its engines in turn, are always busy.
// The CUs of an engine lie at the positions that place gives for so many of them.
func estimate(t *testing.T, d capture.Device, busy int, place func(cus int) []int) float64 {
	const cycles = 2e6
	sum, perXCC := 0.0, d.CUs/d.XCCs
	for se := range d.SEs {
		for i, position := range place((perXCC + d.SEs - 1 - se) / d.SEs) {
			for _, sampled := range SubsetPositions(d) {
				if position == sampled && i*d.SEs+se < busy {
					sum += cycles * float64(d.XCCs)
				}
			}
		}
	}
	m := Find(Builtin(d, Inputs(streamAt(d, SubsetPositions(d)))), "vmem_util")
	if m == nil || m.Approximate == "" {
		t.Fatalf("vmem_util of %s is %+v, want an estimate", d.Target, m)
	}
	return single(m, []float64{sum}, 1e-3, cycles)
}

func lowest(cus int) (positions []int) {
	for i := range cus {
		positions = append(positions, i)
	}
	return positions
}

func TestTheEstimateHoldsForEveryGrid(t *testing.T) {
	for _, model := range append(counters.Models(), "mi300x-cpx", "mi355x-dpx") {
		d, _ := device(t, model)
		perXCC := d.CUs / d.XCCs
		for busy := range perXCC + 1 {
			got, want, slack := estimate(t, d, busy, lowest), float64(busy)/float64(perXCC), 0.1
			if busy == perXCC {
				slack = 1e-9
			}
			if !(math.Abs(got-want) <= slack) {
				t.Errorf("%s with %d of %d CUs busy: %.3f, want %.3f", model, busy, perXCC, got, want)
			}
		}
	}
}

func TestTheEstimateHoldsWhereverCUsAreHarvested(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	// AMD's tools read one position more than an engine has CUs, which bounds those of the MI308X.
	for model, positions := range map[string]int{"mi210": 14, "mi250x": 14, "mi300x": 10, "mi308x": 6, "mi355x": 9} {
		d, _ := device(t, model)
		for range 50 {
			got := estimate(t, d, d.CUs, func(cus int) []int { return r.Perm(positions)[:cus] })
			if !(got >= 0.87 && got <= 1+1e-9) {
				t.Errorf("%s with all CUs busy: %.3f", model, got)
			}
		}
	}
}

func TestOtherInstancesGiveNoEstimate(t *testing.T) {
	d, _ := device(t, "mi300x")
	for _, positions := range [][]int{{3}, {8, 9, 10, 11, 12, 13, 14, 15}, lowest(9)} {
		if m := Find(Builtin(d, Inputs(streamAt(d, positions))), "vmem_util"); m != nil {
			t.Errorf("positions %v give %+v", positions, m)
		}
	}
	if Check(d, Inputs(streamAt(d, SubsetPositions(d))), []string{"x=TA_TA_BUSY"}) == nil {
		t.Error("a user's formula takes the subset for the whole counter")
	}
}
