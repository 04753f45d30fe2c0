package kernels

import (
	"fmt"

	"github.com/rocspm/rocspm/internal/capture"
)

// maxVariants is how many variants are kept apart. Later ones lose their shape, and after as many
// again their operator.
const maxVariants = 30_000

const noVariant = -1

// variant is the calls of a kernel that nothing tells apart. One name may work at another rate
// with each grid, so variants are what is fitted, and entries are sums of them.
type variant struct {
	variantKey
	counts
	firstNs int64 // when its first call began
	twin    int32 // the same, but hidden; 0 until there is one
	fold    *folding
}

type variantKey struct {
	account, gpu int32
	shape
	hidden   bool // by a filter
	operator string
}

type shape struct {
	grid, workgroup [3]uint32
	resources       capture.Resources
}

type variants struct {
	all []*variant
	ids map[variantKey]int32
}

func (vs *variants) find(key variantKey) int32 {
	id, known := vs.ids[key]
	if known {
		return id
	}
	if len(vs.all) >= maxVariants {
		key.shape = shape{}
	}
	if len(vs.all) >= 2*maxVariants && key.operator != "" {
		key.operator = otherName
	}
	if id, known = vs.ids[key]; known {
		return id
	}
	if vs.ids == nil {
		vs.ids = map[variantKey]int32{}
	}
	vs.ids[key] = vs.add(key)
	return vs.ids[key]
}

func (vs *variants) add(key variantKey) int32 {
	vs.all = append(vs.all, &variant{variantKey: key})
	return int32(len(vs.all) - 1)
}

// hiddenTwin returns the variant for those calls of another that are outside Options.Range.
func (vs *variants) hiddenTwin(id int32) int32 {
	v := vs.all[id]
	if v.twin == 0 {
		key := v.variantKey
		key.hidden = true
		v.twin = vs.add(key)
	}
	return v.twin
}

// text returns Shape.Grid.
func (s *shape) text() string {
	if s.grid == [3]uint32{} {
		return ""
	}
	g, w := s.grid, s.workgroup
	return fmt.Sprintf("%dx%dx%d/%dx%dx%d", g[0], g[1], g[2], w[0], w[1], w[2])
}

// workgroups returns how many there are and their size, or zeros if either is unknown.
func (s *shape) workgroups() (count int64, size int) {
	if s.grid[0] == 0 || s.workgroup[0] == 0 {
		return 0, 0
	}
	count, size = 1, 1
	for i := range s.grid {
		side := int64(max(s.workgroup[i], 1))
		count *= (int64(max(s.grid[i], 1)) + side - 1) / side
		size *= int(side)
	}
	return count, size
}
