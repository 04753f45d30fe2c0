package plan

import (
	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/collect/feed"
	"github.com/rocspm/rocspm/spm"
)

// sampledCounter is a counter as a layout samples it.
type sampledCounter struct {
	counters.Counter
	bits, columns int
	instances     []int
	// whole says that every instance which the product has is sampled.
	whole bool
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

// metricsOf returns the metrics that a capture of the layout will have.
func (p *Plan) metricsOf(l *aqlprofile.Layout) []metrics.Metric {
	header := &capture.Header{}
	feed.AddDevice(header, spm.GPU{Product: p.Product}, 0, l)
	inputs := metrics.Inputs(&header.Streams[0])
	available, _ := metrics.For(deviceOf(p.Product), inputs, p.user) // resolve has checked the user's
	return available
}
