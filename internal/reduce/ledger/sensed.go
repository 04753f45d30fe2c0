package ledger

import (
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/readings"
)

// Sensed is what the sensors of one GPU showed while the kernels of one account ran there.
type Sensed struct {
	Device *capture.Device
	readings.Sums
	// Seconds is the time of those kernels, of which Sums may lack a little.
	Seconds float64
}

// Long returns the keys of the kernels and ranges that keep the GPUs busy for at least some time in an average call.
// It is for the ledger of one recording.
func (l *Ledger) Long(ns int64) map[events.Key]bool {
	long := map[events.Key]bool{}
	accounts, _ := l.contents()
	for _, a := range accounts {
		// The counts of overlapped calls are nobody's, and neither is their power.
		alone := a.Kind != events.Kernel || a.Overlapped == 0
		if calls := a.Durations.Count; alone && calls > 0 && a.BusyNs/calls >= ns {
			long[a.Key] = true
		}
	}
	return long
}

// SetSensed gives the ledger of one recording the readings of some of its accounts.
func (l *Ledger) SetSensed(sensed map[events.Key][]Sensed) {
	for _, b := range l.books {
		b.layout.sensed = sensed
	}
}

// addSensed adds the metrics of sensors, if nearly all of the entry's time has readings of its own.
func (e *Entry) addSensed() {
	var pool readings.Pool
	var seconds float64
	for _, a := range e.accounts {
		for i := range a.layout.sensed[a.Key] {
			s := &a.layout.sensed[a.Key][i]
			seconds += s.Seconds
			for _, m := range metrics.SensedOn(s.Device, a.layout.Header.Metrics) {
				pool.Add(&m, &s.Sums)
			}
		}
	}
	if seconds*1e9 >= 0.99*float64(e.BusyNs) {
		for name, v := range pool.Values() {
			e.Metrics[name] = v
		}
	}
}
