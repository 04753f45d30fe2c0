package capture

import "iter"

// lotSize is the packed bytes that end a lot. So a late delivery needs no more memory than a prompt one.
const lotSize = 1 << 20

// Packer packs samples as they arrive. Raw ones are five times the size and slow to decode, so that
// pays when more than one reader follows.
type Packer struct {
	columns    *Columns
	open, lent lot
}

type lot struct {
	records    []Record
	pieces     []*Samples // each keeps the memory of its data
	used, size int
}

// NewPacker prepares for the records of a valid header.
func NewPacker(h *Header) *Packer { return &Packer{columns: NewColumns(h)} }

// Pack yields the records in lots, with packed pieces in place of their samples, which must be raw and in
// memory. A lot lasts until the yield of the next returns, so it can be read while that is packed.
func (p *Packer) Pack(records []Record) iter.Seq[[]Record] {
	return func(yield func([]Record) bool) {
		for _, record := range records {
			s, ok := record.(*Samples)
			if !ok {
				p.open.records = append(p.open.records, record)
			}
			for first := 0; ok && first < s.Count; {
				if p.open.size >= lotSize && !yield(p.lend()) {
					return
				}
				first += p.packPiece(s, first)
			}
		}
		yield(p.lend())
	}
}

// packPiece adds the samples from first that make one piece, and returns how many they are.
func (p *Packer) packPiece(s *Samples, first int) int {
	l := &p.open
	if l.used == len(l.pieces) {
		l.pieces = append(l.pieces, &Samples{})
	}
	piece, memory := l.pieces[l.used], l.pieces[l.used].Data[:0]
	piece.Piece(s, first)
	piece.Data, _ = p.columns.Pack(memory, piece) // only stored samples can fail
	piece.Packed = true
	l.records = append(l.records, piece)
	l.used++
	l.size += len(piece.Data)
	return piece.Count
}

// lend closes the open lot, and opens one in the memory of the one before.
func (p *Packer) lend() []Record {
	p.open, p.lent = lot{records: p.lent.records[:0], pieces: p.lent.pieces}, p.open
	return p.lent.records
}
