package capture

import (
	"fmt"
	"io"

	"github.com/rocspm/rocspm/internal/base/simd"
)

// Stored says where the Data of a Samples can be read. Unlike the record, it stays valid until
// its Source is closed, and any goroutine may read it.
type Stored struct {
	From   io.ReaderAt // nil if the data is not stored
	Offset int64
	Size   int

	// file names the capture, if the bytes have yet to be checked against checksum.
	file     string
	checksum uint32
}

// DataSize returns the length of the data, whether it is loaded or stored.
func (s *Samples) DataSize() int {
	if s.Stored.From != nil {
		return s.Stored.Size
	}
	return len(s.Data)
}

// Load returns the data of s. Stored data is read into *buf, which grows as needed, and checked.
func (s *Samples) Load(buf *[]byte) (data []byte, err error) {
	err = s.stream(buf, s.DataSize(), func(all []byte) { data = all })
	return data, err
}

// stream passes the data of s to use, at most step bytes at a time. Stored data goes through *buf,
// and is known to be sound only when stream has returned.
func (s *Samples) stream(buf *[]byte, step int, use func([]byte)) error {
	at, sum := &s.Stored, uint32(0)
	for done, size := 0, s.DataSize(); done < size; done += step {
		n := min(step, size-done)
		if at.From == nil {
			use(s.Data[done : done+n])
			continue
		}
		*buf = simd.Resize(*buf, n)
		if got, err := at.From.ReadAt(*buf, at.Offset+int64(done)); got < n {
			// The error is not wrapped, because io.EOF here is a failure and not the end of the records.
			return fmt.Errorf("cannot read the samples at byte %d of %s: %v", at.Offset, at.file, err)
		}
		if at.file != "" {
			sum = simd.Checksum(sum, *buf)
		}
		use(*buf)
	}
	if sum != at.checksum {
		return damaged(at.file, at.Offset, errChecksum)
	}
	return nil
}

// LastTicks returns the timestamp of the last sample, without loading or unpacking anything.
func (s *Samples) LastTicks() uint64 {
	switch {
	case s.Count == 0:
		return s.StartTicks
	case s.Packed || s.Stored.From != nil:
		return s.lastTicks
	}
	return le.Uint64(s.Data[len(s.Data)-len(s.Data)/s.Count:])
}

// Set makes s a copy of from that has its own Gaps, in the memory of those it had. Data is shared.
func (s *Samples) Set(from *Samples) {
	gaps := append(s.Gaps[:0], from.Gaps...)
	*s = *from
	s.Gaps, s.lastTicks = gaps, from.LastTicks()
}

// MaxPieceRows is the most samples that Piece takes from raw ones.
const MaxPieceRows = 4096

// pieceRows returns how many samples of a size are best handled together: few enough for their
// columns to stay in the cache, and enough to repay the work that each column costs.
func pieceRows(segmentSize int) int {
	const size, fewest = 1 << 20, 1024
	return min(max(size/segmentSize&^127, fewest), MaxPieceRows, maxDataSize/segmentSize/2)
}

// Piece sets s to the samples of from that begin at first, as many as are best handled together.
// Packed and stored samples are not divided. The next piece begins s.Count further on.
func (s *Samples) Piece(from *Samples, first int) {
	s.Set(from)
	if from.Packed || from.Stored.From != nil || from.Count == 0 {
		return
	}
	segment := len(from.Data) / from.Count
	s.Count = min(from.Count-first, pieceRows(segment))
	s.Data = from.Data[first*segment:][:s.Count*segment]
	s.lastTicks = s.LastTicks()
	s.Gaps = s.Gaps[:0]
	if first > 0 {
		s.StartTicks = le.Uint64(from.Data[(first-1)*segment:])
		s.LossHint = false
	}
	for _, gap := range from.Gaps {
		gap.Sample -= first
		if gap.Sample >= 0 && gap.Sample < s.Count {
			s.Gaps = append(s.Gaps, gap)
		}
	}
	if first > 0 && len(s.Gaps) > 0 && s.Gaps[0].Sample == 0 {
		s.StartTicks = s.Gaps[0].StartTicks
	}
}
