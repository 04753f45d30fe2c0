package table

import (
	"io"
	"slices"

	"github.com/rocspm/rocspm/internal/base/ordered"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

const (
	// chunkSize is the size of the pieces of memory in which backlogs keep packed samples.
	chunkSize         = 64 << 10
	chunksPerArena    = 256
	maxBacklogRecords = 4096 // bounds a backlog of very short records
)

// sampleKeeper keeps samples beyond the Write that lent them. Samples that are stored in the input file need no
// copy, and raw ones are packed on all cores. It also recycles the backlogs that hold them.
type sampleKeeper struct {
	add     func(*capture.Samples) error
	pipe    *ordered.Pipe[*packJob]
	columns []*capture.Columns // by worker

	chunks   pool[[]byte]
	backlogs pool[*backlog]
	// arenas are the memory from which chunks are taken.
	arenas columnar.Arenas
	fresh  int // chunks left in the last arena
}

type packJob struct {
	samples capture.Samples
	packed  []byte
}

// newSampleKeeper returns a sampleKeeper that passes samples on to add, one at a time and in order.
func newSampleKeeper(h *capture.Header, workers int, add func(*capture.Samples) error) *sampleKeeper {
	k := &sampleKeeper{add: add}
	var jobs []*packJob
	for range workers {
		k.columns = append(k.columns, capture.NewColumns(h))
		jobs = append(jobs, &packJob{}, &packJob{}, &packJob{}, &packJob{})
	}
	k.pipe = ordered.New(workers, jobs, k.pack, func(job *packJob) error { return add(&job.samples) })
	return k
}

func (k *sampleKeeper) write(records []capture.Record) error {
	for _, record := range records {
		if s, ok := record.(*capture.Samples); ok && s.Count > 0 {
			if err := k.take(s); err != nil {
				_ = k.pipe.Flush() // the workers must let go of what was lent
				return err
			}
		}
	}
	return k.pipe.Flush()
}

func (k *sampleKeeper) take(s *capture.Samples) error {
	if s.Packed || s.Stored.From != nil {
		if err := k.pipe.Flush(); err != nil {
			return err
		}
		return k.add(s)
	}
	for first := 0; first < s.Count; {
		job, err := k.pipe.Next()
		if err != nil {
			return err
		}
		job.samples.Piece(s, first)
		first += job.samples.Count
		k.pipe.Put()
	}
	return nil
}

func (k *sampleKeeper) pack(worker int, job *packJob) (err error) {
	job.packed, err = k.columns[worker].Pack(job.packed[:0], &job.samples)
	job.samples.Data = job.packed
	job.samples.Packed = true
	return err
}

func (k *sampleKeeper) close() { _ = k.pipe.Close() } // write has reported any error

func (k *sampleKeeper) newBacklog() *backlog {
	return k.backlogs.get(func() *backlog { return &backlog{keeper: k} })
}

func (k *sampleKeeper) newChunk() []byte {
	return k.chunks.get(func() []byte {
		if k.fresh == 0 {
			k.fresh = chunksPerArena
			k.arenas.New().Reset(chunksPerArena, chunksPerArena*chunkSize)
		}
		k.fresh--
		return slices.Grow(k.arenas[len(k.arenas)-1].Take(chunkSize), chunkSize)[:chunkSize]
	})
}

// backlog is the records of one XCC that wait to become a group. All are stored: in the input
// file, or in the backlog's own chunks.
type backlog struct {
	keeper  *sampleKeeper
	records []capture.Samples
	// numbers has the position of each record among those of all XCCs.
	numbers []int64
	// before is the lastStored record of the XCC's previous backlog.
	before capture.Samples
	chunks [][]byte
	size   int
}

func (b *backlog) add(s *capture.Samples, number int64) {
	b.numbers = append(b.numbers, number)
	b.records = slices.Grow(b.records, 1)[:len(b.records)+1]
	kept := &b.records[len(b.records)-1]
	kept.Set(s)
	if s.Stored.From != nil {
		return
	}
	kept.Data = nil
	kept.Stored = capture.Stored{From: b, Offset: int64(b.size), Size: len(s.Data)}
	for data := s.Data; len(data) > 0; {
		if b.size%chunkSize == 0 {
			b.chunks = append(b.chunks, b.keeper.newChunk())
		}
		n := copy(b.chunks[b.size/chunkSize][b.size%chunkSize:], data)
		data = data[n:]
		b.size += n
	}
}

// lastStored returns the last record if that outlasts the backlog, and else an empty one.
func (b *backlog) lastStored() (last capture.Samples) {
	if s := &b.records[len(b.records)-1]; s.Stored.From != b {
		last.Set(s)
	}
	return last
}

// ReadAt reads the chunks.
func (b *backlog) ReadAt(p []byte, offset int64) (n int, err error) {
	at := int(offset)
	if at+len(p) > b.size {
		return 0, io.ErrUnexpectedEOF
	}
	for n < len(p) {
		n += copy(p[n:], b.chunks[(at+n)/chunkSize][(at+n)%chunkSize:])
	}
	return n, nil
}

func (b *backlog) release() {
	b.keeper.chunks.put(b.chunks...)
	*b = backlog{keeper: b.keeper, records: b.records[:0], numbers: b.numbers[:0], chunks: b.chunks[:0]}
	b.keeper.backlogs.put(b)
}
