package capturetest

import (
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
)

// Packed returns a copy of all the lots that a Packer makes of some records. It reads each as late as it may.
func Packed(p *capture.Packer, records []capture.Record) (all []capture.Record) {
	var waiting []capture.Record
	keep := func() {
		for _, record := range waiting {
			if s, ok := record.(*capture.Samples); ok {
				own := *s
				own.Data, own.Gaps = slices.Clone(s.Data), slices.Clone(s.Gaps)
				record = &own
			}
			all = append(all, record)
		}
	}
	for lot := range p.Pack(records) {
		keep()
		waiting = lot
	}
	keep()
	return all
}
