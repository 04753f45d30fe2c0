package aqlprofile_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
)

// machine runs dwords into registers. It shares no code or table with the planner, or with pm4.
type machine struct {
	index     uint32
	registers map[[2]uint32]uint32 // by GRBM_GFX_INDEX and address
	rams      map[uint32][]uint16  // by data port
	control   []string             // the writes and flushes whose order matters
}

func execute(dwords []uint32) *machine {
	m := &machine{registers: map[[2]uint32]uint32{}, rams: map[uint32][]uint16{}}
	for len(dwords) > 0 {
		size := int(dwords[0]>>16&0x3FFF) + 2
		switch dwords[0] >> 8 & 0xFF {
		case 0x10:
			size = 1
		case 0x46:
			m.control = append(m.control, "flush")
		case 0x76:
			m.write(0x2C00+dwords[1], dwords[2])
		case 0x79:
			m.write(0xC000+dwords[1], dwords[2])
		case 0x37:
			for _, d := range dwords[4:size] {
				m.rams[dwords[2]] = append(m.rams[dwords[2]], uint16(d), uint16(d>>16))
			}
		default:
			panic(fmt.Sprintf("header %08x", dwords[0]))
		}
		dwords = dwords[size:]
	}
	return m
}

func (m *machine) write(address, value uint32) {
	switch address {
	case 0xC200:
		m.index = value
		return
	case 0xD808, 0xDCBF, 0x2E0B:
		m.control = append(m.control, fmt.Sprintf("%X=%X", address, value))
	}
	m.registers[[2]uint32{m.index, address}] = value
}

// source says what the hardware would put at a byte offset of a segment.
func (m *machine) source(offset int) string {
	sizes := m.registers[[2]uint32{0xE0000000, 0xDC84}]
	globalLanes, seLanes := int(sizes>>11&31)*16, int(sizes>>16&31)*16
	lane, se, ram := offset/2, -1, m.rams[0xDC9C]
	blocks := map[uint16]string{1: "CPC", 2: "CPF", 4: "TCC", 5: "TCA"}
	if lane >= globalLanes {
		lane, se, ram = (lane-globalLanes)%seLanes, (lane-globalLanes)/seLanes, m.rams[0xDC86]
		blocks = map[uint16]string{5: "TA", 6: "TD", 7: "TCP", 8: "SPI", 9: "SQ"}
	}
	slot, block, instance := uint32(ram[lane]&63), blocks[ram[lane]>>6&31], uint32(ram[lane]>>11)
	if block == "" || int(slot)%2 != lane/16%2 {
		return "nothing"
	}
	if block == "SQ" {
		return fmt.Sprint(block, se, 0, m.registers[[2]uint32{0xE0000000, 0xD9C0 + slot/2}]&0x1FF, slot%2 == 1)
	}
	address := map[string][]uint32{
		"CPC": {0xD809}, "CPF": {0xD807}, "TCA": {0xDB90, 0xDB91}, "TCC": {0xDB80, 0xDB81},
		"SPI": {0xD980, 0xD984, 0xD981}, "TA": {0xDAC0}, "TCP": {0xDB40, 0xDB41}, "TD": {0xDB00},
	}[block][slot/2]
	selected := m.registers[[2]uint32{0xA0000000 | instance, address}]
	return fmt.Sprint(block, se, instance, selected>>(slot%2*10)&0x3FF, false)
}

// randomEvents fills a random share of a product's slots, in random order.
func randomEvents(r *rand.Rand, p counters.Product) []counters.Event {
	var events []counters.Event
	fill := r.Float64() * 1.2
	for _, b := range p.Blocks() {
		choices := slices.DeleteFunc(p.Counters(), func(c counters.Counter) bool { return c.Block != b.Name })
		for i := range b.Addressable * b.Slots {
			if r.Float64() < fill || len(events) == 0 {
				events = append(events, counters.Event{Counter: choices[r.IntN(len(choices))], Instance: i / b.Slots})
			}
		}
	}
	r.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	return events
}

func TestColumnsAreWhatTheRegistersStream(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	order := []string{"DCBF=1", "flush", "D808=20", "flush", "flush", "2E0B=1", "D808=10", "flush"}
	for i := range 33 {
		p := must(counters.Lookup(counters.Models()[i%len(counters.Models())]))
		events := randomEvents(r, p)
		var states []*machine
		for _, bits := range []int{16, 32} {
			l := must(aqlprofile.Plan(p, events, aqlprofile.Options{SQBits: bits}))
			m := execute(must(l.Start().Encode()))
			states = append(states, m)
			if !slices.Equal(m.control, order) || m.index != 0xE0000000 {
				t.Fatalf("control writes %v leave index %x", m.control, m.index)
			}
			checkColumns(t, l, m, events)
		}
		if !maps.Equal(states[0].registers, states[1].registers) {
			t.Fatalf("%s: the two widths leave different registers", p.Name)
		}
	}
}

func checkColumns(t *testing.T, l *aqlprofile.Layout, m *machine, events []counters.Event) {
	t.Helper()
	missing := map[counters.Event]bool{}
	for _, e := range events {
		missing[e] = true
	}
	for _, c := range l.Columns() {
		delete(missing, counters.Event{Counter: c.Counter, Instance: c.Instance})
		for half := range c.Bits / 16 {
			offset, want := c.Offset+32*half, fmt.Sprint(c.Counter.Block, c.SE, c.Instance, c.Counter.ID, half == 1)
			if got := m.source(offset); got != want || offset < 8 || offset >= l.SegmentSize() {
				t.Fatalf("%s, %d-bit SQ: byte %d holds %s, want %s for %s",
					l.Product.Name, l.SQBits, offset, got, want, c.Name)
			}
		}
	}
	if len(missing) > 0 {
		t.Fatalf("no column for %v", missing)
	}
}
