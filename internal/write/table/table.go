package table

import (
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// Table is how one recording becomes one file.
type Table struct {
	*Schema
	header  *capture.Header
	options Options
	// metrics holds, for each GPU, the metrics that are columns.
	metrics   map[int]*bins.Metrics
	positions [][]int // for each column of each stream, its place among the values, or -1

	// rows counts those written so far. It stays 0 in a lossless table.
	rows int64
	// late counts the samples that came after their bins had been written.
	late int64
}

// New plans the table of a valid header. It fails with a usage.Error if the options do not suit it.
func New(h *capture.Header, o Options) (*Table, error) {
	o, err := o.For(h)
	if err != nil {
		return nil, err
	}
	t := &Table{Schema: o.Dataset, header: h, options: o, metrics: map[int]*bins.Metrics{}}
	if t.Schema == nil {
		if t.Schema, err = newSchema(&o, false, []*capture.Header{h}); err != nil {
			return nil, err
		}
	}
	if o.Detail == bins.Instance {
		t.placeColumns()
		return t, nil
	}
	for _, device := range h.Devices {
		m, err := o.newMetrics(h, device.Index)
		if err != nil {
			return nil, err
		}
		m.Keep(func(name string) bool { return find(t.values, name) >= 0 })
		t.metrics[device.Index] = m
	}
	return t, nil
}

// binning returns the options of the Binner that makes the rows.
func (t *Table) binning() bins.Options {
	o := &t.options
	return bins.Options{Every: o.Width(), Detail: o.Detail, Window: o.Window, Readings: true}
}

func (t *Table) placeColumns() {
	byName := map[string]int{}
	for i := range t.values {
		byName[t.values[i].Name] = i
	}
	for _, stream := range t.header.Streams {
		positions := slices.Repeat([]int{-1}, len(stream.Columns))
		for i := range stream.Columns {
			if at, kept := byName[stream.Columns[i].Name]; kept {
				positions[i] = at
			}
		}
		t.positions = append(t.positions, positions)
	}
}

// RowSize returns the bytes that a row takes on its way to the file.
func (t *Table) RowSize() int { return columnar.RowSize(t.Fields) }

// FileRowSize returns the bytes that a row takes in a file that does not encode it, as Arrow does not.
func (t *Table) FileRowSize() int { return columnar.FileRowSize(t.Fields) }
