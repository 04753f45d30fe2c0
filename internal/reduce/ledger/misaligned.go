package ledger

import (
	"fmt"
	"strconv"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/fit"
)

// Misalignment returns the warning for the GPUs whose kernels fit their samples at no offset, or "" if there are none.
func (l *Ledger) Misalignment() string {
	var gpus []string
	for _, index := range l.Misaligned {
		gpus = append(gpus, strconv.Itoa(index))
	}
	if gpus == nil {
		return ""
	}
	return fmt.Sprintf("The trace's kernels do not fit the samples of GPU %s at any clock offset up to %s, so they "+
		"have times and counts, but no metrics or verdicts. Check that the trace is of this run, host and GPU, "+
		"and has all the kernels, or record with rocspm's own tracing.", text.List(gpus), text.Duration(fit.ReachNs))
}
