package follow

import (
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

// history is all that one stream has counted on one XCC before the held samples, in rows that grow with their
// age. It is needed because a kernel is reported only when it has ended, and may have begun an hour before.
type history struct{ prefix.Sums }

const (
	// finestNs is about the length of the newest rows.
	finestNs = int64(time.Millisecond)
	// When there are more than maxEdges, rows are joined until each is up to one rowsInAge'th of its age.
	maxEdges  = 1536
	rowsInAge = 32
)

// extend adds the next batch.
func (h *history) extend(batch *prefix.Sums) {
	if h.Edges == nil {
		h.Width, h.Edges = batch.Width, []int64{batch.BeginNs()}
		h.Values = make([]float64, h.Width, h.Width*maxEdges*9/8)
	}
	before := slices.Clone(h.At(h.Rows()))
	for i, ns := range batch.Edges {
		afterGap := i == 0 && ns > h.EndNs()+2
		if afterGap || i == batch.Rows() || ns >= h.EndNs()+finestNs {
			h.Edges = append(h.Edges, max(ns, h.EndNs()))
			h.Values = append(h.Values, before...)
			simd.AddScaled(h.At(h.Rows()), batch.At(i), 1)
		}
	}
	if len(h.Edges) > maxEdges {
		h.thin()
	}
}

// thin drops edges. The sums at those that stay are still exact.
func (h *history) thin() {
	kept, now, last := 1, h.EndNs(), h.Rows()
	for i := 1; i <= last; i++ {
		if i == last || h.Edges[i+1]-h.Edges[kept-1] > (now-h.Edges[i+1])/rowsInAge {
			h.Edges[kept] = h.Edges[i]
			copy(h.At(kept), h.At(i))
			kept++
		}
	}
	h.Edges, h.Values = h.Edges[:kept], h.Values[:kept*h.Width]
}
