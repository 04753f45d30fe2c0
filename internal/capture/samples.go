package capture

import (
	"fmt"
	"hash/crc32"
	"io"

	"github.com/rocspm/rocspm/internal/simd"
)

// Stored says where the Data of a Samples can be read. Unlike the record, it stays valid until
// its Source is closed, and any goroutine may read it.
type Stored struct {
	From   io.ReaderAt // nil if the data is not stored
	Offset int64
	Size   int

	file     string // set when the bytes are yet to be checked against checksum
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
func (s *Samples) Load(buf *[]byte) ([]byte, error) {
	at := &s.Stored
	if at.From == nil {
		return s.Data, nil
	}
	*buf = simd.Resize(*buf, at.Size)
	if n, err := at.From.ReadAt(*buf, at.Offset); n < at.Size {
		return nil, fmt.Errorf("reading samples at byte %d of %s: %w", at.Offset, at.file, err)
	}
	if at.file != "" && crc32.Checksum(*buf, castagnoli) != at.checksum {
		return nil, damaged(at.file, at.Offset, errChecksum)
	}
	return *buf, nil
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

// pieceSize is about how many raw bytes are worked on at a time, so that they stay in the cache.
const pieceSize = 512 << 10

// Piece sets s to the samples of from that begin at first, as many as are best handled together.
// Packed and stored samples are not divided. The next piece begins s.Count further on.
func (s *Samples) Piece(from *Samples, first int) {
	s.Set(from)
	if from.Packed || from.Stored.From != nil || from.Count == 0 {
		return
	}
	segment := len(from.Data) / from.Count
	s.Count = min(from.Count-first, max(pieceSize/segment&^127, 256))
	s.Data = from.Data[first*segment:][:s.Count*segment]
	s.lastTicks = s.LastTicks()
	s.Gaps = s.Gaps[:0]
	if first > 0 {
		s.StartTicks, s.LossHint = le.Uint64(from.Data[(first-1)*segment:]), false
	}
	for _, gap := range from.Gaps {
		if gap.Sample -= first; gap.Sample >= 0 && gap.Sample < s.Count {
			s.Gaps = append(s.Gaps, gap)
		}
	}
	if first > 0 && len(s.Gaps) > 0 && s.Gaps[0].Sample == 0 {
		s.StartTicks = s.Gaps[0].StartTicks
	}
}
