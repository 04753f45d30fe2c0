package events

import (
	"encoding/json"
	"fmt"

	"github.com/rocspm/rocspm/internal/capture"
)

// Kind is the kind of an event.
type Kind string

// The kinds.
const (
	Kernel Kind = "kernel"
	Range  Kind = "range"
	Mark   Kind = "mark"
)

// Key is what like events have in common. Ranges and marks have only a kind and a name. A kernel may work
// at another rate with each grid, so its key has all that a trace says of the launch.
// Reduced captures store keys under these JSON names.
type Key struct {
	Kind Kind `json:"kind"`
	// Name is demangled.
	Name string `json:"name"`
	// GPU is a Device.Index.
	GPU int `json:"gpu,omitempty"`
	Shape
	Operator string `json:"operator,omitempty"`
	Hidden   Hidden `json:"-"`
	// Ranges names those that the kernel was launched in. It is empty without Options.SplitByRange.
	Ranges RangeNames `json:"-"`
}

// Hidden is the set of filters that a kernel fails. It is 0 for a kernel that is shown.
type Hidden uint8

// The filters.
const (
	ByFilter Hidden = 1 << iota
	ByRange
)

// Shape is the size of a launch, and what each of its workgroups occupies.
type Shape struct {
	// Grid and Workgroup are in work-items. They are zero if they are unknown.
	Grid      [3]uint32 `json:"grid,omitzero"`
	Workgroup [3]uint32 `json:"workgroup,omitzero"`
	Resources Resources `json:"resources,omitzero"`
}

// GridText returns the grid and the workgroup as "4096x8x1/256x1x1", or "" if the grid is unknown.
func (s *Shape) GridText() string {
	if s.Grid == [3]uint32{} {
		return ""
	}
	g, w := s.Grid, s.Workgroup
	return fmt.Sprintf("%dx%dx%d/%dx%dx%d", g[0], g[1], g[2], w[0], w[1], w[2])
}

// Workgroups returns how many there are and their size, or zeros if either is unknown.
func (s *Shape) Workgroups() (count int64, size int) {
	if s.Grid[0] == 0 || s.Workgroup[0] == 0 {
		return 0, 0
	}
	count, size = 1, 1
	for i := range s.Grid {
		side := int64(max(s.Workgroup[i], 1))
		count *= (int64(max(s.Grid[i], 1)) + side - 1) / side
		size *= int(side)
	}
	return count, size
}

// Resources is capture.Resources, with a list of five numbers as its JSON.
type Resources capture.Resources

// MarshalJSON implements json.Marshaler.
func (r Resources) MarshalJSON() ([]byte, error) {
	return json.Marshal([...]uint32{r.VGPRs, r.AGPRs, r.SGPRs, r.LDSBytes, r.ScratchBytes})
}

// UnmarshalJSON implements json.Unmarshaler.
func (r *Resources) UnmarshalJSON(data []byte) error {
	var v [5]uint32
	err := json.Unmarshal(data, &v)
	*r = Resources{VGPRs: v[0], AGPRs: v[1], SGPRs: v[2], LDSBytes: v[3], ScratchBytes: v[4]}
	return err
}
