package trace

import (
	"maps"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
)

// Origin is what a file says of where and when it was traced. It shows which capture the file goes with.
type Origin struct {
	// Host is empty, and Rank is negative, if the file does not say.
	Host string
	Rank int
	// Agents are those that ran its kernels.
	Agents []Agent

	times         timeRange
	usesWallClock bool
}

// SetRank says which rank of a job was traced.
func (f *File) SetRank(rank int) { f.rank = &rank }

// Origin describes a file that has been read. Its Join must have no other file, and a header with no wall offset.
func (f *File) Origin() *Origin {
	o := &Origin{
		Host: f.host, Rank: -1, Agents: slices.Collect(maps.Keys(f.join.agents)),
		times: f.kernels, usesWallClock: f.usesWallClock,
	}
	if f.rank != nil {
		o.Rank = *f.rank
	}
	if !o.times.valid {
		o.times = f.others
	}
	return o
}

// OnHost reports whether the file and a capture are of one host, and whether both name theirs.
func (o *Origin) OnHost(h *capture.Header) (same, known bool) {
	theirs, ours := machines(o.Host, h)
	return theirs == ours, !anonymous.MatchString(theirs) && !anonymous.MatchString(ours)
}

// During reports whether the file has events in the time that a capture's samples cover.
func (o *Origin) During(h *capture.Header, whole *capture.Summary) bool {
	first, last := whole.FirstNs, whole.LastNs
	if o.usesWallClock {
		first, last = first+h.WallOffsetNs, last+h.WallOffsetNs
	}
	return o.times.valid && o.times.first <= last && o.times.last >= first
}

// OnGPU reports whether any of the file's kernels ran on a GPU that a capture has.
func (o *Origin) OnGPU(h *capture.Header) bool {
	return slices.ContainsFunc(o.Agents, func(a Agent) bool { return slices.ContainsFunc(h.Devices, a.matches) })
}
