package sim

// Truth is what a simulated GPU does in some time, without the noise of its samples.
type Truth struct {
	BusyNs                float64 // in which a kernel runs
	MatrixNs, VectorNs    float64 // for which the average CU keeps those units at work
	ReadBytes, WriteBytes float64
	Cycles                float64
}

// Truth returns, for tests, what the GPU does between two times since its first start packet,
// whether or not it is sampled. It holds the faults slow, late and imbalance.
func (c Config) Truth(beginNs, endNs int64) Truth {
	var truth Truth
	line, uneven := newTimeline(c), c.onset("imbalance")
	for ns := beginNs; ns < endNs; {
		n := line.at(ns)
		slot, until := line.slot(n), min(line.begin(n+1), endNs)
		if ns < uneven {
			until = min(until, uneven)
		}
		length, clock := float64(until-ns), line.clock(n, float64(ns))
		if slot.load.name != "" {
			truth.BusyNs += length
		}
		ramp := line.ramp(n)
		lost := ramp.lost(float64(ns), float64(until))
		truth.add(c, slot.load, length-lost, clock, ns >= uneven)
		truth.add(c, slot.floor, lost, clock, ns >= uneven)
		truth.Cycles += length / 1e9 * clock * c.Product.ClockHz
		ns = until
	}
	return truth
}

// add counts some nanoseconds of a full load.
func (t *Truth) add(c Config, k *kernel, length, clock float64, uneven bool) {
	t.MatrixNs += length * c.mean(k.mfma, 1, "SQ", uneven)
	t.VectorNs += length * c.mean(k.valu, mostVALU, "SQ", uneven)
	t.ReadBytes += length / 1e9 * clock * c.Product.Bandwidth * c.mean(k.read, 1, "TCC", uneven)
	t.WriteBytes += length / 1e9 * clock * c.Product.Bandwidth * c.mean(k.write, 1, "TCC", uneven)
}

// mean returns a load over all instances of a block, none of which passes the limit.
func (c Config) mean(load, limit float64, block string, uneven bool) float64 {
	if !uneven {
		return load
	}
	b, _ := c.Product.Block(block)
	var sum float64
	for xcc := range c.Product.XCCs {
		f := flaws{imbalance: true, weak: xcc == c.Product.XCCs-1}
		for instance := range b.Instances {
			sum += min(load*f.load(block, instance), limit)
		}
	}
	return sum / float64(c.Product.XCCs*b.Instances)
}
