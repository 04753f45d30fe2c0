package table

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// Description is what the metadata's key "table" says of a table that is not the lossless one.
type Description struct {
	Detail  string `json:"detail"`
	EveryNs int64  `json:"every_ns"` // 0 when a row is a sample
	Layout  string `json:"layout"`
	FromNs  int64  `json:"from_ns"`
	ToNs    int64  `json:"to_ns"`
	Dataset bool   `json:"dataset"`
	// Columns is a hash of their names, types and formulas, by which the parts of a dataset are compared.
	Columns     string    `json:"columns_hash"`
	LateSamples int64     `json:"late_samples"`
	Metrics     []formula `json:"metrics"`
	// OtherWidth is what Columns would be with the opposite of Options.Int64.
	OtherWidth string `json:"-"`
}

type formula struct {
	Name        string  `json:"name"`
	Product     string  `json:"product"`
	Formula     string  `json:"formula"`
	Unit        string  `json:"unit"`
	Peak        float64 `json:"peak,omitempty"`
	Approximate string  `json:"approximate,omitempty"`
}

// Describe returns what the tables of a schema and its options have in common.
func (s *Schema) Describe(o Options) Description {
	d := Description{
		Detail:  Details[o.Detail],
		EveryNs: int64(o.Width()),
		Layout:  "wide",
		FromNs:  int64(o.Window.From),
		ToNs:    int64(o.Window.To),
		Dataset: o.Dataset != nil,
		Metrics: []formula{},
	}
	if o.Long {
		d.Layout = "long"
	}
	d.Columns, d.OtherWidth = s.hash(s.Fields), s.hash(withWidth(s.Fields, !o.Int64))
	return d
}

func (s *Schema) hash(fields []columnar.Field) string {
	hash := sha256.New()
	for _, f := range fields {
		fmt.Fprintln(hash, f.Name, f.FileType(), f.Nullable)
	}
	for _, v := range s.values { // in the long layout these are not fields
		fmt.Fprintln(hash, v.Name, v.formula)
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

// metadata adds the table's description, unless it is lossless, to the recording's.
func (t *Table) metadata(recording *capture.Summary) capture.Metadata {
	metadata := recording.Describe()
	if t.options.Lossless() {
		return metadata
	}
	d := t.Describe(t.options)
	d.LateSamples = t.late
	for _, device := range t.header.Devices {
		if set := t.metrics[device.Index]; set != nil {
			d.Metrics = addFormulas(d.Metrics, &device, set.List)
		}
	}
	metadata.Table = d
	return metadata
}

// addFormulas appends those of a device's metrics that are not listed yet.
func addFormulas(listed []formula, device *capture.Device, list []metrics.Metric) []formula {
	for _, m := range list {
		f := formula{m.Name, device.Product, m.Formula, m.Unit, m.Peak, m.Approximate}
		if !slices.Contains(listed, f) {
			listed = append(listed, f)
		}
	}
	return listed
}
