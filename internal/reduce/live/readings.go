package live

import (
	"maps"
	"math"

	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// addSensed gives a GPU's part of a snapshot the metrics of its sensors. They hold even if it is not counting.
// The total of a rate or a share is its integral. A partition has only its part of the totals that add up over GPUs.
func (m *Monitor) addSensed(g *GPU, nowNs int64) {
	log := m.Readings(g.Index)
	g.Approximate = maps.Clone(g.Approximate) // Earlier snapshots share it.
	present, total := log.Over(nowNs-int64(Present), nowNs), log.Total()
	if m.Endless {
		log.Forget(nowNs - int64(Present))
	}
	for _, s := range metrics.SensedOn(g.Device, m.header.Metrics) {
		if v := present.Value(&s); !s.Total && !math.IsNaN(v) {
			g.Metrics[s.Name] = v
		}
		if s.Approximate != "" {
			g.Approximate[s.Name] = s.Approximate
		}
		sum := total[s.Sensor]
		if s.Total || s.Unit == "B/s" {
			sum.Integral *= g.Device.Board.Share()
		}
		g.Totals.Metrics[s.Name] = Amount{sum.Integral, sum.Seconds}
	}
}
