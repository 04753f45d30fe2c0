package follow

import (
	"slices"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
)

// heldBatch is a batch that waits for its kernels.
type heldBatch struct {
	stream, xcc    int
	beginNs, endNs int64
	// data is from a prefix.Packer.
	data []byte
	// expires says that no later epoch holds the batch.
	expires bool
}

// size returns about the bytes of memory that the batch takes.
func (h *heldBatch) size() int { return 96 + len(h.data) }

func (f *Follower) hold(b *capture.Batch, piece *bins.Piece) {
	f.packed = f.packer.Append(f.packed[:0], b, piece, f.layout.Streams[b.Stream].StreamLayout)
	h := &heldBatch{
		stream: b.Stream, xcc: b.XCC, beginNs: b.StartNs, endNs: b.Time[b.Rows-1], data: slices.Clone(f.packed),
	}
	f.next.held = append(f.next.held, h)
	f.heldBytes += h.size()
}
