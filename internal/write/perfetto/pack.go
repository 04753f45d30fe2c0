package perfetto

import (
	"bytes"
	"cmp"

	"github.com/klauspost/compress/zlib"

	"github.com/rocspm/rocspm/internal/base/ordered"
)

// packedChunk is a chunk on its way to the file.
type packedChunk struct {
	packets message
	packed  bytes.Buffer
	packer  *zlib.Writer
}

// pack has the chunk compressed and written, on other cores.
func (s *Stream) pack() {
	if s.packing == nil {
		workers := ordered.Workers(0)
		chunks := make([]*packedChunk, 2*workers)
		for i := range chunks {
			chunks[i] = &packedChunk{}
		}
		s.packing = ordered.New(workers, chunks, compress, func(c *packedChunk) error {
			_, err := s.out.Write(c.packets)
			return err
		})
	}
	c, err := s.packing.Next()
	if s.err = cmp.Or(s.err, err); s.err == nil && len(s.chunk) > 0 {
		c.packets, s.chunk = s.chunk, c.packets
		s.packing.Put()
	}
	s.chunk = s.chunk[:0]
}

// compress replaces the packets of a chunk by one that holds them all.
func compress(_ int, c *packedChunk) error {
	if c.packer == nil {
		c.packer, _ = zlib.NewWriterLevel(nil, zlib.BestSpeed) // the level is sound
	}
	c.packed.Reset()
	c.packer.Reset(&c.packed)
	_, _ = c.packer.Write(c.packets) // to memory
	err := c.packer.Close()
	c.packets = c.packets[:0].bytes(tracePacket, message{}.bytes(packetCompressed, c.packed.Bytes()))
	return err
}

// flush writes all that is left, and ends the workers.
func (s *Stream) flush() {
	s.pack()
	s.err, s.packing = cmp.Or(s.err, s.packing.Close()), nil
}
