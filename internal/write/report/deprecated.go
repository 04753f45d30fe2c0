package report

import (
	"io"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
)

// Live is an analyser of a recording.
//
// Deprecated: use an analysis.Analyser with Coarse set, and SummarizeRecording.
type Live struct{ *analysis.Analyser }

// NewLive prepares for a valid header.
//
// Deprecated: see Live.
func NewLive(h *capture.Header) (*Live, error) {
	a, err := analysis.New(h, analysis.Options{Coarse: true})
	return &Live{a}, err
}

// Print sums the recording up. Call it after Close.
func (l *Live) Print(w io.Writer) error { return SummarizeRecording(w, l.Result("")) }
