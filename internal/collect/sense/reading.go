package sense

import (
	"math"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/gpu/board"
)

// moment is the state of a board at a CLOCK_BOOTTIME.
type moment struct {
	ns int64
	board.State
	// behind says that its counts had stood still for so long that a reading was made without them. When they move
	// again they include that reading's time.
	behind bool
}

const (
	// shortestRateNs is the least time over which a count gives a rate. The firmware moves its counts about once a
	// millisecond.
	shortestRateNs = 5e6
	// mostWatts and mostBytes, in a second, are far beyond any board. Only a count that has jumped gives more.
	mostWatts, mostBytes = 20e3, 100e12
)

// sensorsOf returns the sensors that readings can have, given a state.
func sensorsOf(s *board.State) (set capture.SensorSet) {
	hot := false
	for _, c := range s.HeatTicks {
		hot = hot || c.Known
	}
	for sensor, present := range [capture.Sensors]bool{
		capture.Power:             s.Energy.Known || !math.IsNaN(s.Power),
		capture.Temperature:       !math.IsNaN(s.Temperature),
		capture.MemoryTemperature: !math.IsNaN(s.MemoryTemperature),
		capture.PowerThrottled:    s.Ticks.Known && s.PowerTicks.Known,
		capture.ThermalThrottled:  s.Ticks.Known && hot,
		capture.XGMIRead:          s.XGMIRead.Known,
		capture.XGMIWrite:         s.XGMIWrite.Known,
		capture.MemoryUsed:        !math.IsNaN(s.MemoryUsed),
	} {
		if present {
			set |= 1 << sensor
		}
	}
	return set
}

// stale reports whether a later state says nothing new of the counts that an earlier one has. A board always draws
// power, so its energy stands still only if the firmware has not been heard from.
func stale(from, to *moment) bool {
	return from.Energy.Known && (!to.Energy.Known || to.Energy == from.Energy)
}

// between returns the reading of the time between two states.
func between(gpu int, from, to *moment) *capture.Reading {
	r := &capture.Reading{GPU: gpu, BeginNs: from.ns, EndNs: to.ns}
	// A reset of the GPU starts every count again.
	counted := to.Energy.Value >= from.Energy.Value && !from.behind && to.ns-from.ns >= shortestRateNs
	rate := func(from, to board.Count, unit, most float64) float64 {
		v := float64(to.Value-from.Value) * unit / (float64(r.EndNs-r.BeginNs) / 1e9)
		if !counted || !from.Known || !to.Known || v > most {
			return math.NaN()
		}
		return v
	}
	share := func(before, after board.Count) float64 {
		all, held := int32(to.Ticks.Value-from.Ticks.Value), int32(after.Value-before.Value)
		known := from.Ticks.Known && to.Ticks.Known && before.Known && after.Known
		if !counted || !known || all <= 0 || held < 0 || held-1 > all {
			return math.NaN()
		}
		return min(float64(held)/float64(all), 1)
	}
	// The count of energy misses nothing between two reads. The power that the firmware reports is filtered.
	power := rate(from.Energy, to.Energy, board.JoulesPerCount, mostWatts)
	if !(power > 0) {
		power = to.Power
	}
	// Limits on temperature can hold at the same time, so their shares cannot be added.
	hot := math.NaN()
	for i := range to.HeatTicks {
		if v := share(from.HeatTicks[i], to.HeatTicks[i]); v > hot || math.IsNaN(hot) {
			hot = v
		}
	}
	r.Values = [capture.Sensors]float64{
		capture.Power: power, capture.Temperature: to.Temperature, capture.MemoryTemperature: to.MemoryTemperature,
		capture.PowerThrottled: share(from.PowerTicks, to.PowerTicks), capture.ThermalThrottled: hot,
		capture.XGMIRead:   rate(from.XGMIRead, to.XGMIRead, board.BytesPerCount, mostBytes),
		capture.XGMIWrite:  rate(from.XGMIWrite, to.XGMIWrite, board.BytesPerCount, mostBytes),
		capture.MemoryUsed: to.MemoryUsed,
	}
	for sensor, v := range r.Values {
		if v > 1e17 { // which no capture may hold
			r.Values[sensor] = math.NaN()
		}
	}
	return r
}
