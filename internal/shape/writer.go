package shape

import (
	"cmp"

	"github.com/rocspm/rocspm/internal/bins"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/decode"
	"github.com/rocspm/rocspm/internal/table"
)

// Writer writes a table that is Summed.
type Writer struct {
	table    *Table
	out      table.Writer
	decoder  *decode.Decoder
	binner   *bins.Binner   // nil when a row is a sample
	unbinned *bins.Unbinned // nil when it is a bin
	framer   *framer
}

// NewWriter returns a Writer to a file that has the table's Fields.
func (t *Table) NewWriter(file table.Format) *Writer {
	o, wide := &t.options, t.wide()
	w := &Writer{table: t, out: table.NewWriter(t.Project(file, wide), wide), decoder: decode.NewDecoder(t.header), framer: newFramer(t)}
	if !o.binned() {
		w.unbinned = bins.NewUnbinned(t.header)
		return w
	}
	w.binner = bins.New(t.header, bins.Options{Every: o.width(), Detail: o.Detail.ofBins(), From: o.From, To: o.To},
		func(b *bins.Block) error { return w.out.Write(w.framer.frame(b, nil)) })
	return w
}

// Write takes records that pass Header.Check, and are lent until it returns.
func (w *Writer) Write(records ...capture.Record) (err error) {
	for i := 0; err == nil && i < len(records); i++ {
		if s, ok := records[i].(*capture.Samples); ok {
			err = w.decoder.Decode(s, w.batch)
		} else if w.binner != nil {
			err = w.binner.Record(records[i])
		}
	}
	return err
}

func (w *Writer) batch(b *decode.Batch) error {
	if w.binner != nil {
		return w.binner.Batch(b)
	}
	return w.out.Write(w.framer.frame(w.unbinned.Block(b), b))
}

// Close finishes the file, as far as it can after a failed Write.
func (w *Writer) Close(metadata []byte) (err error) {
	if w.binner != nil {
		err, w.table.late = w.binner.Close(), w.binner.Late()
	}
	return cmp.Or(w.out.Close(metadata), err)
}
