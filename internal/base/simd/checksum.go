package simd

import "hash/crc32"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum returns the CRC-32C of data. To continue from earlier bytes, pass their CRC-32C as sum, and
// otherwise pass 0.
func Checksum(sum uint32, data []byte) uint32 {
	sum, done := checksumPrefix(sum, data)
	return crc32.Update(sum, castagnoli, data[done:])
}
