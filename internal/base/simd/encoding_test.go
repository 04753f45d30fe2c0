package simd

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"
)

// readDeltas decodes DELTA_BINARY_PACKED a bit at a time, as Parquet's specification describes it.
func readDeltas(t *testing.T, page []byte) []int64 {
	r := bytes.NewReader(page)
	block, _ := binary.ReadUvarint(r)
	miniblocks, _ := binary.ReadUvarint(r)
	count, _ := binary.ReadUvarint(r)
	value, _ := binary.ReadVarint(r)
	values := []int64{value}
	for len(values) < int(count) {
		least, _ := binary.ReadVarint(r)
		widths := make([]byte, miniblocks)
		_, _ = r.Read(widths)
		for _, width := range widths {
			if len(values) >= int(count) {
				break
			}
			packed := make([]byte, int(block/miniblocks)*int(width)/8)
			if n, _ := r.Read(packed); n < len(packed) || width > 28 || block/miniblocks > 64 {
				t.Fatalf("a miniblock of width %d has %d bytes", width, n)
			}
			for i := range int(block / miniblocks) {
				value += least
				for bit := range int(width) {
					at := i*int(width) + bit
					value += int64(packed[at/8]>>(at%8)&1) << bit
				}
				values = append(values, value)
			}
		}
	}
	if r.Len() > 0 {
		t.Fatalf("%d bytes are left over", r.Len())
	}
	return values[:count]
}

func testDelta[T uint16 | uint32 | uint64](t *testing.T, physical int) {
	r := rand.New(rand.NewPCG(5, 6))
	eachSeries(t, func(src []T) {
		var first []byte
		var fit bool
		eachVariant(func(name string) {
			for _, step := range []int{len(src), 1 + r.IntN(300)} {
				var d Delta[T]
				var blocks []byte
				for piece := range slices.Chunk(src, step) {
					blocks = d.Append(blocks, piece)
				}
				blocks, fit = d.Finish(blocks)
				if page := append(d.AppendHeader(nil), blocks...); first == nil {
					first = page
				} else if !bytes.Equal(page, first) {
					t.Fatalf("%s in steps of %d gives other bytes for %v", name, step, src)
				}
				back := make([]T, len(src))
				d.Read(back, append(blocks, make([]byte, FramePadding)...))
				if !slices.Equal(back, src) {
					t.Fatalf("%s: %v came back as %v", name, src, back)
				}
			}
		})
		if !fit {
			if uint64(slices.Max(src)-slices.Min(src)) < 1<<27 {
				t.Fatalf("small steps were refused: %v", src)
			}
			return
		}
		got := readDeltas(t, first)
		if !slices.EqualFunc(got, src, func(a int64, b T) bool { return (uint64(a)^uint64(b))<<(64-physical) == 0 }) {
			t.Fatalf("got %v, want %v", got, src)
		}
	})
}

func TestAppendRanges(t *testing.T) {
	testAppendRanges[uint16](t)
	testAppendRanges[uint32](t)
}

func testAppendRanges[T Count](t *testing.T) {
	eachSeries(t, func(src []T) {
		var want []Bounds
		for block := range slices.Chunk(src, RangeBlock) {
			want = append(want, Bounds{uint32(slices.Min(block)), uint32(slices.Max(block))})
		}
		eachVariant(func(name string) {
			if got := AppendRanges(nil, src); !slices.Equal(got, want) {
				t.Fatalf("%s: %v, want %v", name, got, want)
			}
		})
	})
}

func TestPacked(t *testing.T) {
	testPacked[uint16](t)
	testPacked[uint32](t)
}

func testPacked[T Count](t *testing.T) {
	eachSeries(t, func(src []T) {
		base := slices.Min(src)
		width := Width(uint32(slices.Max(src) - base))
		want := make([]byte, (len(src)+7)/8*width)
		for at := range len(src) * width {
			want[at/8] |= byte((src[at/width]-base)>>(at%width)&1) << (at % 8)
		}
		eachVariant(func(name string) {
			if got := AppendPacked(nil, src, base, width); !bytes.Equal(got, want) {
				t.Fatalf("%s: %x, want %x", name, got, want)
			}
			back := fenced(t, make([]T, roundToLanes(len(src)+lanes-1)))[:len(src)]
			rest := ReadPacked(back, fenced(t, append(want, make([]byte, FramePadding)...)), base, width)
			if !slices.Equal(back, src) || len(rest) != FramePadding {
				t.Fatalf("%s: %v came back as %v", name, src, back)
			}
		})
	})
}

func TestDelta(t *testing.T) {
	testDelta[uint16](t, 32)
	testDelta[uint32](t, 32)
	testDelta[uint64](t, 64)
}

func testFrames[T Count](t *testing.T) {
	eachSeries(t, func(src []T) {
		var first []byte
		eachVariant(func(name string) {
			packed := append(AppendFrames([]byte{9}, src), make([]byte, FramePadding)...)
			if first == nil {
				first = packed
			}
			dst := fenced(t, make([]T, roundToLanes(len(src)+lanes-1)))[:len(src)]
			rest, ok := ReadFrames(dst, fenced(t, packed[1:]))
			if !bytes.Equal(packed, first) || packed[0] != 9 || !ok || len(rest) != FramePadding ||
				!slices.Equal(dst, src) {
				t.Fatalf("%s: %v came back as %v, from %x", name, src, dst, packed)
			}
			if _, ok := ReadFrames(dst, packed[1:len(packed)-1]); ok {
				t.Fatalf("%s: a column without its padding was read", name)
			}
		})
	})
}

func TestFrames(t *testing.T) {
	testFrames[uint16](t)
	testFrames[uint32](t)
}

func TestFrameBytes(t *testing.T) {
	src := append(slices.Repeat([]uint16{0x1234}, frameSize), 0x1234, 0x1235, 0x123B)
	want := []byte{0, 0x34, 0x12, 0x83, 0b11_001_000, 0b1_111_111_1, 0xFF}
	eachVariant(func(name string) {
		if got := AppendFrames(nil, src); !bytes.Equal(got, want) {
			t.Errorf("%s: %x, want %x", name, got, want)
		}
	})
}

// FuzzReadFrames checks that the twins agree on any bytes, and stay within them.
func FuzzReadFrames(f *testing.F) {
	f.Add(append(AppendFrames(nil, slices.Repeat([]uint16{7, 900, 31}, 50)), make([]byte, FramePadding)...),
		uint8(150))
	f.Add(append(AppendFrames(nil, slices.Repeat([]uint32{7, 1 << 20}, 40)), make([]byte, FramePadding)...),
		uint8(80))
	f.Add(bytes.Repeat([]byte{17, 0xFF}, 200), uint8(64))
	f.Fuzz(func(t *testing.T, src []byte, n uint8) {
		agree[uint16](t, fenced(t, src), int(n))
		agree[uint32](t, fenced(t, src), int(n))
	})
}

func agree[T Count](t *testing.T, src []byte, n int) {
	var results [][]T
	eachVariant(func(string) {
		dst := fenced(t, make([]T, roundToLanes(n+lanes-1)))[:n]
		rest, ok := ReadFrames(dst, src)
		if !ok {
			dst = nil
		}
		results = append(results, append(slices.Clone(dst), T(len(rest))))
	})
	if len(slices.CompactFunc(results, slices.Equal)) > 1 {
		t.Errorf("the twins differ: %v", results)
	}
}
