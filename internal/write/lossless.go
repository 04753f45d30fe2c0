package write

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/rocspm/rocspm/internal/base/ordered"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// lossless writes one row for each sample, on all cores.
//
// The records of each XCC wait in a backlog, as references into the input file or else packed in
// memory, until they make a group of rows. A worker then reads, decodes and encodes the whole
// group, a cache-sized record at a time, and the groups are written in the order in which they
// filled. That order follows from the records alone, so the file is the same for any number of workers.
type lossless struct {
	header  *capture.Header
	format  columnar.Format
	holder  *holder
	pipe    *ordered.Pipe[*groupJob]
	workers []groupWorker
	groups  pool[columnar.Group]
	damage  error // the first that was passed over

	backlogs  map[int]*backlog // by Key
	groupRows int              // at which a backlog is a group
	rows      int              // in all backlogs
	maxRows   int              // at which the longest backlog is a group
}

// groupJob is one group of rows on its way through the pipe.
type groupJob struct {
	backlog *backlog
	group   columnar.Group
	empty   bool
	damage  error
}

type groupWorker struct {
	decoder *capture.Decoder
	framer  *Framer
}

const (
	// maxBacklogs bounds memory when there are very many XCCs, at the cost of smaller groups.
	maxBacklogs = 32
	// workerMemory bounds the default number of workers, each of which holds a group.
	workerMemory = 128 << 20
)

func newLossless(h *capture.Header, layout *Layout, format columnar.Format, workers int) *lossless {
	l := &lossless{header: h, format: format, backlogs: map[int]*backlog{}}
	bytes, rows := format.GroupSize()
	if workers <= 0 {
		workers = min(ordered.Workers(0), max(1, workerMemory/bytes))
	}
	full := max(1, bytes/columnar.RowSize(layout.Fields))
	l.groupRows = min(rows, full)

	// XCCs fill at the same pace. Allowing each a little over half a group makes them take turns,
	// which halves the memory and spreads the work evenly over time.
	xccs := 0
	for _, d := range h.Devices {
		xccs += d.XCCs
	}
	l.maxRows = min(l.groupRows*(xccs+1), full*(min(xccs, maxBacklogs)+1)*9/16)

	jobs := []*groupJob{{}}
	for range workers {
		l.workers = append(l.workers, groupWorker{capture.NewDecoder(h), layout.NewFramer()})
		jobs = append(jobs, &groupJob{})
	}
	l.pipe = ordered.New(workers, jobs, l.encode, l.commit)
	l.holder = newHolder(h, workers, l.add)
	return l
}

func (l *lossless) Write(records ...capture.Record) error { return l.holder.write(records) }

// add takes samples that are stored, or whose packed data must be copied.
func (l *lossless) add(s *capture.Samples) error {
	key := Key(l.header.Streams[s.Stream].GPU, s.XCC)
	b := l.backlogs[key]
	if b == nil {
		b = l.holder.newBacklog()
		l.backlogs[key] = b
	}
	b.add(s)
	l.rows += s.Count
	switch {
	case b.rows >= l.groupRows || len(b.records) >= maxBacklogRecords:
		return l.submit(key)
	case l.rows >= l.maxRows:
		return l.submit(l.longest())
	}
	return nil
}

func (l *lossless) longest() (key int) {
	rows := 0
	for k, b := range l.backlogs {
		if b.rows > rows || b.rows == rows && k < key {
			key, rows = k, b.rows
		}
	}
	return key
}

func (l *lossless) submit(key int) error {
	job, err := l.pipe.Next()
	if err != nil {
		return err
	}
	job.backlog = l.backlogs[key]
	delete(l.backlogs, key)
	l.rows -= job.backlog.rows
	l.pipe.Put()
	return nil
}

// encode passes over samples that are damaged, and marks the gap, so that the rest are saved.
func (l *lossless) encode(worker int, job *groupJob) error {
	defer job.backlog.release()
	*job = groupJob{backlog: job.backlog, group: l.groups.get(l.format.NewGroup), empty: true}
	// Only memory that is used costs anything. With the same room each time, that is the same memory.
	job.group.Reserve(max(job.backlog.rows, l.groupRows+capture.MaxPieceRows))
	w, gap := &l.workers[worker], uint8(0)
	encode := func(b *capture.Batch) error {
		b.Flags[0] |= gap
		job.group.Append(w.framer.Frame(b))
		job.empty, gap = false, 0
		return nil
	}
	for i := range job.backlog.records {
		if err := w.decoder.Decode(&job.backlog.records[i], encode); errors.Is(err, capture.ErrDamaged) {
			job.damage, gap = cmp.Or(job.damage, err), capture.FlagGap
		} else if err != nil {
			return err
		}
	}
	if job.empty {
		return nil
	}
	return job.group.Seal()
}

func (l *lossless) commit(job *groupJob) error {
	defer l.groups.put(job.group)
	if l.damage = cmp.Or(l.damage, job.damage); job.empty {
		return nil
	}
	return l.format.Commit(job.group)
}

func (l *lossless) Close(metadata []byte) error {
	l.holder.close()
	for _, key := range slices.Sorted(maps.Keys(l.backlogs)) {
		if l.submit(key) != nil {
			break
		}
	}
	err := l.pipe.Close()
	l.holder.arenas.Free()
	err = cmp.Or(err, l.damage)
	if err != nil {
		metadata = columnar.MarkTruncated(metadata)
	}
	return cmp.Or(l.format.Close(metadata), err)
}
