package pm4

import (
	"fmt"
	"slices"
	"strings"
)

// Stream holds the packets of one indirect buffer (a command buffer that a queue runs), in order.
type Stream []Packet

// Encode returns the stream's dwords. It refuses a packet whose fields the hardware cannot take.
func (s Stream) Encode() ([]uint32, error) {
	var dwords []uint32
	for i, p := range s {
		encoded, err := p.encode()
		if err != nil {
			return nil, fmt.Errorf("pm4: packet %d, %v: %w", i, p, err)
		}
		dwords = append(dwords, encoded...)
	}
	return dwords, nil
}

// String prints one packet a line.
func (s Stream) String() string {
	var b strings.Builder
	for _, p := range s {
		fmt.Fprintln(&b, p)
	}
	return b.String()
}

// Decode parses dwords into a stream that encodes to the same dwords, and shares no memory with them.
func Decode(dwords []uint32) (Stream, error) {
	var s Stream
	for at := 0; at < len(dwords); {
		header := dwords[at]
		if header>>30 != 3 {
			return nil, fmt.Errorf("pm4: dword %d: %08x is not the header of a type-3 packet", at, header)
		}
		end := at + 1 + bodySize(header)
		if end > len(dwords) {
			return nil, fmt.Errorf("pm4: dword %d: the packet has %d dwords, and only %d are left",
				at, end-at, len(dwords)-at)
		}
		raw := Raw{header, slices.Clone(dwords[at+1 : end])}
		p := interpret(raw)
		// A flag or field that the type does not carry would be lost, so such a packet stays raw.
		if again, err := p.encode(); err != nil || !slices.Equal(again, dwords[at:end]) {
			p = raw
		}
		s, at = append(s, p), end
	}
	return s, nil
}

// interpret returns the packet that raw resembles, going by its opcode and size.
func interpret(raw Raw) Packet {
	body := raw.Body
	address := func(i int) uint64 { return uint64(body[i]) | uint64(body[i+1])<<32 }
	switch op, n := opcode(raw.Header), len(body); {
	case op == opNop:
		return Nop{}
	case op == opEventWrite:
		return PartialFlush{}
	case op == opSetSH && n == 2:
		return SetRegister{Register(shStart + body[0]), body[1]}
	case op == opSetUConfig && n == 2:
		return SetRegister{Register(uconfigStart + body[0]), body[1]}
	case op == opWriteData && n > 3 && body[0]&toMemory == 0:
		return WriteRegister{Register(body[1]), body[3:]}
	case op == opWriteData && n > 3:
		return WriteMemory{address(1), body[3:]}
	case op == opCopyData && n == 5:
		return CopyClock{address(3)}
	case op == opPredExec && n == 1:
		return Predicate{uint8(body[0] >> 24), int(body[0] & maxBody)}
	case op == opWaitRegMem && n == 6 && body[0]&preemptible != 0:
		return WaitPreemptible{address(1), Compare(body[0] & 7), body[3]}
	case op == opWaitRegMem && n == 6:
		return WaitMemory{address(1), Compare(body[0] & 7), body[3]}
	}
	return raw
}
