package trace

import (
	"math"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
)

// The most that a launch can have on any AMD GPU.
const (
	MaxWorkgroup = 1024
	maxVGPRs     = 1024
	maxLDSBytes  = 320 << 10
)

// Volume returns the product of the three sides of a grid or a workgroup. A side of 0 counts as 1.
func Volume(size [3]uint32) float64 {
	return float64(max(size[0], 1)) * float64(max(size[1], 1)) * float64(max(size[2], 1))
}

// checkSize makes unknown the parts of a launch that no GPU could have run.
func (f *File) checkSize(d *storedDispatch) {
	r := d.resources
	badGrid := Volume(d.workgroup) > MaxWorkgroup || max(d.grid[0], d.grid[1], d.grid[2]) == math.MaxUint32
	badResources := uint64(r.VGPRs)+uint64(r.AGPRs) > maxVGPRs || r.LDSBytes > maxLDSBytes
	if badGrid {
		d.grid, d.workgroup = [3]uint32{}, [3]uint32{}
	}
	if badResources {
		d.resources = capture.Resources{}
	}
	if badGrid || badResources {
		f.oversized++
	}
}

func (f *File) findOversized() {
	if f.oversized > 0 {
		f.join.find(capture.NoteImpossibleSize, true, "%s gives %s a launch size that no GPU can run, such as a "+
			"workgroup of over 1,024 work-items. Those sizes are taken as unknown, and no verdict rests on them.",
			f.Path, text.Plural(f.oversized, "kernel"))
	}
}
