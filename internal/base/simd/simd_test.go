package simd

import (
	"hash/crc32"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// fenced returns a copy of src that ends at an unmapped page, so that going past its end crashes.
func fenced[T Number](t testing.TB, src []T) []T {
	page, size := os.Getpagesize(), len(src)*int(unsafe.Sizeof(T(0)))
	usable := (size/page + 1) * page
	memory, err := unix.Mmap(-1, 0, usable+page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err == nil {
		err = unix.Mprotect(memory[usable:], unix.PROT_NONE)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(memory) })
	dst := Cast[T](memory[usable-size : usable])
	copy(dst, src)
	return dst
}

// eachSeries calls f with series of many lengths around those of vectors, frames and blocks:
// noise of every width, jumps between the extremes, ramps, and one outlier among equal values.
func eachSeries[T uint16 | uint32 | uint64](t *testing.T, f func(src []T)) {
	r := rand.New(rand.NewPCG(1, 2))
	size, top := 8*int(unsafe.Sizeof(T(0))), ^T(0)
	extremes := []T{0, top, top >> 1, top>>1 + 1, 1, top - 1, top >> (size / 2), top >> (size/2 + 1)}
	for _, n := range []int{
		1, 2, 7, 15, 16, 17, 31, 32, 33, 47, 48, 63, 64, 65, 100, 127, 128, 129, 130, 256, 257, 385, 1000,
	} {
		generate := func(value func(i int) T) {
			src := make([]T, n)
			for i := range src {
				src[i] = value(i)
			}
			f(fenced(t, src))
		}
		for width := range size + 1 {
			base := T(r.Uint64())
			generate(func(int) T { return base + T(r.Uint64()>>(64-width)) })
			generate(func(int) T { return T(r.Uint64() >> (64 - width)) })
			generate(func(i int) T { return base + T(i)*(top>>width)*T(1-width%2*2) })
		}
		for kinds := 2; kinds <= len(extremes); kinds++ {
			generate(func(int) T { return extremes[r.IntN(kinds)] })
		}
		for i := range 12 {
			at, outlier := []int{0, n - 1, r.IntN(n)}[min(i/2, 2)], extremes[i%2]
			generate(func(i int) T {
				if i == at {
					return outlier
				}
				return 1000
			})
		}
	}
}

func testRange[T uint16 | uint32 | uint64](t *testing.T) {
	eachSeries(t, func(src []T) {
		for _, sign := range []T{0, ^(^T(0) >> 1)} {
			flipped := slices.Clone(src)
			for i := range flipped {
				flipped[i] ^= sign
			}
			eachVariant(func(name string) {
				if least, most := Range(src, sign); least != slices.Min(flipped) || most != slices.Max(flipped) {
					t.Fatalf("%s: %d to %d for %v", name, least, most, flipped)
				}
			})
		}
	})
}

func TestRange(t *testing.T) {
	testRange[uint16](t)
	testRange[uint32](t)
	testRange[uint64](t)
}

func testLower[T Count](t *testing.T) {
	eachSeries(t, func(src []T) {
		from := src[len(src)/2]
		eachVariant(func(name string) {
			got := slices.Clone(src)
			Lower(got, from, 3)
			for i, v := range src {
				if lowered := v - got[i]; v < from && lowered != 0 || v >= from && lowered != 3 {
					t.Fatalf("%s: from %d, %v became %v", name, from, src, got)
				}
			}
		})
	})
}

func TestLower(t *testing.T) {
	testLower[uint16](t)
	testLower[uint32](t)
}

func TestColumnKernels16(t *testing.T) {
	eachSeries(t, func(src []uint16) {
		eachVariant(func(name string) {
			n := len(src)
			high := fenced(t, src)
			slices.Reverse(high)
			joined := fenced(t, make([]uint32, n))
			sums := fenced(t, slices.Repeat([]uint32{70_000}, n))
			flags := fenced(t, slices.Repeat([]uint8{1}, n))
			widened := fenced(t, make([]uint16, n))
			Join(joined, src, high)
			Add16(sums, src)
			MarkSaturated(flags, src, 4)
			Widen(widened, Cast[byte](src)[n:])
			var total uint64
			for i, v := range src {
				total += uint64(v)
				if joined[i] != uint32(high[i])*65536+uint32(v) || sums[i] != 70_000+uint32(v) ||
					flags[i] != 1+4*uint8(v/0xFFFF) || widened[i] != uint16(Cast[byte](src)[n+i]) {
					t.Fatalf("%s: value %d of %d is %d: joined %d, sum %d, flags %d, widened %d",
						name, i, n, v, joined[i], sums[i], flags[i], widened[i])
				}
			}
			if got := Sum16(src); got != total {
				t.Fatalf("%s: total %d, want %d", name, got, total)
			}
		})
	})
}

func TestColumnKernels32(t *testing.T) {
	eachSeries(t, func(src []uint32) {
		eachVariant(func(name string) {
			sums := fenced(t, slices.Repeat([]uint64{1 << 40}, len(src)))
			Add32(sums, src)
			var total uint64
			for i, v := range src {
				total += uint64(v)
				if sums[i] != 1<<40+uint64(v) {
					t.Fatalf("%s: sum %d of %d is %d", name, i, len(src), sums[i])
				}
			}
			if got := Sum32(src); got != total {
				t.Fatalf("%s: total %d, want %d", name, got, total)
			}
		})
	})
}

func TestTranspose(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		stride := 32 * (1 + r.IntN(12))
		offsets := make([]int, r.IntN(stride))
		for i := range offsets { // in any order, and some twice
			offsets[i] = 2 * r.IntN(stride/2)
		}
		transposer := NewTransposer(stride, offsets)
		for _, rows := range []int{r.IntN(140), 32, r.IntN(140)} {
			src := fenced(t, make([]byte, rows*stride))
			for i := range src {
				src[i] = byte(r.Uint32())
			}
			eachVariant(func(name string) {
				pitch := Pitch(rows)
				dst := fenced(t, make([]uint16, (len(offsets)+1)*pitch))
				transposer.Transpose(dst, pitch, src)
				for i, offset := range offsets {
					for row := range rows {
						if dst[i*pitch+row] != le.Uint16(src[row*stride+offset:]) {
							t.Fatalf("%s: row %d of %d, lane at %d of %d", name, row, rows, offset, stride)
						}
					}
				}
			})
		}
	}
}

func TestChecksum(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for _, n := range []int{0, 1, 4606, 4607, 4608, 4609, 4896, 100_003} {
		data := fenced(t, make([]byte, n))
		for i := range data {
			data[i] = byte(r.Uint32())
		}
		eachVariant(func(name string) {
			got, want := Checksum(Checksum(0, data[:n/9]), data[n/9:]),
				crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
			if got != want {
				t.Errorf("%s: %08x for %d bytes, want %08x", name, got, n, want)
			}
		})
	}
}
