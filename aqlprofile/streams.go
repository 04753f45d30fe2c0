package aqlprofile

import (
	"fmt"

	"github.com/rocspm/rocspm/pm4"
)

// Start returns the commands that program the counters and start sampling. Each XCC runs them
// against its own registers. The stream is empty unless Plan made the layout.
func (l *Layout) Start() pm4.Stream { return l.plan.start().stream }

// Stop returns the commands that stop sampling. The interval in progress is not sampled.
func (l *Layout) Stop() pm4.Stream { return l.plan.stop().stream }

// Comments returns what each packet of Start and of Stop is for.
func (l *Layout) Comments() (start, stop []string) {
	return l.plan.start().comments, l.plan.stop().comments
}

// builder collects the packets of a plan. It follows AMD's two builders dword for dword: the one
// that streams 32-bit SQ counters, and the one that streams 16.
type builder struct {
	*plan
	stream   pm4.Stream
	comments []string
	// index is the value that the packets so far leave in GRBM_GFX_INDEX.
	index uint32
}

func (p *plan) start() *builder {
	b := &builder{plan: p}
	if len(p.events) == 0 {
		return b
	}
	b.set(regPerfmonClock, 1, "RLC_PERFMON_CLK_CNTL: counter clock on")
	b.stopSPM()
	b.flush()
	b.set(regSPMControl, uint32(p.interval)<<16|ringStallAndInterrupt,
		"RLC_SPM_PERFMON_CNTL: sample every %d cycles, stall when the ring is full", p.interval)
	if p.wideSQ {
		b.programByBlock()
	} else {
		b.programByEvent()
	}
	b.writeSegmentSizes()
	b.writeMuxsels()
	b.flush()
	b.set(regComputePerfcountEnable, 1, "COMPUTE_PERFCOUNT_ENABLE: count this queue's waves")
	b.set(regPerfmonControl, spmRunning, "CP_PERFMON_CNTL: start SPM")
	b.flush()
	return b
}

func (p *plan) stop() *builder {
	b := &builder{plan: p}
	if len(p.events) > 0 {
		b.stopSPM()
		b.set(regPerfmonClock, 0, "RLC_PERFMON_CLK_CNTL: counter clock off")
	}
	return b
}

func (b *builder) stopSPM() {
	b.setGfxIndex(broadcast)
	b.flush()
	b.set(regPerfmonControl, spmStopped, "CP_PERFMON_CNTL: stop SPM")
}

func (b *builder) writeSegmentSizes() {
	global, se := uint32(b.global.lines()), uint32(b.se.lines())
	// The fourth shader engine has no field: it takes what the total leaves.
	b.set(regSegmentSize, (global+4*se)|global<<11|se<<16|se<<21|se<<26,
		"RLC_SPM_PERFMON_SEGMENT_SIZE: %d global lines, %d for each SE", global, se)
	if b.product.SEs > 4 {
		b.set(regSegmentSizeCore1, 4*se|se<<12|se<<17|se<<22|se<<27,
			"RLC_SPM_PERFMON_SEGMENT_SIZE_CORE1: %d lines for each of SEs 4 to 7", se)
	}
}

func (b *builder) writeMuxsels() {
	const rewind = "RLC_SPM_%s_MUXSEL_ADDR: first line"
	load := func(part string, address, data pm4.Register, ram muxRAM) {
		b.set(address, 0, rewind, part)
		b.add(pm4.WriteRegister{Register: data, Data: ram.image()},
			"RLC_SPM_%s_MUXSEL_DATA: %d lines", part, ram.lines())
		b.add(pm4.Nop{}, "padding")
	}
	load("GLOBAL", regGlobalMuxAddress, regGlobalMuxData, b.global)
	load("SE", regSEMuxAddress, regSEMuxData, b.se)
	b.set(regGlobalMuxAddress, 0, rewind, "GLOBAL")
	b.set(regSEMuxAddress, 0, rewind, "SE")
}

// setGfxIndex chooses the hardware that the following writes reach.
func (b *builder) setGfxIndex(index uint32) {
	b.index = index
	switch instance := index & 0xFF; {
	case index == broadcast:
		b.set(regGfxIndex, index, "GRBM_GFX_INDEX: broadcast")
	case index&everySE != 0:
		b.set(regGfxIndex, index, "GRBM_GFX_INDEX: every SE, instance %d", instance)
	case index&everySH != 0:
		b.set(regGfxIndex, index, "GRBM_GFX_INDEX: SE %d, instance %d", index>>16&0xFF, instance)
	default:
		b.set(regGfxIndex, index, "GRBM_GFX_INDEX: instance %d", instance)
	}
}

// ensureGfxIndex is like setGfxIndex, but writes nothing if the register already has that value.
func (b *builder) ensureGfxIndex(index uint32) {
	if b.index != index {
		b.setGfxIndex(index)
	}
}

func (b *builder) flush() { b.add(pm4.PartialFlush{}, "wait until this queue is idle") }

func (b *builder) set(r pm4.Register, value uint32, comment string, args ...any) {
	b.add(pm4.SetRegister{Register: r, Value: value}, comment, args...)
}

func (b *builder) add(p pm4.Packet, comment string, args ...any) {
	b.stream = append(b.stream, p)
	b.comments = append(b.comments, fmt.Sprintf(comment, args...))
}
