package plan

import (
	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// sampledCounter is a counter as a layout samples it.
type sampledCounter struct {
	counters.Counter
	bits, columns int
	instances     []int
	whole         bool // every instance that the product has
}

func sampled(l *aqlprofile.Layout) []sampledCounter {
	var all []sampledCounter
	for _, column := range l.Columns() {
		if len(all) == 0 || all[len(all)-1].Name != column.Counter.Name {
			all = append(all, sampledCounter{Counter: column.Counter, bits: column.Bits})
		}
		c := &all[len(all)-1]
		c.columns++
		if column.SE <= 0 {
			c.instances = append(c.instances, column.Instance)
			block, _ := l.Product.Block(c.Block)
			c.whole = c.whole || len(c.instances) == block.Instances && column.Instance == block.Instances-1
		}
	}
	return all
}

// metricsOf returns the metrics that a layout's whole counters allow.
func (p *Plan) metricsOf(l *aqlprofile.Layout) []metrics.Metric {
	var whole []string
	for _, c := range sampled(l) {
		if c.whole {
			whole = append(whole, c.Name)
		}
	}
	available, _ := metrics.For(deviceOf(p.Product), whole, p.user) // resolve has checked the user's
	return available
}
