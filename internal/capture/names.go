package capture

import (
	"slices"
	"strings"
)

// keyColumns are those of the lossless table that hold no counter. Format 1 forbids only these
// as names of a stream's columns, so the list must not grow.
var keyColumns = []string{"gpu", "xcc", "time_ns", "gpu_ticks", "flags"}

// otherColumns are those that summed tables, datasets and the lists of kernels add.
var otherColumns = []string{"host", "rank", "wall_time", "samples", "duration_ns", "coverage", "name", "calls"}

// Reserved reports whether a table has a column of its own by this name, in any letter case,
// which SQL ignores.
func Reserved(name string) bool {
	name = strings.ToLower(name)
	return slices.Contains(keyColumns, name) || slices.Contains(otherColumns, name)
}
