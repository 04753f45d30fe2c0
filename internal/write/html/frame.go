package html

import (
	"bytes"
	"hash/maphash"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/reduce/zoom"
)

// frame is a zoom.Frame as the script reads it.
type frame struct {
	Main strip   `json:"main"`
	XCCs []strip `json:"xccs"`
	// Data holds the columns, deflated.
	Data []byte `json:"data"`
}

type strip struct {
	Begin   int64           `json:"begin"`
	Step    int64           `json:"step"`
	Points  int             `json:"points"`
	Edges   []int64         `json:"edges,omitempty"`
	Sampled column          `json:"sampled"`
	Lines   map[string]line `json:"lines"`
}

type line struct {
	Mean    column `json:"mean"`
	Sampled column `json:"sampled"`
	Min     column `json:"min,omitzero"`
	Max     column `json:"max,omitzero"`
	Weight  column `json:"weight,omitzero"`
}

// column is an offset in a frame's data, and how many bytes of each float32 lie there. First come the
// highest bytes of all values, then the next, since like bytes deflate best together.
type column [2]int

// The bits of mantissa that values keep.
const (
	exactBits = 23
	// meanBits gives three decimal digits.
	meanBits = 11
	// roughBits gives two.
	roughBits = 7
)

// packer gathers the columns of a frame. Equal ones are kept once.
type packer struct {
	data []byte
	// offsets is keyed by the hashes of the columns.
	offsets map[uint64]int
	scratch []byte
}

var columnSeed = maphash.MakeSeed()

// packers keeps the memory of those that are done with.
var packers = sync.Pool{New: func() any { return &packer{offsets: map[uint64]int{}} }}

func newPacker() *packer { return packers.Get().(*packer) }

// finish returns the columns, deflated. The packer must not be used again.
func (p *packer) finish() []byte {
	defer packers.Put(p)
	data := p.data
	p.data = data[:0]
	clear(p.offsets)
	return deflate(data)
}

func (p *packer) add(values []float64, bits int) column {
	if values == nil {
		return column{}
	}
	planes, dropped := (9+bits+7)/8, exactBits-bits
	p.scratch = simd.Resize(p.scratch, 4*len(values))
	n := len(values)
	first, second, third, fourth := p.scratch[:n], p.scratch[n:][:n], p.scratch[2*n:][:n], p.scratch[3*n:][:n]
	half, kept := uint32(1)<<dropped>>1, ^uint32(0)<<dropped
	for i, v := range values {
		word := math.Float32bits(float32(math.NaN()))
		if math.Abs(v) < math.MaxFloat32/2 {
			word = (math.Float32bits(float32(v)) + half) & kept
		}
		first[i], second[i], third[i], fourth[i] = byte(word>>24), byte(word>>16), byte(word>>8), byte(word)
	}
	packed := p.scratch[:planes*n]
	hash := maphash.Bytes(columnSeed, packed)
	offset, known := p.offsets[hash]
	if !known || !bytes.HasPrefix(p.data[offset:], packed) {
		offset = len(p.data)
		p.offsets[hash] = offset
		p.data = append(p.data, packed...)
	}
	return column{offset, planes}
}

func (p *packer) strip(from *zoom.Strip, mean, rest int) strip {
	s := strip{from.BeginNs, from.StepNs, from.Points, from.EdgesNs, p.add(from.Sampled, rest), map[string]line{}}
	for _, name := range slices.Sorted(maps.Keys(from.Lines)) {
		l := from.Lines[name]
		s.Lines[name] = line{
			Mean: p.add(l.Mean, mean), Sampled: p.add(l.Sampled, rest),
			Min: p.add(l.Min, rest), Max: p.add(l.Max, rest), Weight: p.add(l.Weight, rest),
		}
	}
	return s
}

// newFrame keeps so many bits of the main strip's means, and of everything else.
func newFrame(from *zoom.Frame, mean, rest int) *frame {
	p := newPacker()
	f := &frame{Main: p.strip(&from.Main, mean, rest), XCCs: []strip{}}
	for i := range from.XCCs {
		f.XCCs = append(f.XCCs, p.strip(&from.XCCs[i], rest, rest))
	}
	f.Data = p.finish()
	return f
}

// Frame returns what a served page takes, as JSON, in answer to a query.
func Frame(f *zoom.Frame) any { return newFrame(f, exactBits, exactBits) }

// deflaters keeps the writers, each of which has large tables.
var deflaters = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, 3) // Level 1 leaves the calls a fifth larger, and higher ones gain little.
	return w
}}

func deflate(data []byte) []byte {
	var out bytes.Buffer
	w := deflaters.Get().(*flate.Writer)
	defer deflaters.Put(w)
	w.Reset(&out)
	_, _ = w.Write(data) // a Buffer never fails
	_ = w.Close()
	return out.Bytes()
}
