package table

import (
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// sumWriter writes a row for each sample, with the sums of its instances.
type sumWriter struct {
	out     *columnar.Writer
	decoder *capture.Decoder
	sums    *bins.Unbinned
	framer  *Framer
}

func newSumWriter(t *Table, file columnar.Format) *sumWriter {
	return &sumWriter{
		out:     columnar.NewWriter(file, t.wide),
		decoder: capture.NewDecoder(t.header),
		sums:    bins.NewUnbinned(t.header),
		framer:  t.NewFramer(),
	}
}

func (w *sumWriter) Write(records ...capture.Record) error {
	for _, record := range records {
		if s, ok := record.(*capture.Samples); ok {
			if err := w.decoder.Decode(s, w.add); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *sumWriter) add(b *capture.Batch) error {
	return w.out.Write(w.framer.sums(w.sums.Block(b), b))
}

func (w *sumWriter) Flush() error { return w.out.Flush() }
func (w *sumWriter) Close() error { return w.out.Flush() }
