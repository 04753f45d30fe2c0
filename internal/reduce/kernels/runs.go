package kernels

import (
	"encoding/binary"
	"slices"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
)

// run is a kernel with the ranges that it was launched in, keyed by its beginning.
type run struct {
	end, hostNs int64 // as in a launch
	queue       uint64
	ranges      spill.Text // an accountSet
	variant     int32
}

// accountSet is accounts in rising order, four bytes each, so that it can be kept as a text.
type accountSet string

func (s accountSet) len() int { return len(s) / 4 }

func (s accountSet) at(i int) int32 {
	return int32(binary.LittleEndian.Uint32([]byte(s[4*i : 4*i+4])))
}

// runMaker is the listener that counts an Attributor's markers, and turns its launches into runs.
type runMaker struct {
	*Attributor
	ranges  spill.Text // around the last launch
	wanted  bool       // one of them matches Options.Range
	ids     []int32
	encoded []byte
}

func (m *runMaker) begin(r openRange, s *scope) bool {
	id := m.accounts[r.name].into
	lane := laneKey{kind: RangeLane, gpu: -1, pid: r.pid, tid: r.tid}
	if r.kind == capture.Mark {
		lane.kind = MarkLane
	}
	if !r.again {
		m.accounts[id].addCall(r.end - r.begin)
		m.hostLanes.add(lane, id, r.begin, r.end)
	}
	// One open range stands for all of its name, so a scope is bounded however many never end.
	for i := 0; s != nil && i < len(s.open); i++ {
		if open := &s.open[i]; m.accounts[open.name].into == id {
			open.end = max(open.end, r.end)
			return false
		}
	}
	return true
}

func (m *runMaker) launch(l *launch, around []*scope, same bool) {
	if !same {
		m.ranges = m.sets.Put(m.encode(around))
		matches := func(id int32) bool { return m.accounts[id].wanted }
		m.wanted = m.options.Range == nil || slices.ContainsFunc(m.ids, matches)
	}
	variant := int32(l.id)
	if !m.wanted {
		variant = m.variants.hiddenTwin(variant)
	}
	m.runs.Add(l.begin, run{l.end, l.hostNs, l.queue, m.ranges, variant})
}

func (*runMaker) end(*openRange, *scope) {}

// encode returns the accountSet of the open ranges.
func (m *runMaker) encode(around []*scope) string {
	m.ids, m.encoded = m.ids[:0], m.encoded[:0]
	for _, s := range around {
		for i := range s.open {
			m.ids = append(m.ids, m.accounts[s.open[i].name].into)
		}
	}
	slices.Sort(m.ids)
	m.ids = slices.Compact(m.ids)
	for _, id := range m.ids {
		m.encoded = binary.LittleEndian.AppendUint32(m.encoded, uint32(id))
	}
	return string(m.encoded)
}
