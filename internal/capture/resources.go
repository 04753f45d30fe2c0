package capture

import (
	"bytes"
	"slices"
)

// A trace record may end with its kernels' resources: a tag, the number of distinct sets, each set as
// five numbers, and then each kernel's position among them. Without that part, all are unknown.
const resourcesTag = "RSRC"

func appendResources(dst []byte, kernels []Kernel) []byte {
	if !slices.ContainsFunc(kernels, func(k Kernel) bool { return k.Resources != Resources{} }) {
		return dst
	}
	var sets, uses []byte
	positions := map[Resources]int{}
	for i := range kernels {
		r := kernels[i].Resources
		position, known := positions[r]
		if !known {
			position = len(positions)
			positions[r] = position
			sets = appendInts(sets, int64(r.VGPRs), int64(r.AGPRs), int64(r.SGPRs))
			sets = appendInts(sets, int64(r.LDSBytes), int64(r.ScratchBytes))
		}
		uses = appendInts(uses, int64(position))
	}
	dst = appendInts(append(dst, resourcesTag...), int64(len(positions)))
	return append(append(dst, sets...), uses...)
}

func (c *cursor) resources(kernels []Kernel) {
	rest, tagged := bytes.CutPrefix(c.rest, []byte(resourcesTag))
	if !tagged {
		return
	}
	c.rest = rest
	next := func() uint32 { return uint32(c.int64()) }
	sets := make([]Resources, c.count(5))
	for i := range sets {
		sets[i] = Resources{next(), next(), next(), next(), next()}
	}
	for i := range kernels {
		position := c.int()
		if position < 0 || position >= len(sets) {
			c.short = true
			return
		}
		kernels[i].Resources = sets[position]
	}
}
