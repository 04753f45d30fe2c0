package simd

// The packers write src[i] - base in width bits each, lowest bit first, and the unpackers undo
// that. They work on eight values at a time, and may touch up to slack bytes past the packed ones.
const slack = 64

// pack16Go packs the four 16-bit lanes of each word together in two steps, first as pairs and then all four.
func pack16Go(dst []byte, src []uint16, base uint16, width int) {
	if width == 0 {
		return
	}
	w, bases := uint(width), uint64(base)*laneOnes
	up1, up2, up4 := uint64(1)<<w, uint64(1)<<(2*w), uint64(1)<<(4*w) // multiplying needs no register for a shift count
	squeeze := func(x uint64) uint64 {
		const evens = 0x0000_FFFF_0000_FFFF
		x = x&evens + x>>16&evens*up1
		return x&0xFFFF_FFFF + x>>32*up2
	}
	raw := Cast[byte](src)
	for i, at := 0, 0; i <= len(raw)-16; i, at = i+16, at+width {
		in, out := (*[16]byte)(raw[i:i+16]), (*[16]byte)(dst[at:at+16])
		a, b := squeeze(le.Uint64(in[:])-bases), squeeze(le.Uint64(in[8:])-bases)
		le.PutUint64(out[:], a+b*up4)
		le.PutUint64(out[8:], b>>((64-4*w)&63))
	}
}

func unpack16Go(dst []uint16, src []byte, base uint16, width int) {
	w, bases := uint(width), uint64(base)*laneOnes
	pair, single := uint64(1)<<(2*w)-1, (uint64(1)<<w-1)*0x1_0000_0001
	spread := func(x uint64) uint64 {
		x = x&pair | x>>(2*w&63)&pair<<32
		x = x&single | x>>(w&63)&single<<16
		return (x&^laneTopBits + bases&^laneTopBits) ^ (x^bases)&laneTopBits // no carry leaves its lane
	}
	for raw, at := Cast[byte](dst), 0; len(raw) >= 16; raw, at = raw[16:], at+width {
		in := src[at : at+16]
		a, b := le.Uint64(in), le.Uint64(in[8:])
		le.PutUint64(raw, spread(a))
		le.PutUint64(raw[8:], spread(a>>(4*w)|b<<(64-4*w)))
	}
}

// pack32Go leaves narrow widths to pack16Go, and packs four values at a time in the others.
func pack32Go(dst []byte, src []uint32, base uint32, width int) {
	if width <= 16 {
		var narrow [deltaBlock]uint16
		for at := 0; at < len(src); at += len(narrow) {
			part := src[at:min(at+len(narrow), len(src))]
			for i, v := range part {
				narrow[i] = uint16(v - base)
			}
			pack16Go(dst[packedSize(at, width):], narrow[:len(part)], 0, width)
		}
		return
	}
	w := uint(width)
	up1, up2 := uint64(1)<<w, uint64(1)<<(2*w)
	for at := 0; len(src) >= 4; src, at = src[4:], at+width/2 {
		a := uint64(src[0]-base) + uint64(src[1]-base)*up1
		b := uint64(src[2]-base) + uint64(src[3]-base)*up1
		out := (*[16]byte)(dst[at : at+16])
		le.PutUint64(out[:], a+b*up2)
		le.PutUint64(out[8:], b>>((64-2*w)&63))
	}
}

func unpack32Go(dst []uint32, src []byte, base uint32, width int) {
	mask := uint32(uint64(1)<<width - 1)
	for i := range dst {
		bit := uint(i * width)
		dst[i] = base + uint32(le.Uint64(src[bit/8:])>>(bit%8))&mask
	}
}
