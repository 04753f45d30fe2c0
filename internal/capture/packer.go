package capture

import "iter"

// lotSize is the number of packed bytes at which Pack yields the records so far, which are called a lot. A late
// delivery therefore needs no more memory than a prompt one.
const lotSize = 1 << 20

// Packer packs samples as they arrive. Raw samples are several times as large and slow to decode, so packing
// them first pays when more than one output reads them.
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
				if p.open.size >= lotSize && !yield(p.closeLot()) {
					return
				}
				first += p.packPiece(s, first)
			}
		}
		yield(p.closeLot())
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

// closeLot closes the open lot, and opens the next in the memory of the lot before it.
func (p *Packer) closeLot() []Record {
	p.open, p.lent = lot{records: p.lent.records[:0], pieces: p.lent.pieces}, p.open
	return p.lent.records
}
