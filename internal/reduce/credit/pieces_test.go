package credit

import (
	"math/rand/v2"
	"testing"

	"github.com/rocspm/rocspm/internal/reduce/prefix"
)

// The expected parts come from a look at every piece. Some pieces outlast many chunks, and some begin together.
func TestAnyTimeFindsItsPartOfEveryPieceOnce(t *testing.T) {
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 28))
		var list pieceList
		var all []piece
		dueNs, longOneIn := int64(-500), 1<<(2*seed)
		for n := range int32(8 * chunkPieces) {
			dueNs += random.Int64N(10)
			p := piece{dueNs: dueNs, beginNs: dueNs + random.Int64N(3), label: n}
			if p.endNs = p.beginNs + 1 + random.Int64N(12); random.IntN(longOneIn) == 0 {
				p.endNs += random.Int64N(30_000)
			}
			list.add(p)
			all = append(all, p)
		}
		list.seal()
		for range 50 {
			begin := random.Int64N(dueNs+2000) - 1000
			end, got := begin+1+random.Int64N(9000), make([]int64, len(all))
			list.visit(&prefix.Sums{Edges: []int64{begin, end}}, func(p *piece, part *prefix.Span) {
				got[p.label] += part.ToNs - part.FromNs
			})
			for n, p := range all {
				if want := max(min(p.endNs, end)-max(p.beginNs, begin), 0); got[n] != want {
					t.Fatalf("seed %d: %+v has %d ns between %d and %d, want %d", seed, p, got[n], begin, end, want)
				}
			}
		}
		stored := 0
		for r := list.stored.Read(); r.Peek() != nil; r.Skip() {
			stored++
		}
		if list.stored.Close(); stored > 3*len(all) {
			t.Errorf("seed %d: %d pieces take the room of %d", seed, len(all), stored)
		}
	}
}
