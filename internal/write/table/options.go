package table

import (
	"time"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/base/usage"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// Details names the levels of detail, in order.
var Details = []string{bins.Instance: "instance", bins.XCC: "xcc", bins.GPU: "gpu"}

// DefaultEvery is the width of a bin at GPU detail, where XCCs have no sample times in common.
const DefaultEvery = 100 * time.Microsecond

// Options says what a table holds. The zero value is the lossless table, with the narrow types of the Go API.
type Options struct {
	Detail  bins.Detail
	Every   time.Duration // the width of a bin; 0 keeps a row for each sample where Detail allows
	Window  capture.Window
	Columns []string // names, counters or globs; none keeps all
	Long    bool     // one value in each row
	Int64   bool     // counts are int64, whose sums do not wrap in any reader
	Metrics []string // as name=expression, besides the header's own
	// Dataset makes the table one GPU's part of a dataset with this schema.
	Dataset *Schema
	// Warn, if not nil, is told as the table is closed what its reader should know.
	Warn func(string)
}

// Lossless reports whether the table has every sample of every instance, and nothing else.
func (o *Options) Lossless() bool {
	return o.Detail == bins.Instance && o.Every == 0 && o.Window.Whole() &&
		len(o.Columns) == 0 && !o.Long && len(o.Metrics) == 0 && o.Dataset == nil
}

func (o *Options) binned() bool { return o.Width() > 0 }

// Width returns that of a bin, or 0 if the table has a row for each sample.
func (o *Options) Width() time.Duration {
	if o.Every == 0 && o.Detail == bins.GPU {
		return DefaultEvery
	}
	return o.Every
}

// For returns the options that come nearest to these, for some recordings that may be reduced:
// with no instances, and with whole bins.
func (o Options) For(headers ...*capture.Header) (Options, error) {
	every := o.Every
	for _, h := range headers {
		if h.Reduced() && o.Every == 0 {
			every = max(every, h.Resolution)
		}
	}
	for _, h := range headers {
		if !h.Reduced() {
			continue
		}
		if every%h.Resolution != 0 {
			return o, usage.Errorf("the capture is reduced to bins of %v, so --every must be a multiple of that",
				h.Resolution)
		}
		o.Every, o.Detail, o.Window = every, max(o.Detail, bins.XCC), o.Window.Snap(h)
	}
	return o, nil
}

// Check refuses the options that suit no recording.
func (o *Options) Check() error {
	switch {
	case o.Every != 0 && (o.Every < bins.MinEvery || o.Every > bins.MaxEvery):
		return usage.Errorf("--every must be from %s to %.0f hours",
			text.Duration(int64(bins.MinEvery)), bins.MaxEvery.Hours())
	case o.Window.To != 0 && o.Window.To <= o.Window.From:
		return usage.Errorf("--to %v is not after --from %v: both count from the start of the recording",
			o.Window.To, o.Window.From)
	case len(o.Metrics) > 0 && o.Detail == bins.Instance:
		return usage.Errorf("--metric works on the sums of counters: add --detail gpu or --detail xcc")
	}
	return nil
}
