package html

import (
	"hash/fnv"
	"slices"
	"strconv"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/symbol"
)

// lanes is the kernels, ranges and marks of a capture.
type lanes struct {
	Lanes []lane     `json:"lanes"`
	Names []spanName `json:"names"`
}

type lane struct {
	Title  string `json:"title"`
	Kernel bool   `json:"kernel"`
	GPU    int    `json:"gpu"`
	PID    int    `json:"pid"`
	// Spans has four numbers for each: its distance from the end of the one before, its length, the
	// position of its name, and how many events it stands for, negated if they have several names.
	Spans []int64 `json:"spans"`
}

type spanName struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

// NameID stands for a kernel's or a range's name in a page and in its address.
func NameID(kernel bool, name string) string {
	h := fnv.New64a()
	_, _ = h.Write([]byte(name)) // never fails
	kind := "r"
	if kernel {
		kind = "k"
	}
	return kind + strconv.FormatUint(h.Sum64(), 36)
}

// Lanes returns what a served page takes, as JSON, for the events of a capture that started at startNs.
func Lanes(all []events.Lane, startNs int64) any { return newLanes(all, startNs, 1) }

// newLanes joins so many spans at a time.
func newLanes(all []events.Lane, startNs int64, join int) lanes {
	type key struct {
		kernel bool
		name   string
	}
	out := lanes{Lanes: []lane{}, Names: []spanName{}}
	positions := map[key]int64{}
	position := func(k key) int64 {
		if _, known := positions[k]; !known {
			positions[k] = int64(len(out.Names))
			text := k.name
			if k.kernel {
				text = symbol.ShortName(text)
			}
			out.Names = append(out.Names, spanName{NameID(k.kernel, k.name), term.Shorten(text, 120)})
		}
		return positions[k]
	}
	for _, from := range all {
		l := lane{from.Title, from.Kind == events.KernelLane, from.GPU, from.PID, []int64{}}
		end := startNs
		for spans := range slices.Chunk(from.Spans, join) {
			s := events.JoinSpans(spans)
			if s.Mixed {
				s.Count = -s.Count
			}
			l.Spans = append(l.Spans, s.BeginNs-end, s.EndNs-s.BeginNs, position(key{l.Kernel, s.Name}), s.Count)
			end = s.EndNs
		}
		out.Lanes = append(out.Lanes, l)
	}
	return out
}
