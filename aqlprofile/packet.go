package aqlprofile

import (
	"encoding/binary"
	"fmt"
)

// Packet returns the vendor AQL packet that runs a PM4 stream of that many dwords at address. Its
// header and completion signal are left zero, for whoever submits it.
//
// It panics if the address is not a multiple of 4 or the length does not fit in 20 bits. The
// streams of a Layout always fit.
func Packet(address uint64, dwords int) [64]byte {
	const (
		formatPM4      = 1 << 16
		indirectBuffer = 0xC0023F00
		validStreamed  = 1<<23 | 1<<28
		dwordsLeft     = 10
	)
	if address%4 != 0 || dwords < 0 || dwords >= 1<<20 {
		panic(fmt.Sprintf("aqlprofile: no packet can run %d dwords at %#x", dwords, address))
	}
	var packet [64]byte
	for i, dword := range []uint32{
		formatPM4, indirectBuffer, uint32(address), uint32(address >> 32), validStreamed | uint32(dwords), dwordsLeft,
	} {
		binary.LittleEndian.PutUint32(packet[4*i:], dword)
	}
	return packet
}
