package readings

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
)

const ms = int64(time.Millisecond)

var always = capture.Bounds{FromNs: math.MinInt64, ToNs: math.MaxInt64}

func watts(beginNs, endNs int64, power float64) *capture.Reading {
	r := &capture.Reading{BeginNs: beginNs, EndNs: endNs}
	for sensor := range r.Values {
		r.Values[sensor] = math.NaN()
	}
	r.Values[capture.Power] = power
	return r
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-9*math.Abs(b) }

func TestTotalsSurviveJoining(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	log, reduced := NewLog(always, 1000), NewLog(always, 1)
	joined := 0
	joiner := NewJoiner(time.Minute, func(records ...capture.Record) error {
		for _, record := range records {
			joined++
			reduced.Add(record.(*capture.Reading))
		}
		return nil
	})
	var ns int64
	var joules, seconds, peak float64
	var last *capture.Reading
	for range 20_000 {
		if random.IntN(100) == 0 {
			ns += random.Int64N(60_000 * ms) // a pause
		}
		last = watts(ns, ns+ms+random.Int64N(100*ms), 100+600*random.Float64())
		length := float64(last.EndNs-ns) / 1e9
		ns, joules, seconds = last.EndNs, joules+length*last.Values[capture.Power], seconds+length
		peak = max(peak, last.Values[capture.Power])
		log.Add(last)
		log.Add(last) // as from two snapshots that overlap
		_ = joiner.Add(last)
	}
	_ = joiner.Close()
	cut := random.Int64N(ns)
	halves := log.Over(0, cut)
	halves.Add(new(log.Over(cut, ns)), 1)
	for name, s := range map[string]Sums{"total": *log.Total(), "halves": halves, "reduced": *reduced.Total()} {
		if p := s[capture.Power]; !near(p.Integral, joules) || !near(p.Seconds, seconds) ||
			name != "reduced" && p.Max != peak || !math.IsNaN(s[capture.Temperature].Mean()) {
			t.Errorf("%s: %+v, want %v J in %v s, up to %v W", name, p, joules, seconds, peak)
		}
	}
	present := log.Over(last.BeginNs, last.EndNs)[capture.Power].Mean()
	if _, held := log.Span(); held > 100 || joined > 1500 || present != last.Values[capture.Power] {
		t.Errorf("%d entries, %d joined readings, and %v W at present", held, joined, present)
	}
}

func TestAWindowTakesItsShare(t *testing.T) {
	log := NewLog(capture.Bounds{FromNs: 25 * ms, ToNs: 110 * ms}, 1)
	for i, power := range []float64{100, 200, 400, 800} {
		log.Add(watts(int64(i)*50*ms, int64(i+1)*50*ms, power))
	}
	if p := log.Total()[capture.Power]; !near(p.Integral, 2.5+10+4) || p.Max != 400 {
		t.Errorf("%+v", p)
	}
}

// Work of 700 W and idleness of 100 W take turns, and readings are 50 ms long.
func TestStepsGetPowerOnlyIfReadingsCanTellThemApart(t *testing.T) {
	for _, c := range []struct {
		workNs, restNs int64
		known          bool
	}{
		{2 * ms, 0, true}, {2 * ms, 2 * ms, false}, {20 * ms, 35 * ms, false}, {80 * ms, 170 * ms, false},
		{1010 * ms, 730 * ms, true},
	} {
		log, period := NewLog(always, 1), c.workNs+c.restNs
		worked := func(ns int64) float64 { return float64(ns/period*c.workNs + min(ns%period, c.workNs)) }
		for ns := int64(0); ns < 20_000*ms; ns += 50 * ms {
			log.Add(watts(ns, ns+50*ms, 100+600*(worked(ns+50*ms)-worked(ns))/float64(50*ms)))
		}
		share := log.NewShare()
		for ns := int64(0); ns+c.workNs < 20_000*ms; ns += period {
			share.Add(ns, ns+c.workNs)
		}
		if got, _ := share.Sums(); c.known != (got != nil) || c.known && math.Abs(got[capture.Power].Mean()-700) > 14 {
			t.Errorf("%+v: %+v", c, got)
		}
	}
}
