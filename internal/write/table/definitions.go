package table

import "github.com/rocspm/rocspm/internal/capture"

// Definitions returns the header's metrics together with the user's own. It fails with an
// OptionError if one of those is malformed, or no GPU has its counters.
func Definitions(h *capture.Header, own []string) ([]string, error) {
	o := Options{Detail: GPU, Metrics: own}
	if len(own) == 0 {
		return h.Metrics, nil
	}
	return o.definitions(h), new(Schema).addMetrics(&o, []*capture.Header{h})
}
