package bins

import (
	"math"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/readings"
)

// readingPatience is how far the samples may run ahead of a GPU's readings before bins are given out without those.
const readingPatience = 3 * capture.LongestReadingNs / 2

// SensedFigures lists the metrics of a GPU's sensors, as Figures does those of its counters.
func SensedFigures(h *capture.Header, gpu int) (all []Figure) {
	for _, s := range metrics.SensedOn(h.Device(gpu), h.Metrics) {
		all = append(all, Figure{Metric: s.Metric, Sensed: &s})
	}
	return all
}

// newReadings returns the log for a device's blocks, or nil if they need none.
func (b *Binner) newReadings(d *capture.Device) *readings.Log {
	if !b.options.Readings || b.options.Detail != GPU || d.Board.Sensors == 0 {
		return nil
	}
	return readings.NewLog(b.options.Window.Bounds(b.header), 1)
}

func (b *Binner) addReading(r *capture.Reading) error {
	for _, s := range b.series {
		if s.block.GPU == r.GPU && s.block.Readings != nil {
			s.block.Readings.Add(r)
			return b.advance(s)
		}
	}
	return nil
}

// awaitReadings returns the time until which bins may be given out, given that until which their samples are in.
func (b *Binner) awaitReadings(s *openBins, sampled int64) int64 {
	if s.block.Readings == nil || sampled == math.MinInt64 {
		return sampled
	}
	return min(sampled, max(b.grid.since(s.block.Readings.EndNs()), sampled-readingPatience))
}

// SensedColumns evaluates the metrics of sensors over blocks, on one goroutine.
type SensedColumns struct {
	List []metrics.Sensed
	// Values and Seconds have, for each of List, its value in each row last evaluated and the time that fed it.
	Values, Seconds [][]float64
}

// Eval sets Values and Seconds. The block must come from a Binner with Options.Readings.
func (c *SensedColumns) Eval(b *Block) {
	if len(c.Values) != len(c.List) {
		c.Values, c.Seconds = make([][]float64, len(c.List)), make([][]float64, len(c.List))
	}
	for i := range c.List {
		c.Values[i], c.Seconds[i] = c.Values[i][:0], c.Seconds[i][:0]
	}
	for row := 0; row < b.Rows && len(c.List) > 0; row++ {
		sums := b.Readings.Over(b.Time[row]-b.Duration[row], b.Time[row])
		for i := range c.List {
			c.Values[i] = append(c.Values[i], sums.Value(&c.List[i]))
			c.Seconds[i] = append(c.Seconds[i], sums[c.List[i].Sensor].Seconds)
		}
	}
}
