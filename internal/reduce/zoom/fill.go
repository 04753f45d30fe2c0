package zoom

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/rocspm/rocspm/internal/base/ordered"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// patience bounds the bins that wait for a silent XCC. Only the extremes can suffer from it.
const patience = 200 * time.Millisecond

// Fill reads a recording into the overview on several cores, and closes the overview. Damaged samples are
// left out: see Damage. progress may be nil.
func (v *Overview) Fill(ctx context.Context, src capture.Source, progress func(*capture.Summary)) error {
	f := &filler{overview: v}
	o := bins.Options{Every: v.options.Bin, Detail: bins.GPU, Window: v.options.Window, Patience: patience}
	f.binner = bins.New(v.header, o, func(b *bins.Block) error {
		v.AddBlock(b)
		return nil
	})
	for range ordered.Workers(0) {
		f.decoders = append(f.decoders, capture.NewDecoder(v.header))
		f.jobs = append(f.jobs, &fillJob{}, &fillJob{})
	}
	_, err := capture.Copy(ctx, f, src, progress)
	return cmp.Or(f.Close(), err)
}

// filler is the capture.Sink that decodes samples for an overview that no analysis feeds.
type filler struct {
	overview *Overview
	binner   *bins.Binner
	// decoders has one for each worker.
	decoders []*capture.Decoder
	jobs     []*fillJob
}

// fillJob is one record on its way through the workers.
type fillJob struct {
	record capture.Record
	// The first used of pieces hold the record's samples. The rest are kept for their memory.
	pieces []bins.Piece
	used   int
	damage error
}

func (f *filler) Write(records ...capture.Record) error {
	v := f.overview
	pipe := ordered.New(len(f.decoders), f.jobs, f.prepare, f.commit)
	bounds := v.options.Bounds(v.header)
	for _, record := range records {
		if s, ok := record.(*capture.Samples); ok && !touches(v.header, s, v.only, bounds) {
			continue
		}
		if b, ok := record.(*capture.Bins); ok && v.gpus[b.GPU] == nil {
			continue
		}
		j, err := pipe.Next()
		if err != nil {
			break
		}
		j.record = record
		pipe.Put()
	}
	return pipe.Close()
}

// touches reports whether some samples are of a GPU, which may be allGPUs, and may lie within bounds.
func touches(h *capture.Header, s *capture.Samples, gpu int, b capture.Bounds) bool {
	line := h.Timeline(s)
	wanted := gpu == allGPUs || h.Streams[s.Stream].GPU == gpu
	return wanted && b.Touches(line.Ns(s.StartTicks), line.Ns(s.LastTicks()))
}

func (f *filler) prepare(worker int, j *fillJob) error {
	j.used, j.damage = 0, nil
	s, ok := j.record.(*capture.Samples)
	if !ok {
		return nil
	}
	err := f.decoders[worker].Decode(s, func(b *capture.Batch) error {
		if j.used == len(j.pieces) {
			j.pieces = append(j.pieces, bins.Piece{})
		}
		f.binner.Prepare(&j.pieces[j.used], b)
		j.used++
		return nil
	})
	if errors.Is(err, capture.ErrDamaged) {
		j.used, j.damage = 0, err
		return nil
	}
	return err
}

func (f *filler) commit(j *fillJob) error {
	v := f.overview
	v.mu.Lock()
	v.damage = cmp.Or(v.damage, j.damage)
	v.mu.Unlock()
	err := errors.Join(f.binner.Record(j.record), v.Record(j.record))
	for i := range j.pieces[:j.used] {
		err = errors.Join(err, f.binner.Add(&j.pieces[i]), v.Add(&j.pieces[i]))
	}
	return err
}

func (f *filler) Close() error { return errors.Join(f.binner.Close(), f.overview.Close()) }
