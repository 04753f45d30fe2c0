package board

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// The file gpu_metrics is the firmware's table of metrics: one of the structures gpu_metrics_v1_N of the kernel's
// kgd_pp_interface.h. It is little-endian, and begins with a 16-bit size, a format and a revision.
// All ones in a field means that there is no value.

// field is where some values of one width lie in a table. The zero field is absent.
type field struct{ offset, width, count int }

// layout is the fields of one revision that are used.
type layout struct {
	temperature, memoryTemperature, power, energy, stamp field
	// ticks counts the firmware's rounds. The others count those in which a limit held the clock down.
	ticks, powerTicks field
	// heatTicks are for the processor's hot signal, the socket, the voltage regulators and the memory.
	heatTicks           [4]field
	xgmiRead, xgmiWrite field
}

const xgmiLinks = 8

// fixedLayout describes the revisions from 4 to 8. ticks is 0 in those that do not count throttling.
func fixedLayout(energy, ticks, xgmi int) layout {
	l := layout{
		temperature: field{4, 2, 1}, memoryTemperature: field{6, 2, 1}, power: field{10, 2, 1},
		energy: field{energy, 8, 1}, stamp: field{energy + 8, 8, 1},
		xgmiRead: field{xgmi, 8, xgmiLinks}, xgmiWrite: field{xgmi + 8*xgmiLinks, 8, xgmiLinks},
	}
	if ticks != 0 {
		nth := func(n int) field { return field{ticks + 4*n, 4, 1} }
		l.ticks, l.powerTicks, l.heatTicks = nth(0), nth(2), [4]field{nth(1), nth(3), nth(4), nth(5)}
	}
	return l
}

// layouts has the revisions of format 1 that do not describe themselves. Revision 3 is that of the MI200 series.
var layouts = map[byte]layout{
	3: {
		temperature: field{6, 2, 1}, memoryTemperature: field{8, 2, 1}, power: field{22, 2, 1},
		energy: field{24, 8, 1}, stamp: field{32, 8, 1},
	},
	4: fixedLayout(24, 0, 104),
	5: fixedLayout(88, 0, 176),
	6: fixedLayout(16, 32, 128),
	7: fixedLayout(24, 40, 136),
	8: fixedLayout(24, 40, 136),
}

// describedRevision is the one that lists its own fields.
const describedRevision = 9

var errShort = errors.New("it is cut short")

// describedLayout reads the fields of revision 9. After their number, each is a 64-bit tag and then its values, with no
// padding. A tag has the number of values in bits 0 to 9, an amdgpu_metrics_attr_id in 10 to 19, and a type in 20 to
// 23. The types are unsigned and signed integers by turns, from 8 bits up.
func describedLayout(table []byte) (l layout, _ error) {
	byID := map[uint64]*field{
		0: &l.temperature, 1: &l.memoryTemperature, 3: &l.power, 7: &l.energy, 8: &l.stamp, 9: &l.ticks,
		10: &l.heatTicks[0], 11: &l.powerTicks, 12: &l.heatTicks[1], 13: &l.heatTicks[2], 14: &l.heatTicks[3],
		29: &l.xgmiRead, 30: &l.xgmiWrite,
	}
	at := 8
	for range binary.LittleEndian.Uint32(table[4:]) {
		if at+8 > len(table) {
			return l, errShort
		}
		tag := binary.LittleEndian.Uint64(table[at:])
		kind := tag >> 20 & 15
		if kind > 7 {
			return l, fmt.Errorf("it has a field of the unknown type %d", kind)
		}
		f := field{at + 8, 1 << (kind / 2), int(tag & 1023)}
		if wanted := byID[tag>>10&1023]; wanted != nil {
			*wanted = f
		}
		at = f.offset + f.width*f.count
	}
	if at > len(table) {
		return l, errShort
	}
	return l, nil
}

func layoutOf(table []byte) (layout, error) {
	if len(table) < 8 {
		return layout{}, errShort
	}
	format, revision := table[2], table[3]
	l, fixed := layouts[revision]
	switch {
	case format == 1 && revision == describedRevision:
		return describedLayout(table)
	case format != 1 || !fixed:
		return l, fmt.Errorf("it is of revision %d.%d, and this rocspm knows only 1.3 to 1.9 (a newer one may know it)",
			format, revision)
	case len(table) < max(l.stamp.offset+8, l.xgmiWrite.offset+8*l.xgmiWrite.count):
		return l, errShort
	}
	return l, nil
}

// sum adds up the values of a field that are present.
func (f field) sum(table []byte) (c Count) {
	for i := range f.count {
		var word [8]byte
		copy(word[:], table[f.offset+i*f.width:][:f.width])
		if v := binary.LittleEndian.Uint64(word[:]); v != math.MaxUint64>>(64-8*f.width) {
			c = Count{c.Value + v, true}
		}
	}
	return c
}

// level returns a power or a temperature. The second die of an MI250 gives 0 for its power, which is no value.
func (f field) level(table []byte) float64 {
	if c := f.sum(table); c.Value > 0 {
		return float64(c.Value)
	}
	return math.NaN()
}

// setFromTable leaves the state as it is if it fails.
func (s *State) setFromTable(table []byte) error {
	l, err := layoutOf(table)
	if err != nil {
		return err
	}
	s.Temperature, s.MemoryTemperature = l.temperature.level(table), l.memoryTemperature.level(table)
	s.Power, s.Energy, s.Stamp = l.power.level(table), l.energy.sum(table), l.stamp.sum(table)
	if math.IsNaN(s.Power) && s.Energy.Value == 0 { // as on the second die of an MI250
		s.Energy = Count{}
	}
	s.Ticks, s.PowerTicks = l.ticks.sum(table), l.powerTicks.sum(table)
	for i, f := range l.heatTicks {
		s.HeatTicks[i] = f.sum(table)
	}
	s.XGMIRead, s.XGMIWrite = l.xgmiRead.sum(table), l.xgmiWrite.sum(table)
	return nil
}
