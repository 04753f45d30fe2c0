package pm4_test

import (
	"encoding/binary"
	"reflect"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/pm4"
)

// The dwords of the last five follow the kernel's soc15d.h and gfx_v9_0.c, and amd_gpu_pm4.h in
// AMD's runtime. The rest are from streams that aqlprofile built.
var examples = []struct {
	packet pm4.Packet
	dwords []uint32
	text   string
}{
	{
		pm4.SetRegister{Register: 0xD808, Value: 0x20},
		[]uint32{0xc0017900, 0x1808, 0x20}, "SET_UCONFIG_REG D808 = 00000020",
	},
	{pm4.SetRegister{Register: 0x2E0B, Value: 1}, []uint32{0xc0017600, 0x20b, 1}, "SET_SH_REG 2E0B = 00000001"},
	{pm4.PartialFlush{}, []uint32{0xc0004600, 0x407}, "EVENT_WRITE CS_PARTIAL_FLUSH"},
	{pm4.Nop{}, []uint32{0xffff1000}, "NOP"},
	{
		pm4.WriteRegister{Register: 0xDC86, Data: []uint32{7, 8}},
		[]uint32{0xc0043700, 0x110000, 0xdc86, 0, 7, 8}, "WRITE_DATA DC86 = 2 dwords",
	},
	{pm4.Raw{Header: 0xc0001000, Body: []uint32{5}}, []uint32{0xc0001000, 5}, "PACKET3 opcode 10, 1 dwords"},
	{
		pm4.WriteMemory{Address: 0x7f00_00001004, Data: []uint32{9}},
		[]uint32{0xc0033700, 0x100500, 0x1004, 0x7f00, 9}, "WRITE_DATA [0x7f0000001004] = 1 dwords",
	},
	{
		pm4.CopyClock{Address: 0x7f00_00001008},
		[]uint32{0xc0044000, 0x110509, 0, 0, 0x1008, 0x7f00}, "COPY_DATA [0x7f0000001008] = GPU clock",
	},
	{
		pm4.WaitMemory{Address: 0x7f00_00001000, Compare: pm4.GreaterEqual, Reference: 3},
		[]uint32{0xc0053c00, 0x15, 0x1000, 0x7f00, 3, 0xffffffff, 4}, "WAIT_REG_MEM [0x7f0000001000] >= 00000003",
	},
	{
		pm4.WaitPreemptible{Address: 0x1000, Compare: pm4.GreaterEqual, Reference: 3},
		[]uint32{0xc0053c00, 0xd5, 0x1000, 0, 3, 0xffffffff, 0x80000004},
		"WAIT_REG_MEM [0x1000] >= 00000003, preemptible",
	},
	{pm4.Predicate{Mask: 1, Dwords: 18}, []uint32{0xc0002300, 0x01000012}, "PRED_EXEC XCC mask 01, 18 dwords"},
}

func TestPackets(t *testing.T) {
	for _, e := range examples {
		stream := pm4.Stream{e.packet}
		if got, err := stream.Encode(); err != nil || !slices.Equal(got, e.dwords) {
			t.Errorf("%v encodes to %x, %v; want %x", e.packet, got, err, e.dwords)
		}
		if got, err := pm4.Decode(e.dwords); err != nil || !reflect.DeepEqual(got, stream) {
			t.Errorf("%x decodes to %v, %v; want %v", e.dwords, got, err, e.packet)
		}
		if got := stream.String(); got != e.text+"\n" {
			t.Errorf("prints as %q, want %q", got, e.text)
		}
		for n := 1; n < len(e.dwords); n++ {
			if _, err := pm4.Decode(e.dwords[:n]); err == nil {
				t.Errorf("%v cut to %d dwords was accepted", e.packet, n)
			}
		}
	}
}

func TestEncodeRefusesWhatWouldHangAQueue(t *testing.T) {
	for _, p := range []pm4.Packet{
		pm4.SetRegister{Register: 0x8000},
		pm4.WriteRegister{Register: 0xDC86},
		pm4.WriteRegister{Register: 0xDC86, Data: make([]uint32, 1<<14)},
		pm4.WriteMemory{Address: 0x1002, Data: []uint32{1}},
		pm4.CopyClock{Address: 0x1004},
		pm4.CopyClock{},
		pm4.Predicate{Dwords: 1},
		pm4.Predicate{Mask: 1, Dwords: 1 << 14},
		pm4.WaitMemory{Address: 0x1000},
		pm4.WaitMemory{Address: 1 << 50, Compare: pm4.Equal},
		pm4.Raw{Header: 0xc0011000, Body: []uint32{1}},
	} {
		if dwords, err := (pm4.Stream{p}).Encode(); err == nil {
			t.Errorf("%v encodes to %x", p, dwords)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, e := range examples {
		data, _ := binary.Append(nil, binary.LittleEndian, e.dwords)
		f.Add(data)
		data = slices.Clone(data)
		data[0] |= 2 // a header flag that no packet type carries
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		dwords := make([]uint32, len(data)/4)
		for i := range dwords {
			dwords[i] = binary.LittleEndian.Uint32(data[4*i:])
		}
		stream, err := pm4.Decode(dwords)
		if err != nil {
			return
		}
		if again, err := stream.Encode(); err != nil || !slices.Equal(again, dwords) {
			t.Errorf("%x decodes to\n%vwhich encodes to %x, %v", dwords, stream, again, err)
		}
	})
}
