package aqlprofile

import (
	"github.com/rocspm/rocspm/counters"
)

// programByBlock writes delays and selects once for each block, as AMD's 32-bit builder does.
func (b *builder) programByBlock() {
	b.writeMaxDelay()
	events := b.sorted()
	for i, e := range events {
		if i == 0 || e.block != events[i-1].block {
			b.writeDelays(e.block)
		}
	}
	b.setGfxIndex(broadcast)
	for i, e := range events {
		switch {
		case e.block.Name == "SQ":
			if e.slot == 0 {
				b.ensureGfxIndex(broadcast)
				b.writeSQControls()
			}
			b.writeSQSelect(*e)
		case e.slot%2 == 0:
			b.ensureGfxIndex(everySE | everySH | uint32(e.Instance))
			b.writePairSelect(events[i:])
		}
	}
	b.ensureGfxIndex(broadcast)
}

// programByEvent repeats a block's delays for each of its events, as AMD's 16-bit builder does.
// It leaves the same values in the same registers as programByBlock.
func (b *builder) programByEvent() {
	b.setGfxIndex(broadcast)
	b.writeMaxDelay()
	for _, e := range b.events {
		b.writeDelays(e.block)
		b.setGfxIndex(broadcast)
		if e.block.Name == "SQ" {
			b.writeSQSelect(e)
			b.writeSQControls()
		}
	}
	events := b.sorted()
	for i, e := range events {
		if e.block.Name != "SQ" && e.slot%2 == 0 {
			b.setGfxIndex(everySE | everySH | uint32(e.Instance))
			b.writePairSelect(events[i:])
		}
	}
	b.setGfxIndex(broadcast)
}

func (b *builder) writeMaxDelay() {
	b.set(regMaxDelay, targetDelays[b.product.Target].max, "RLC_SPM_PERFMON_SAMPLE_DELAY_MAX")
}

// writeDelays programs the delay of every instance that AMD declares for a block, whether or not it was
// requested.
func (b *builder) writeDelays(block counters.Block) {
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
			b.setGfxIndex(index)
			b.set(wirings[block.Name].delay, delay, "RLC_SPM_%s_PERFMON_SAMPLE_DELAY", block.Name)
		}
	}
}

// writePairSelect programs the select register of the first event in sorted, which is in an even slot. The
// register also serves the following odd slot, if an event uses that.
func (b *builder) writePairSelect(sorted []*placedEvent) {
	even := sorted[0]
	value, names := selectClamp16|uint32(even.Counter.ID), even.Counter.Name
	if len(sorted) > 1 && sorted[1].blockInstance() == even.blockInstance() {
		value |= uint32(sorted[1].Counter.ID) << 10
		names += ", " + sorted[1].Counter.Name
	}
	b.set(wirings[even.block.Name].selects[even.slot/2], value,
		"%s select, from slot %d: %s", even.block.Name, even.slot, names)
}

func (b *builder) writeSQSelect(e placedEvent) {
	b.set(wirings["SQ"].selects[e.slot], sqSelect|uint32(e.Counter.ID),
		"SQ_PERFCOUNTER%d_SELECT: %s", e.slot, e.Counter.Name)
}

func (b *builder) writeSQControls() {
	b.set(regSQMask, sqEveryCU, "SQ_PERFCOUNTER_MASK: every compute unit")
	b.set(regSQControl, sqControl, "SQ_PERFCOUNTER_CTRL: shader stages and VMIDs to count")
}
