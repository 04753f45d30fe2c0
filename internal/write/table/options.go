// Package table makes the tables other than the lossless one: summed over instances, XCCs or time,
// cut to some rows and columns, laid out long, or made a part of a dataset.
package table

import (
	"fmt"
	"time"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// Detail says what one count is of.
type Detail uint8

// The levels of detail.
const (
	Instance Detail = iota // one hardware instance
	XCC                    // all instances in an XCC
	GPU                    // all instances in all XCCs
)

// Details names the levels of detail, in order.
var Details = []string{Instance: "instance", XCC: "xcc", GPU: "gpu"}

func (d Detail) ofBins() bins.Detail {
	return [...]bins.Detail{Instance: bins.Instance, XCC: bins.XCC, GPU: bins.GPU}[d]
}

// DefaultEvery is the width of a bin at GPU detail, where XCCs have no sample times in common.
const DefaultEvery = 100 * time.Microsecond

// Options says what a table holds. The zero value is the lossless table.
type Options struct {
	Detail   Detail
	Every    time.Duration // the width of a bin; 0 keeps a row for each sample where Detail allows
	From, To time.Duration // from the start of the recording; 0 is no limit
	Columns  []string      // names, counters or globs; none keeps all
	Long     bool          // one value in each row
	Metrics  []string      // as name=expression, besides the header's own
	// Dataset makes the table one GPU's part of a dataset with this schema.
	Dataset *Schema
	// Warn, if not nil, is told as the table is closed what its reader should know.
	Warn func(string)
}

// Lossless reports whether the options leave the table as it is.
func (o *Options) Lossless() bool {
	return o.Detail == Instance && o.Every == 0 && o.From == 0 && o.To == 0 &&
		len(o.Columns) == 0 && !o.Long && len(o.Metrics) == 0 && o.Dataset == nil
}

func (o *Options) binned() bool { return o.width() > 0 }

func (o *Options) width() time.Duration {
	if o.Every == 0 && o.Detail == GPU {
		return DefaultEvery
	}
	return o.Every
}

// OptionError is the error for options that make no sense, in themselves or for a recording.
type OptionError struct{ error }

func refuse(format string, args ...any) error { return OptionError{fmt.Errorf(format, args...)} }

// Check refuses the options that suit no recording.
func (o *Options) Check() error {
	switch {
	case o.Every != 0 && (o.Every < bins.MinEvery || o.Every > bins.MaxEvery):
		return refuse("--every must be from %s to %.0f hours", text.Duration(int64(bins.MinEvery)), bins.MaxEvery.Hours())
	case o.To != 0 && o.To <= o.From:
		return refuse("--to %v is not after --from %v: both count from the start of the recording", o.To, o.From)
	case len(o.Metrics) > 0 && o.Detail == Instance:
		return refuse("--metric works on the sums of counters: add --detail gpu or --detail xcc")
	}
	return nil
}
