package credit

import (
	"cmp"
	"sync"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

const (
	// relayMemory is the bytes that may wait in memory. Any more wait in temporary files of about relayFileSize.
	relayMemory, relayFileSize = 16 << 20, 32 << 20
	// relayHeadStart is the bytes that may come while the kernels are still being read and fitted.
	relayHeadStart = 1 << 30
)

// Relay gives a measurement the samples that someone else decodes anyway, so that a capture is read once. That reader
// numbers the records of samples from 0, and may send them in any order and from any number of goroutines. They wait
// with their instances summed, in about a quarter of their size, and are credited in the order of their numbers.
//
// The reader must call End, and whoever measures must call Close.
type Relay struct {
	// streams has the layout of each stream in the header.
	streams []*metrics.StreamLayout
	// These are the limits above, except in tests.
	memory, headStart, fileSize int

	mu      sync.Mutex
	changed sync.Cond
	waiting map[int64]relayed
	// size is the bytes that wait, and inMemory those of them that are in no file.
	size, inMemory int
	// file is the one that is being filled, or nil.
	file *relayFile
	// spare is the memory of records that have been credited.
	spare [][]byte
	// next is the number of the record that is credited next.
	next int64
	// receiving is set once the measurement has asked for a record.
	receiving, ended, closed bool
	err                      error
}

// relayed is the batches of one record, as a prefix.Packer has packed them.
type relayed struct {
	stream, xcc int
	// data is nil while its size bytes are at an offset in a file.
	data   []byte
	file   *relayFile
	offset int64
	size   int
}

// relayFile is freed as soon as no record waits in it, so that the files do not grow with the recording.
type relayFile struct {
	spill.File
	waiting int
}

// NewRelay prepares for a recording with a valid header.
func NewRelay(h *capture.Header) *Relay {
	r := &Relay{memory: relayMemory, headStart: relayHeadStart, fileSize: relayFileSize}
	r.waiting = map[int64]relayed{}
	r.changed.L, r.streams = &r.mu, make([]*metrics.StreamLayout, len(h.Streams))
	for _, d := range h.Devices {
		for _, s := range metrics.NewLayout(h, d).Streams {
			r.streams[s.Index] = &s
		}
	}
	return r
}

// Sender sends records to a Relay, from one goroutine. A nil Sender does nothing.
type Sender struct {
	relay  *Relay
	packer prefix.Packer
	record relayed
	// unwanted is set once the relay has been seen to be closed.
	unwanted bool
}

// NewSender returns nil if the relay is nil.
func (r *Relay) NewSender() *Sender {
	if r == nil {
		return nil
	}
	return &Sender{relay: r}
}

// Add takes the next batch of a record.
func (s *Sender) Add(b *capture.Batch) {
	if s != nil && !s.unwanted && prefix.Usable(b) {
		data := s.packer.Append(s.record.data, b, nil, s.relay.streams[b.Stream])
		s.record = relayed{stream: b.Stream, xcc: b.XCC, data: data}
	}
}

// Send ends a record, which may have had no batches. It waits while the measurement is far behind.
func (s *Sender) Send(number int64) {
	if s == nil || s.unwanted {
		return
	}
	r, record := s.relay, s.record
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.isFull() {
		r.changed.Wait()
	}
	if s.unwanted = r.closed; s.unwanted {
		return
	}
	record.size, s.record = len(record.data), relayed{}
	if r.inMemory+record.size > r.memory {
		if r.file == nil || r.file.Size() >= int64(r.fileSize) {
			r.file = &relayFile{}
		}
		record.file, record.offset = r.file, r.file.Size()
		r.file.waiting++
		r.file.Append(record.data)
		s.record.data, record.data = record.data[:0], nil
	} else {
		r.inMemory += record.size
		s.record.data = r.takeSpare()
	}
	r.waiting[number], r.size = record, r.size+record.size
	r.changed.Broadcast()
}

// isFull is false while the measurement lacks its next record, which may come only after the senders have gone on.
func (r *Relay) isFull() bool {
	if !r.receiving {
		return !r.closed && r.size > r.headStart
	}
	_, hasNext := r.waiting[r.next]
	return !r.closed && r.size > r.memory*3/4 && hasNext
}

func (r *Relay) takeSpare() (spare []byte) {
	if last := len(r.spare) - 1; last >= 0 {
		spare, r.spare = r.spare[last], r.spare[:last]
	}
	return spare[:0]
}

// End says that no more records will come. err is nil unless some are missing. It does nothing to a nil Relay.
func (r *Relay) End(err error) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended, r.err = true, cmp.Or(r.err, err)
	r.changed.Broadcast()
}

// Close frees what waits, and lets the senders go on without it. It does nothing to a nil Relay.
func (r *Relay) Close() {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, record := range r.waiting {
		if record.file != nil {
			record.file.Close()
		}
	}
	r.closed, r.waiting, r.spare = true, nil, nil
	r.changed.Broadcast()
}

// receive replaces a record that is done with by the next, and reports whether there was one.
func (r *Relay) receive(into *relayed) (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.changed.Broadcast()
	if !r.receiving { // The senders may be waiting at the end of their head start.
		r.receiving = true
		r.changed.Broadcast()
	}
	record, found := r.waiting[r.next]
	for ; !found && !r.ended; record, found = r.waiting[r.next] {
		r.changed.Wait()
	}
	if !found || r.err != nil {
		return false, r.err
	}
	delete(r.waiting, r.next)
	r.next, r.size = r.next+1, r.size-record.size
	if record.file == nil {
		r.inMemory, r.spare, *into = r.inMemory-record.size, append(r.spare, into.data), record
		return true, nil
	}
	record.data = simd.Resize(into.data, record.size)
	*into = record
	return true, r.readBack(into)
}

func (r *Relay) readBack(record *relayed) error {
	f := record.file
	err := f.Err()
	if err == nil {
		_, err = f.ReadAt(record.data, record.offset)
	}
	if f.waiting--; f.waiting == 0 {
		if f.Close(); f == r.file {
			r.file = nil
		}
	}
	return err
}
