package host

import (
	"strings"

	"github.com/rocspm/rocspm/counters"
)

// BoardFolders lists the folders of sysfs that may have the sensors of the GPU's board, the likeliest first.
// The partitions of a board have the same last one.
func (g GPU) BoardFolders() []string { return g.node().BoardFolders() }

// Partitions returns the number of GPUs that the GPU's board is cut into, whether or not this process sees them.
func (g GPU) Partitions() int {
	model, _, partitioned := strings.Cut(g.Product.Name, "-")
	if whole, err := counters.Lookup(model); partitioned && err == nil {
		return whole.XCCs / g.Product.XCCs
	}
	return 1
}
