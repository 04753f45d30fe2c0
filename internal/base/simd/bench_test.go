package simd

import (
	"hash/crc32"
	"math/rand/v2"
	"testing"
)

// BenchmarkKernels times each kernel on a noisy column that is in the cache.
func BenchmarkKernels(b *testing.B) {
	const n = 4096
	v16 := make([]uint16, n)
	v32 := make([]uint32, n)
	v64 := make([]uint64, n)
	flags := make([]uint8, n)
	for i := range n {
		v16[i] = uint16(2000 + rand.IntN(200))
		v32[i] = uint32(90_000 + rand.IntN(3000))
		v64[i] = uint64(390*i + rand.IntN(3))
	}
	pad := make([]byte, FramePadding)
	f16 := append(AppendFrames(nil, v16), pad...)
	f32 := append(AppendFrames(nil, v32), pad...)
	offsets := make([]int, 32)
	for i := range offsets {
		offsets[i] = 2 * i
	}
	transposer := NewTransposer(64, offsets)
	columns := make([]uint16, 2*n)
	sums := make([]uint32, n)
	out := make([]byte, 0, 16*n)
	var d16 Delta[uint16]
	var d32 Delta[uint32]
	var d64 Delta[uint64]
	for _, kernel := range []struct {
		name string
		run  func()
	}{
		{"Transpose", func() { transposer.Transpose(columns, Pitch(n/32), Cast[byte](v16)) }},
		{"Join", func() { Join(sums, v16, v16) }},
		{"MarkSaturated", func() { MarkSaturated(flags, v16, 4) }},
		{"Add16", func() { Add16(sums, v16) }},
		{"Sum16", func() { Sum16(v16) }},
		{"Range16", func() { Range16(v16) }},
		{"Range64", func() { Range(v64, 0) }},
		{"Delta16", func() { d16.Append(out, v16) }},
		{"Delta32", func() { d32.Append(out, v32) }},
		{"Delta64", func() { d64.Append(out, v64) }},
		{"AppendPacked", func() { AppendPacked(out, v16, 0, 12) }},
		{"AppendFrames16", func() { AppendFrames(out, v16) }},
		{"AppendFrames32", func() { AppendFrames(out, v32) }},
		{"ReadFrames16", func() { ReadFrames(v16, f16) }},
		{"ReadFrames32", func() { ReadFrames(v32, f32) }},
	} {
		eachVariant(func(variant string) {
			b.Run(kernel.name+"/"+variant, func(b *testing.B) {
				for b.Loop() {
					kernel.run()
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/n, "ns/value")
			})
		})
	}
}

// BenchmarkChecksum compares Checksum with the library's CRC-32C.
func BenchmarkChecksum(b *testing.B) {
	data := make([]byte, 128<<10)
	for name, sum := range map[string]func(){
		"own":     func() { Checksum(0, data) },
		"library": func() { crc32.Update(0, castagnoli, data) },
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				sum()
			}
		})
	}
}
