package aqlprofile

import (
	"cmp"
	"fmt"
	"slices"
)

// A sample is made of lines of 16 lanes of 16 bits. A muxsel (multiplexer select) is the word that
// picks the counter that feeds one lane:
//
//	15 ... 11 | 10 ... 6 | 5 ... 0
//	instance  | block    | slot
const (
	lineLanes = 16
	lineBytes = 2 * lineLanes
	// maxLines limits each part of a sample. The size fields have 5 bits, and lines come in pairs.
	maxLines = 30

	muxTimestamp = 0xF0F0
	muxUnused    = 0xFFFF
	// muxNoHigh is what AMD's 16-bit builder selects in place of an SQ counter's high half.
	muxNoHigh = 0x0000
)

// muxRAM holds the muxsels of the global part of a sample, or of each shader engine's part. Even slots can
// reach only even lines, and odd slots only odd lines, so each parity has its own list.
type muxRAM [2][]uint16

// add gives a muxsel the next lane of that parity, and returns the lane.
func (m *muxRAM) add(parity int, muxsel uint16) int {
	m[parity] = append(m[parity], muxsel)
	return lane(parity, len(m[parity])-1)
}

// lane returns the lane of the muxsel at a position in the list of that parity.
func lane(parity, position int) int {
	return (position/lineLanes*2+parity)*lineLanes + position%lineLanes
}

func (m *muxRAM) lines() int {
	return 2 * ((max(len(m[0]), len(m[1])) + lineLanes - 1) / lineLanes)
}

// image returns the RAM's content, with the unused dword that AMD ends it with.
func (m *muxRAM) image() []uint32 {
	lanes := slices.Repeat([]uint16{muxUnused}, m.lines()*lineLanes+2)
	for parity, muxsels := range m {
		for i, muxsel := range muxsels {
			lanes[lane(parity, i)] = muxsel
		}
	}
	dwords := make([]uint32, len(lanes)/2)
	for i := range dwords {
		dwords[i] = uint32(lanes[2*i]) | uint32(lanes[2*i+1])<<16
	}
	return dwords
}

// sorted returns the events by block name, instance and slot.
func (p *plan) sorted() []*placedEvent {
	events := make([]*placedEvent, len(p.events))
	for i := range events {
		events[i] = &p.events[i]
	}
	slices.SortFunc(events, func(a, b *placedEvent) int {
		return cmp.Or(cmp.Compare(a.block.Name, b.block.Name), a.Instance-b.Instance, a.slot-b.slot)
	})
	return events
}

// assignLanes gives each event its lane. The first four global lanes hold the timestamp.
func (p *plan) assignLanes() error {
	for range 4 {
		p.global.add(0, muxTimestamp)
	}
	// 32-bit counters go first, while both lists are equally long, so that each high half lands
	// exactly one line after its low half.
	events := p.sorted()
	slices.SortStableFunc(events, func(a, b *placedEvent) int { return b.bits - a.bits })
	for _, e := range events {
		ram := &p.global
		if e.block.PerSE {
			ram = &p.se
		}
		source := uint16(e.Instance)<<11 | wirings[e.block.Name].mux<<6
		if e.block.Name != "SQ" {
			e.lane = ram.add(e.slot%2, source|uint16(e.slot))
			continue
		}
		low, high := source|uint16(2*e.slot), uint16(muxNoHigh)
		if p.wideSQ {
			high = low + 1
		}
		e.lane = ram.add(0, low)
		ram.add(1, high)
	}
	if lines := max(p.global.lines(), p.se.lines()); lines > maxLines {
		return fmt.Errorf("the counters need %d lines of muxsel RAM, and it has %d: ask for fewer instances",
			lines, maxLines)
	}
	return nil
}
