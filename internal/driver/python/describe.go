package python

import (
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
)

// Recording is what the headers of one recording's captures say of it.
type Recording struct {
	// Files are indexes into the paths, with the earliest capture first. Snapshots and pieces make several.
	Files        []int `json:"files"`
	StartNs      int64 `json:"start_ns"`
	ResolutionNs int64 `json:"resolution_ns"`
	Simulated    bool  `json:"simulated"`
	// Window is the one that was asked about, so that the package need not parse times.
	Window capture.Window `json:"window"`

	header *capture.Header
}

// Describe reads the header of each capture, and no more.
func Describe(paths []string, window capture.Window) (all []Recording, _ error) {
	for file, path := range paths {
		src, err := ingest.Open(path)
		if err != nil {
			return nil, err
		}
		h := src.Header()
		_ = src.Close() // It was only read.
		switch i := slices.IndexFunc(all, func(r Recording) bool { return capture.SameRecording(r.header, h) }); {
		case i < 0:
			all = append(all, Recording{[]int{file}, h.StartNs, int64(h.Resolution), h.Simulated, window, h})
		case h.StartNs < all[i].StartNs:
			all[i].Files, all[i].StartNs = slices.Insert(all[i].Files, 0, file), h.StartNs
		default:
			all[i].Files = append(all[i].Files, file)
		}
	}
	return all, nil
}
