package table

import (
	"cmp"
	"slices"

	"github.com/rocspm/rocspm/internal/base/ordered"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// Writer writes a table that is Summed.
type Writer interface {
	// Write takes records that pass Header.Check, and are lent until it returns.
	Write(records ...capture.Record) error
	// Close finishes the file, as far as it can after a failed Write.
	Close(metadata []byte) error
}

// NewWriter returns a Writer to a file that has the table's Fields. workers is as for ordered.Workers.
func (t *Table) NewWriter(file columnar.Format, workers int) Writer {
	wide := t.wide()
	out, framer := columnar.NewWriter(t.Project(file, wide), wide), newFramer(t)
	if t.options.binned() {
		return newBinWriter(t, out, framer, ordered.Workers(workers))
	}
	unbinned := bins.NewUnbinned(t.header)
	return &sampleWriter{out, capture.NewDecoder(t.header), func(b *capture.Batch) error {
		return out.Write(framer.frame(unbinned.Block(b), b))
	}}
}

// sampleWriter writes a row for each sample.
type sampleWriter struct {
	*columnar.Writer
	decoder *capture.Decoder
	batch   func(*capture.Batch) error
}

func (w *sampleWriter) Write(records ...capture.Record) error {
	for _, record := range records {
		if s, ok := record.(*capture.Samples); ok {
			if err := w.decoder.Decode(s, w.batch); err != nil {
				return err
			}
		}
	}
	return nil
}

// binWriter writes a row for each bin. Samples are decoded and summed on all cores, and then
// binned in the order in which they came, so the file is the same for any number of workers.
type binWriter struct {
	table    *Table
	out      *columnar.Writer
	binner   *bins.Binner
	decoders []*capture.Decoder // by worker
	pipe     *ordered.Pipe[*job]
}

// job is some samples of one record, and a piece for each stretch between their gaps.
type job struct {
	samples capture.Samples
	pieces  []bins.Piece
}

func newBinWriter(t *Table, out *columnar.Writer, f *framer, workers int) *binWriter {
	o, w := &t.options, &binWriter{table: t, out: out}
	w.binner = bins.New(t.header, bins.Options{Every: o.width(), Detail: o.Detail.ofBins(), From: o.From, To: o.To},
		func(b *bins.Block) error { return out.Write(f.frame(b, nil)) })
	var jobs []*job
	for range workers {
		w.decoders, jobs = append(w.decoders, capture.NewDecoder(t.header)), append(jobs, &job{}, &job{}, &job{}, &job{})
	}
	w.pipe = ordered.New(workers, jobs, w.prepare, w.add)
	return w
}

func (w *binWriter) Write(records ...capture.Record) (err error) {
	for i := 0; err == nil && i < len(records); i++ {
		switch r := records[i].(type) {
		case *capture.Samples:
			err = w.put(r)
		case *capture.Span:
			if err = w.pipe.Flush(); err == nil {
				err = w.binner.Record(r)
			}
		}
	}
	return cmp.Or(w.pipe.Flush(), err) // the workers must let go of what was lent
}

func (w *binWriter) put(s *capture.Samples) error {
	for first := 0; first < s.Count; {
		j, err := w.pipe.Next()
		if err != nil {
			return err
		}
		j.samples.Piece(s, first)
		first += j.samples.Count
		w.pipe.Put()
	}
	return nil
}

func (w *binWriter) prepare(worker int, j *job) error {
	if j.pieces = j.pieces[:0]; cap(j.pieces) > 2 { // gaps are rare, and their pieces' memory would add up
		j.pieces = nil
	}
	return w.decoders[worker].Decode(&j.samples, func(b *capture.Batch) error {
		j.pieces = slices.Grow(j.pieces, 1)[:len(j.pieces)+1]
		w.binner.Prepare(&j.pieces[len(j.pieces)-1], b)
		return nil
	})
}

func (w *binWriter) add(j *job) error {
	for i := range j.pieces {
		if err := w.binner.Add(&j.pieces[i]); err != nil {
			return err
		}
	}
	return nil
}

func (w *binWriter) Close(metadata []byte) error {
	_ = w.pipe.Close() // Write has reported any error
	err := w.binner.Close()
	w.table.late = w.binner.Late()
	return cmp.Or(w.out.Close(metadata), err)
}
