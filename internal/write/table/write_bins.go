package table

import (
	"cmp"
	"slices"

	"github.com/rocspm/rocspm/internal/base/ordered"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// binWriter writes a row for each bin. Samples are decoded and summed on all cores, and then
// binned in the order in which they came, so the file is the same for any number of workers.
type binWriter struct {
	table    *Table
	out      *columnar.Writer
	binner   *bins.Binner
	decoders []*capture.Decoder // by worker
	pipe     *ordered.Pipe[*binJob]
	framer   *Framer

	// rows and samples count those that the binner has passed on.
	rows, samples int64
	// passedNs has the time at which each GPU's latest row ended.
	passedNs map[int]int64
}

// binJob is some samples of one record, and a piece for each stretch between their gaps.
type binJob struct {
	samples capture.Samples
	pieces  []bins.Piece
}

func newBinWriter(t *Table, file columnar.Format, workers int) *binWriter {
	w := &binWriter{table: t, framer: t.NewFramer(), out: columnar.NewWriter(file, t.wide), passedNs: map[int]int64{}}
	w.binner = bins.New(t.header, t.binning(), w.take)
	var jobs []*binJob
	for range ordered.Workers(workers) {
		w.decoders = append(w.decoders, capture.NewDecoder(t.header))
		jobs = append(jobs, &binJob{}, &binJob{}, &binJob{}, &binJob{})
	}
	w.pipe = ordered.New(len(w.decoders), jobs, w.prepare, w.add)
	return w
}

func (w *binWriter) Write(records ...capture.Record) (err error) {
	for i := 0; err == nil && i < len(records); i++ {
		switch r := records[i].(type) {
		case *capture.Samples:
			err = w.put(r)
		case *capture.Span, *capture.Bins, *capture.Reading:
			if err = w.pipe.Flush(); err == nil {
				err = w.binner.Record(r)
			}
		}
	}
	earlier := w.pipe.Flush() // the workers must let go of what was lent
	return cmp.Or(earlier, err)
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

func (w *binWriter) prepare(worker int, j *binJob) error {
	j.pieces = j.pieces[:0]
	if cap(j.pieces) > 2 { // gaps are rare, and their pieces' memory would add up
		j.pieces = nil
	}
	return w.decoders[worker].Decode(&j.samples, func(b *capture.Batch) error {
		j.pieces = slices.Grow(j.pieces, 1)[:len(j.pieces)+1]
		w.binner.Prepare(&j.pieces[len(j.pieces)-1], b)
		return nil
	})
}

func (w *binWriter) add(j *binJob) error {
	for i := range j.pieces {
		if err := w.binner.Add(&j.pieces[i]); err != nil {
			return err
		}
	}
	return nil
}

func (w *binWriter) take(b *bins.Block) error {
	w.rows += int64(b.Rows)
	w.passedNs[b.GPU] = b.Time[b.Rows-1]
	for i := range b.Streams {
		for _, n := range b.Streams[i].Samples {
			w.samples += int64(n)
		}
	}
	return w.out.Write(w.framer.sums(b, nil))
}

func (w *binWriter) Flush() error { return w.out.Flush() }

func (w *binWriter) Close() error {
	_ = w.pipe.Close() // Write has reported any error
	err := w.binner.Close()
	w.table.late = w.binner.Late()
	fileErr := w.out.Flush()
	return cmp.Or(fileErr, err)
}
