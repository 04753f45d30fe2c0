package table

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// Table is how one recording becomes one file.
type Table struct {
	*Schema
	header  *capture.Header
	options Options
	metrics map[int]*bins.Metrics // by GPU; only those that are columns
	rows    int64                 // written so far
	late    int64
	// firstNs and lastNs bound all samples, once there is a range for them to miss.
	firstNs, lastNs int64
}

// New plans the table of a valid header, whose times are not read before the first record.
func New(h *capture.Header, o Options) (*Table, error) {
	t := &Table{Schema: o.Dataset, header: h, options: o, metrics: map[int]*bins.Metrics{}, firstNs: math.MaxInt64, lastNs: math.MinInt64}
	var err error
	if t.Schema == nil {
		if t.Schema, err = newSchema(&o, false, []*capture.Header{h}); err != nil {
			return nil, err
		}
	}
	for i := 0; o.Detail != Instance && i < len(h.Devices); i++ {
		gpu := h.Devices[i].Index
		if t.metrics[gpu], err = o.newMetrics(h, gpu); err != nil {
			return nil, err
		}
		t.metrics[gpu].Keep(func(name string) bool { return find(t.values, name) >= 0 })
	}
	return t, nil
}

// Summed reports whether the rows come from NewWriter, and not from the lossless table.
func (t *Table) Summed() bool { return t.options.Detail != Instance || t.options.binned() }

// outside tells whether a time lies before the range (-1), in it (0) or after it (1).
func (t *Table) outside(ns int64) int {
	switch since := ns - t.header.StartNs; {
	case t.options.From != 0 && since <= int64(t.options.From):
		return -1
	case t.options.To != 0 && since > int64(t.options.To):
		return 1
	}
	return 0
}

// Wants reports whether a record may add to the table. It reads no sample.
func (t *Table) Wants(record capture.Record) bool {
	s, ok := record.(*capture.Samples)
	if !ok || t.options.From == 0 && t.options.To == 0 {
		return true
	}
	line := t.header.Timeline(s)
	first, last := line.Ns(s.StartTicks), line.Ns(s.LastTicks())
	t.firstNs, t.lastNs = min(t.firstNs, first), max(t.lastNs, last)
	return t.outside(first) == 0 || t.outside(first) != t.outside(last)
}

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
		Detail: Details[o.Detail], EveryNs: int64(o.width()), Layout: "wide", FromNs: int64(o.From), ToNs: int64(o.To),
		Dataset: o.Dataset != nil, Metrics: []formula{},
	}
	if o.Long {
		d.Layout = "long"
	}
	hash := sha256.New()
	for _, f := range s.Fields {
		fmt.Fprintln(hash, f.Name, f.Type, f.Nullable)
	}
	for _, v := range s.values { // in the long layout these are not fields
		fmt.Fprintln(hash, v.Name, v.formula)
	}
	d.Columns = fmt.Sprintf("%.8x", hash.Sum(nil))
	return d
}

// Metadata adds the table's description to a recording's.
func (t *Table) Metadata(recording []byte) []byte {
	d := t.Describe(t.options)
	d.LateSamples = t.late
	for _, device := range t.header.Devices {
		for i := 0; t.metrics[device.Index] != nil && i < len(t.metrics[device.Index].List); i++ {
			m := &t.metrics[device.Index].List[i]
			if f := (formula{m.Name, device.Product, m.Formula, m.Unit, m.Peak, m.Approximate}); !slices.Contains(d.Metrics, f) {
				d.Metrics = append(d.Metrics, f)
			}
		}
	}
	described, err := json.Marshal(d)
	if err != nil || len(recording) < len(`{"":0}`) {
		return recording
	}
	return fmt.Appendf(nil, `%s,"table":%s}`, recording[:len(recording)-1], described)
}

// warn tells what the reader of the finished table should know.
func (t *Table) warn() {
	o := &t.options
	if o.Warn == nil {
		return
	}
	if t.rows == 0 && t.firstNs <= t.lastNs {
		o.Warn(fmt.Sprintf("no sample lies in the time range. The samples run from %s to %s after the start of the recording.",
			text.Duration(t.firstNs-t.header.StartNs), text.Duration(t.lastNs-t.header.StartNs)))
	}
	if t.late > 0 {
		o.Warn(text.Count(t.late) + " samples came too far behind those of other XCCs, and count in a later bin than " +
			"their own, which has flag 16. Totals are exact. A longer --every, or --detail xcc, avoids this.")
	}
}

// wide returns the fields of the rows that NewWriter makes.
func (t *Table) wide() []columnar.Field { return slices.Concat(t.keys, t.valueFields()) }
