package sim

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/pm4"
)

// The registers that the simulator gives meaning to. They are stated here a second time, apart
// from the planner's, so that each checks the other.
const (
	regGfxIndex     = 0xC200
	regPerfmonCntl  = 0xD808
	regSPMCntl      = 0xDC80
	regSegmentSize  = 0xDC84
	regSEMuxAddress = 0xDC85
	regSEMuxData    = 0xDC86
	regMuxAddress   = 0xDC9B
	regMuxData      = 0xDC9C
	regCounterClock = 0xDCBF

	stateRunning = 0x10 // in regPerfmonCntl
	stateStopped = 0x20

	broadcastInstances = 1 << 30 // in regGfxIndex
	muxTimestamp       = 0xF0F0
	lineLanes          = 16
)

// source is a block as a muxsel names it.
type source struct {
	block   string
	selects []pm4.Register
}

var (
	globalSources = map[uint16]source{
		1: {"CPC", []pm4.Register{0xD809}},
		2: {"CPF", []pm4.Register{0xD807}},
		4: {"TCC", []pm4.Register{0xDB80, 0xDB81}},
		5: {"TCA", []pm4.Register{0xDB90, 0xDB91}},
	}
	seSources = map[uint16]source{
		5: {"TA", []pm4.Register{0xDAC0}},
		6: {"TD", []pm4.Register{0xDB00}},
		7: {"TCP", []pm4.Register{0xDB40, 0xDB41}},
		8: {"SPI", []pm4.Register{0xD980, 0xD984, 0xD981}},
		9: {"SQ", []pm4.Register{0xD9C0, 0xD9C1, 0xD9C2, 0xD9C3, 0xD9C4, 0xD9C5, 0xD9C6, 0xD9C7}},
	}
)

type registerKey struct {
	pm4.Register
	instance int // -1 when written to all
}

// registers is the state of one XCC. Every XCC runs the same commands, so one stands for all.
type registers struct {
	values           map[registerKey]uint32
	index            uint32
	globalMux, seMux [32 * lineLanes]uint16
}

func (r *registers) get(reg pm4.Register, instance int) uint32 {
	if value, ok := r.values[registerKey{reg, instance}]; ok {
		return value
	}
	return r.values[registerKey{reg, -1}]
}

func (r *registers) set(reg pm4.Register, value uint32) error {
	switch {
	case reg == regGfxIndex:
		r.index = value
	case reg == regMuxData:
		return r.fill(r.globalMux[:], regMuxAddress, value)
	case reg == regSEMuxData:
		return r.fill(r.seMux[:], regSEMuxAddress, value)
	case r.index&broadcastInstances != 0:
		r.values[registerKey{reg, -1}] = value
	default:
		r.values[registerKey{reg, int(r.index & 0xFF)}] = value
	}
	return nil
}

// fill writes two muxsels at the RAM's address register, and advances it.
func (r *registers) fill(ram []uint16, address pm4.Register, value uint32) error {
	at := 2 * int(r.get(address, -1))
	if at >= len(ram) {
		return errors.New("a write past the end of a muxsel RAM")
	}
	ram[at], ram[at+1] = uint16(value), uint16(value>>16)
	r.values[registerKey{address, -1}]++
	return nil
}

// program works out what the registers would stream.
func (r *registers) program(p counters.Product) (program, error) {
	size := r.get(regSegmentSize, -1)
	globalLines, seLines := int(size>>11&31), int(size>>16&31)
	prog := program{interval: int(r.get(regSPMCntl, -1) >> 16), segment: (globalLines + p.SEs*seLines) * 2 * lineLanes}
	switch {
	case r.get(regCounterClock, -1) != 1:
		return prog, errors.New("sampling started with the counter clock off")
	case prog.interval < 32:
		return prog, fmt.Errorf("an interval of %d cycles", prog.interval)
	case int(size&0xFF) != globalLines+4*seLines:
		return prog, fmt.Errorf("segment size register %#x does not add up", size)
	case globalLines == 0 || !slices.Equal(r.globalMux[:4], slices.Repeat([]uint16{muxTimestamp}, 4)):
		return prog, errors.New("the segment does not open with the timestamp")
	}
	names := map[counters.Counter]string{}
	for _, c := range p.Counters() {
		names[counters.Counter{Block: c.Block, ID: c.ID}] = c.Name
	}
	prog.lanes = r.lanes(names, globalSources, r.globalMux[:globalLines*lineLanes], -1, 0)
	for se := range p.SEs {
		offset := (globalLines + se*seLines) * 2 * lineLanes
		prog.lanes = append(prog.lanes, r.lanes(names, seSources, r.seMux[:seLines*lineLanes], se, offset)...)
	}
	return prog, nil
}

// lanes follows each muxsel of one part of the segment back to the event that it carries.
func (r *registers) lanes(
	names map[counters.Counter]string, sources map[uint16]source, mux []uint16, se, offset int,
) []lane {
	var lanes []lane
	for i, word := range mux {
		slot, instance := int(word&63), int(word>>11)
		src, ok := sources[word>>6&31]
		if !ok || word == muxTimestamp || slot/2 >= len(src.selects) {
			continue
		}
		selected := r.get(src.selects[slot/2], instance)
		l := lane{
			block:    src.block,
			source:   word >> 6 & 31,
			se:       se,
			instance: instance,
			low:      offset + 2*i,
			wide:     src.block == "SQ",
		}
		id := selected >> (10 * (slot % 2)) & 0x3FF
		if l.wide {
			if slot%2 == 1 {
				continue // found from its low half
			}
			if high := slices.Index(mux, word+1); high >= 0 {
				l.high = offset + 2*high
			}
		}
		if l.counter, ok = names[counters.Counter{Block: src.block, ID: int(id)}]; ok {
			lanes = append(lanes, l)
		}
	}
	return lanes
}
