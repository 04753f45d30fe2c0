package simd

import "hash/crc32"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum returns the CRC-32C of data, after bytes whose CRC-32C is sum: 0 if there are none.
func Checksum(sum uint32, data []byte) uint32 {
	sum, done := checksumPrefix(sum, data)
	return crc32.Update(sum, castagnoli, data[done:])
}
