package credit

import (
	"math"
	"slices"
	"sort"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

// piece is a stretch of one GPU's time that is credited to one label or two.
type piece struct {
	// dueNs is when the piece's dispatch began, which is before beginNs if the piece was cut.
	// Lists of pieces are in order of dueNs.
	dueNs          int64
	beginNs, endNs int64
	// also may be noLabel.
	label, also label
	// kernel is the fitID of the dispatch.
	kernel int32
}

// chunkPieces is about how many pieces a chunk has. They fit in one block of a spill.List.
const chunkPieces = 768

// pieceList is pieces in order of dueNs. Once it is sealed, any number of goroutines may find those of any time.
//
// Time is divided into chunks, each of which has all the pieces that touch it. So a long piece is stored again in each
// chunk that it reaches, and no search has to look back for it.
type pieceList struct {
	stored spill.List[piece]
	chunks []chunk
	// filling has the pieces of the chunk that is being made. It begins with those that reach into it from the chunk
	// before, and carried is their number.
	filling []piece
	carried int
}

// chunk is the pieces between two positions in a list. They count only between its two times.
type chunk struct {
	fromNs, toNs int64
	from, to     int64
}

func (l *pieceList) add(p piece) {
	// Waiting for as many new pieces as were carried keeps the copies from outnumbering the pieces.
	if len(l.filling)-l.carried >= max(chunkPieces, l.carried) {
		l.endChunk(p.dueNs)
	}
	l.filling = append(l.filling, p)
}

func (l *pieceList) endChunk(toNs int64) {
	c := chunk{fromNs: math.MinInt64, toNs: toNs}
	if last := len(l.chunks) - 1; last >= 0 {
		c.fromNs, c.from = l.chunks[last].toNs, l.chunks[last].to
	}
	l.stored.Shared = true
	for _, p := range l.filling {
		l.stored.Append(p)
	}
	c.to = l.stored.Seal()
	l.chunks = append(l.chunks, c)
	l.filling = slices.DeleteFunc(l.filling, func(p piece) bool { return p.endNs <= toNs })
	l.carried = len(l.filling)
}

// seal ends the adding.
func (l *pieceList) seal() {
	l.endChunk(math.MaxInt64)
	l.filling = nil
}

// visit passes to do the part of each piece that lies in some samples. That may come as several parts.
func (l *pieceList) visit(samples *prefix.Sums, do func(p *piece, part *prefix.Span)) {
	part := &prefix.Span{Sums: samples}
	first := sort.Search(len(l.chunks), func(i int) bool { return l.chunks[i].toNs > samples.BeginNs() })
	for _, c := range l.chunks[first:] {
		begin, end := max(samples.BeginNs(), c.fromNs), min(samples.EndNs(), c.toNs)
		if c.fromNs >= samples.EndNs() {
			return
		}
		reader := l.stored.Between(c.from, c.to)
		for pieces := reader.Take(); len(pieces) > 0; pieces = reader.Take() {
			for i := 0; i < len(pieces) && pieces[i].dueNs < end; i++ {
				if from, to := max(pieces[i].beginNs, begin), min(pieces[i].endNs, end); from < to {
					part.MoveTo(from, to)
					do(&pieces[i], part)
				}
			}
		}
	}
}
