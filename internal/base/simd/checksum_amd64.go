//go:build !purego

package simd

import (
	"hash/crc32"

	"golang.org/x/sys/cpu"
)

// Carry-less multiplication of 512-bit vectors folds the data, foldSize bytes at a time, into
// foldSize bytes with the same checksum. BenchmarkChecksum compares it with the standard library.
const foldSize = 256

var canFold = cpu.X86.HasAVX512F && cpu.X86.HasAVX512VPCLMULQDQ

// foldFactors are the multipliers that move the two halves of a 16-byte block foldSize bytes further on.
var foldFactors = [2]uint64{power(8*foldSize + 31), power(8*foldSize - 33)}

// power returns x^n modulo the polynomial, with its bits in the checksum's order.
func power(n int) uint64 {
	p := uint32(1 << 31)
	for range n {
		p = p>>1 ^ p&1*crc32.Castagnoli
	}
	return uint64(p)
}

//go:noescape
func foldAVX512(src []byte, factors *[2]uint64, sum uint32) uint32

// checksumPrefix updates the checksum with as much of data as the vector code can take, and returns how many
// bytes that was.
func checksumPrefix(sum uint32, data []byte) (newSum uint32, done int) {
	if !useAVX2 || !canFold || len(data) < 16*foldSize {
		return sum, 0
	}
	done = len(data) &^ (foldSize - 1)
	return foldAVX512(data[:done], &foldFactors, sum), done
}
