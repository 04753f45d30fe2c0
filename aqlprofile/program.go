package aqlprofile

import (
	"github.com/rocspm/rocspm/counters"
)

// programByBlock writes delays and selects once for each block, as AMD's 32-bit builder does.
func (b *builder) programByBlock() {
	b.maxDelay()
	events := b.sorted()
	for i, e := range events {
		if i == 0 || e.block != events[i-1].block {
			b.delays(e.block)
		}
	}
	b.aim(broadcast)
	for i, e := range events {
		switch {
		case e.block.Name == "SQ":
			if e.slot == 0 {
				b.reaim(broadcast)
				b.sqControls()
			}
			b.sqSelect(*e)
		case e.slot%2 == 0:
			b.reaim(everySE | everySH | uint32(e.Instance))
			b.pairSelect(events[i:])
		}
	}
	b.reaim(broadcast)
}

// programByEvent repeats a block's delays for each of its events, as AMD's 16-bit builder does.
// It leaves the same values in the same registers as programByBlock.
func (b *builder) programByEvent() {
	b.aim(broadcast)
	b.maxDelay()
	for _, e := range b.events {
		b.delays(e.block)
		b.aim(broadcast)
		if e.block.Name == "SQ" {
			b.sqSelect(e)
			b.sqControls()
		}
	}
	events := b.sorted()
	for i, e := range events {
		if e.block.Name != "SQ" && e.slot%2 == 0 {
			b.aim(everySE | everySH | uint32(e.Instance))
			b.pairSelect(events[i:])
		}
	}
	b.aim(broadcast)
}

func (b *builder) maxDelay() {
	b.set(regMaxDelay, targetDelays[b.product.Target].max, "RLC_SPM_PERFMON_SAMPLE_DELAY_MAX")
}

// delays programs every instance that AMD declares, whichever were asked for.
func (b *builder) delays(block counters.Block) {
	declared := block.Addressable
	if block.Name == "TCA" {
		declared = declaredTCAs
	}
	for se, row := range targetDelays[b.product.Target].blocks[block.Name] {
		for instance := range declared {
			index, delay := uint32(instance), uint32(0)
			if block.PerSE {
				index |= everySH | uint32(se)<<16
			}
			if instance < len(row) {
				delay = uint32(row[instance])
			}
			b.aim(index)
			b.set(wirings[block.Name].delay, delay, "RLC_SPM_%s_PERFMON_SAMPLE_DELAY", block.Name)
		}
	}
}

// pairSelect programs the even slot that sorted begins with, and the odd one after it if in use.
func (b *builder) pairSelect(sorted []*placed) {
	even := sorted[0]
	value, names := selectClamp16|uint32(even.Counter.ID), even.Counter.Name
	if len(sorted) > 1 && sorted[1].unit() == even.unit() {
		value |= uint32(sorted[1].Counter.ID) << 10
		names += ", " + sorted[1].Counter.Name
	}
	b.set(wirings[even.block.Name].selects[even.slot/2], value,
		"%s select, from slot %d: %s", even.block.Name, even.slot, names)
}

func (b *builder) sqSelect(e placed) {
	b.set(wirings["SQ"].selects[e.slot], sqSelect|uint32(e.Counter.ID),
		"SQ_PERFCOUNTER%d_SELECT: %s", e.slot, e.Counter.Name)
}

func (b *builder) sqControls() {
	b.set(regSQMask, sqEveryCU, "SQ_PERFCOUNTER_MASK: every compute unit")
	b.set(regSQControl, sqControl, "SQ_PERFCOUNTER_CTRL: shader stages and VMIDs to count")
}
