package table

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/rocspm/rocspm/internal/base/ordered"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// sampleWriter writes a row for each sample, with its counts as they are, on all cores.
//
// The records of each XCC wait in a backlog, as references into the input file or else packed in
// memory, until they make a group of rows. A worker then reads, decodes and encodes the whole
// group, a cache-sized record at a time, and the groups are written in the order in which they
// filled. That order follows from the records alone, so the file is the same for any number of workers.
type sampleWriter struct {
	header  *capture.Header
	format  columnar.Format
	keeper  *sampleKeeper
	pipe    *ordered.Pipe[*groupJob]
	workers []groupWorker
	groups  pool[columnar.Group]
	// damage is the error of the first damaged record that was skipped.
	damage error

	backlogs map[int]*backlog // by seriesKey
	// ends holds, by seriesKey, the last record of the latest group, if that is in the input file.
	ends  map[int]capture.Samples
	byGPU bool // the XCCs of a GPU share their groups
	// waiting counts the rows that wait, by groupKey.
	waiting map[int]int
	// groupRows is the number of rows with one groupKey at which they are written as a group.
	groupRows int
	// records counts those that have been added.
	records int64
	// staleRecords is how many later records a backlog may wait for, or 0 for any number.
	staleRecords int64
	// rows counts those in all the backlogs.
	rows int
	// maxRows is the value of rows at which the largest group is written early.
	maxRows int
}

// groupJob is one group of rows on its way through the pipe.
type groupJob struct {
	backlogs []*backlog
	rows     int
	group    columnar.Group
	empty    bool
	damage   error
}

type groupWorker struct {
	decoder *capture.Decoder
	framer  *Framer
	sender  *credit.Sender
	loaded  []byte
}

const (
	// maxBacklogs bounds memory when there are very many XCCs, at the cost of smaller groups.
	maxBacklogs = 32
	// workerMemory bounds the default number of workers, each of which holds a group.
	workerMemory = 256 << 20
	// A table whose rows have wideRow bytes or more would have too few in a group to repay its
	// dictionaries. So its groups are up to wideGroups times the size, and the XCCs of a GPU share them,
	// which leaves no more rows waiting than otherwise. They also share the levels of their counts.
	wideRow    = 192
	wideGroups = 3
)

func newSampleWriter(t *Table, format columnar.Format, workers int, relay *credit.Relay) *sampleWriter {
	h := t.header
	w := &sampleWriter{header: h, format: format, backlogs: map[int]*backlog{}, waiting: map[int]int{}}
	w.ends = map[int]capture.Samples{}
	if relay != nil { // It holds everything that follows a record which is still here, as the last of a failed GPU is.
		w.staleRecords = 1 << 15
	}
	bytes, rows := format.GroupSize()
	series, backlogs := int(t.series()), maxBacklogs
	w.byGPU = format.HasDictionaries() && t.RowSize() >= wideRow
	if w.byGPU {
		growth := min(t.RowSize()/wideRow+1, wideGroups)
		bytes *= growth
		series, backlogs = len(h.Devices), maxBacklogs/growth
	}
	if workers <= 0 {
		workers = min(ordered.Workers(0), max(2, workerMemory/bytes))
	}
	full := max(1, bytes/t.sourceSize)
	w.groupRows = min(rows, full)

	// Series fill at the same pace. Allowing each a little over half a group makes them take turns,
	// which halves the memory and spreads the work evenly over time.
	w.maxRows = min(w.groupRows*(series+1), full*(min(series, backlogs)+1)*9/16)

	jobs := []*groupJob{{}}
	for range workers {
		worker := groupWorker{decoder: capture.NewDecoder(h), framer: t.NewFramer(), sender: relay.NewSender()}
		w.workers = append(w.workers, worker)
		jobs = append(jobs, &groupJob{})
	}
	w.pipe = ordered.New(workers, jobs, w.encode, w.commit)
	w.keeper = newSampleKeeper(h, workers, w.add)
	return w
}

func (w *sampleWriter) Write(records ...capture.Record) error { return w.keeper.write(records) }

// add takes samples that are stored, or whose packed data must be copied.
func (w *sampleWriter) add(s *capture.Samples) error {
	key := seriesKey(w.header.Streams[s.Stream].GPU, s.XCC)
	b := w.backlogs[key]
	if b == nil {
		b = w.keeper.newBacklog()
		w.backlogs[key] = b
	}
	b.add(s, w.records)
	w.records++
	group := w.groupKey(key)
	w.waiting[group] += s.Count
	w.rows += s.Count
	switch {
	case w.waiting[group] >= w.groupRows || len(b.records) >= maxBacklogRecords:
		return w.submit(group)
	case w.rows >= w.maxRows:
		return w.submit(w.longest())
	case w.staleRecords > 0 && w.records%(w.staleRecords/8) == 0:
		return w.submitStale()
	}
	return nil
}

func (w *sampleWriter) submitStale() error {
	for _, series := range slices.Sorted(maps.Keys(w.backlogs)) {
		if b := w.backlogs[series]; b != nil && w.records-b.numbers[0] > w.staleRecords {
			if err := w.submit(w.groupKey(series)); err != nil {
				return err
			}
		}
	}
	return nil
}

// groupKey is the same for the series that share their groups.
func (w *sampleWriter) groupKey(series int) int {
	if w.byGPU {
		return series &^ xccBits
	}
	return series
}

func (w *sampleWriter) longest() (key int) {
	most := 0
	for k, rows := range w.waiting {
		if rows > most || rows == most && k < key {
			key, most = k, rows
		}
	}
	return key
}

// submit makes a group of a backlog, and of those that share one with it.
func (w *sampleWriter) submit(key int) error {
	job, err := w.pipe.Next()
	if err != nil {
		return err
	}
	job.backlogs = job.backlogs[:0]
	for _, series := range slices.Sorted(maps.Keys(w.backlogs)) {
		if b := w.backlogs[series]; w.groupKey(series) == key {
			b.before = w.ends[series]
			w.ends[series] = b.lastStored()
			job.backlogs = append(job.backlogs, b)
			delete(w.backlogs, series)
		}
	}
	job.rows = w.waiting[key]
	delete(w.waiting, key)
	w.rows -= job.rows
	w.pipe.Put()
	return nil
}

func (w *sampleWriter) encode(index int, job *groupJob) error {
	job.group = w.groups.get(w.format.NewGroup)
	job.empty = true
	job.damage = nil
	job.group.Reserve(job.rows)
	for _, b := range job.backlogs {
		if err := w.workers[index].encode(job, b); err != nil {
			return err
		}
	}
	if job.empty {
		return nil
	}
	return job.group.Seal()
}

// encode passes over samples that are damaged, and marks the gap, so that the rest are saved.
func (w *groupWorker) encode(job *groupJob, from *backlog) error {
	defer from.release()
	gap := uint8(0)
	// Another worker has the group before, and may not know yet that it ends in damage.
	if _, err := from.before.Load(&w.loaded); err != nil {
		gap = capture.FlagGap
	}
	encode := func(b *capture.Batch) error {
		w.sender.Add(b)
		b.Flags[0] |= gap
		job.group.Append(w.framer.Samples(b))
		job.empty = false
		gap = 0
		return nil
	}
	for i := range from.records {
		err := w.decoder.Decode(&from.records[i], encode)
		w.sender.Send(from.numbers[i])
		if errors.Is(err, capture.ErrDamaged) {
			job.damage = cmp.Or(job.damage, err)
			gap = capture.FlagGap
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (w *sampleWriter) commit(job *groupJob) error {
	defer w.groups.put(job.group)
	w.damage = cmp.Or(w.damage, job.damage)
	if job.empty {
		return nil
	}
	return w.format.Commit(job.group)
}

func (w *sampleWriter) Flush() error {
	for _, key := range slices.Sorted(maps.Keys(w.waiting)) {
		if err := w.submit(key); err != nil {
			return err
		}
	}
	return w.pipe.Flush()
}

func (w *sampleWriter) Close() error {
	w.keeper.close()
	_ = w.Flush() // the pipe repeats its error
	err := w.pipe.Close()
	w.keeper.arenas.Free()
	return cmp.Or(err, w.damage)
}
