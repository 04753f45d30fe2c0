package pass

import "github.com/rocspm/rocspm/internal/capture"

// job is one record on its way through a reader's pipe.
type job[T any] struct {
	// record is nil if the job is of samples.
	record capture.Record

	samples capture.Samples
	// number is that of the samples' record, counted from 1.
	number int64
	// data holds samples that their source only lends.
	data    []byte
	decoder *capture.Decoder
	// The first used of batches are the samples between their gaps. Their values lie in the decoder.
	batches []*batch[T]
	used    int
	damage  error
}

type batch[T any] struct {
	capture.Batch
	made T
}

// setSamples takes as many samples from a position on as are decoded together, and returns their number.
func (j *job[T]) setSamples(s *capture.Samples, first int) int {
	j.record = nil
	if j.samples.Piece(s, first); j.samples.Stored.From == nil {
		j.data = append(j.data[:0], j.samples.Data...)
		j.samples.Data = j.data
	}
	return j.samples.Count
}

func (j *job[T]) decode(prepare func(*capture.Batch, *T)) error {
	j.used = 0
	return j.decoder.Decode(&j.samples, func(lent *capture.Batch) error {
		if j.used == len(j.batches) {
			j.batches = append(j.batches, &batch[T]{})
		}
		b := j.batches[j.used]
		j.used++
		values := append(b.Values[:0], lent.Values...)
		b.Batch = *lent
		b.Values = values
		prepare(&b.Batch, &b.made)
		return nil
	})
}
