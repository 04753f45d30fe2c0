package pass

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/rocspm/rocspm/internal/base/ordered"
	"github.com/rocspm/rocspm/internal/capture"
)

// reader reads the records of one group.
type reader[T any] struct {
	Recording
	Work[T]
	group Group
	// mine has the Device.Index of each GPU in the group.
	mine map[int]bool
	pipe *ordered.Pipe[*job[T]]
	// records counts those that have been read.
	records int64
	damage  damage
}

func (r *reader[T]) run(ctx context.Context) error {
	src, err := r.Open()
	if err != nil {
		return err
	}
	defer src.Close()
	capture.SkipEvents(src)
	r.mine = map[int]bool{}
	for at, d := range r.Header.Devices {
		r.mine[d.Index] = r.group.Has(at)
	}
	workers := min(ordered.Workers(0), r.group.Cores())
	// Spare jobs let the workers go on while one of them commits.
	jobs := make([]*job[T], 2*workers)
	for i := range jobs {
		jobs[i] = &job[T]{decoder: capture.NewDecoder(r.Header)}
	}
	r.pipe = ordered.New(workers, jobs, r.prepare, r.commit, r.commitBeside)
	_, err = capture.Copy(ctx, capture.Visitor(r.take), src, func(*capture.Summary) {
		if r.Progress != nil && r.group.number == 0 {
			r.Progress(capture.Progress(src))
		}
	})
	if failed := r.pipe.Close(); failed != nil || !errors.Is(err, capture.ErrDamaged) {
		return cmp.Or(failed, err)
	}
	r.noteDamage(damage{err, r.records + 1})
	return nil
}

func (r *reader[T]) noteDamage(d damage) {
	if r.damage.err == nil {
		r.damage = d
	}
}

func (r *reader[T]) take(record capture.Record) error {
	r.records++
	switch record := record.(type) {
	case *capture.Samples:
		return r.takeSamples(record)
	case *capture.Span:
		kept := *record
		kept.Missing = slices.Clone(kept.Missing)
		return r.takeRecord(r.Header.Streams[record.Stream].GPU, &kept)
	case *capture.Reading:
		return r.takeRecord(record.GPU, new(*record))
	case *capture.Users:
		kept := *record
		kept.Processes = slices.Clone(kept.Processes)
		return r.takeRecord(record.GPU, &kept)
	case *capture.Bins: // These are too large to copy, and a capture that has them has no samples to wait for.
		if r.Record != nil && r.mine[record.GPU] {
			if err := r.pipe.Flush(); err != nil {
				return err
			}
			return r.Record(record)
		}
	}
	return nil
}

func (r *reader[T]) takeRecord(gpu int, record capture.Record) error {
	if r.Record == nil || !r.mine[gpu] {
		return nil
	}
	j, err := r.pipe.Next()
	if err == nil {
		j.record = record
		r.pipe.Put()
	}
	return err
}

func (r *reader[T]) takeSamples(s *capture.Samples) error {
	if !r.mine[r.Header.Streams[s.Stream].GPU] || r.Wants != nil && !r.Wants(s.Stream) {
		return nil
	}
	if line := r.Header.Timeline(s); !r.Bounds.Touches(line.Ns(s.StartTicks), line.Ns(s.LastTicks())) {
		return nil
	}
	for first := 0; first < s.Count; {
		j, err := r.pipe.Next()
		if err != nil {
			return err
		}
		first += j.setSamples(s, first)
		j.number = r.records
		r.pipe.Put()
	}
	return nil
}

func (r *reader[T]) prepare(_ int, j *job[T]) error {
	if j.record != nil {
		return nil
	}
	err := j.decode(r.Prepare)
	if j.damage = nil; errors.Is(err, capture.ErrDamaged) {
		j.damage, j.used, err = err, 0, nil
	}
	return err
}

func (r *reader[T]) commit(j *job[T]) error {
	if j.record != nil {
		return r.Record(j.record)
	}
	if j.damage != nil {
		r.noteDamage(damage{j.damage, j.number})
	}
	for _, b := range j.batches[:j.used] {
		if err := r.Commit(&b.Batch, &b.made); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader[T]) commitBeside(j *job[T]) (err error) {
	for i := 0; r.Beside != nil && j.record == nil && err == nil && i < j.used; i++ {
		err = r.Beside(&j.batches[i].made)
	}
	return err
}
