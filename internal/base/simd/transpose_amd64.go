//go:build !purego

package simd

import "slices"

//go:noescape
func transposeAVX2(dst []uint16, src []byte, stride, rows int, groups []laneGroup)

func (t *Transposer) transpose(dst []uint16, pitch int, src []byte, rows int) {
	if useAVX2 && rows >= tile && len(t.offsets) > 0 {
		transposeAVX2(dst, src, t.stride, rows, t.groups(pitch))
	} else {
		t.transposeGo(dst, pitch, src, rows)
	}
}

// vectorPlan is what a Transposer keeps for the AVX2 kernel.
type vectorPlan struct {
	// order lists the columns by the offset of their lanes.
	order []int
	plan  []laneGroup
	// planned is the pitch for which plan was computed.
	planned int
}

// laneGroup describes eight adjacent lanes. from is their offset in a row, and to has the offset of each one's
// column in the destination, all in bytes.
type laneGroup struct {
	from uint32
	to   [8]uint32
}

// groups returns the lanes eight at a time, with their places in columns that are pitch apart.
func (t *Transposer) groups(pitch int) []laneGroup {
	if t.planned == pitch {
		return t.plan
	}
	if t.order == nil {
		t.order = t.byOffset()
	}
	t.plan, t.planned = t.plan[:0], pitch
	unwanted := uint32(2 * pitch * len(t.offsets))
	for _, column := range t.order {
		offset, last := t.offsets[column], len(t.plan)-1
		if last < 0 || t.plan[last].from != uint32(offset&^15) || t.plan[last].to[offset%16/2] != unwanted {
			t.plan = append(t.plan, laneGroup{from: uint32(offset &^ 15)})
			last++
			Fill(t.plan[last].to[:], unwanted)
		}
		t.plan[last].to[offset%16/2] = uint32(2 * pitch * column)
	}
	return t.plan
}

// byOffset returns the columns in the order of their lanes.
func (t *Transposer) byOffset() []int {
	columns := make([]int, len(t.offsets))
	for i := range columns {
		columns[i] = i
	}
	slices.SortFunc(columns, func(a, b int) int { return t.offsets[a] - t.offsets[b] })
	return columns
}
