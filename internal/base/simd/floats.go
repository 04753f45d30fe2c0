package simd

// FloatLanes is how many floats the widest vector holds.
const FloatLanes = 8

// Slot is a part of a sample, in which several counters each count at a mixture of four rates.
type Slot struct {
	// Rates is the position of four rows of rates, each with an item for every counter.
	Rates int
	// Times has the time spent at each of the rates, and Length is their sum. It must be positive.
	Times  [4]float64
	Length float64
}

// Cut is a sample that is divided into slots.
type Cut struct {
	// Slots is their number, which must be positive, and Length is the sum of their lengths.
	Slots  int
	Length float64
	// From is the position of the row that has the running totals at the sample's beginning. The next row has those at
	// its end. To is the position of the first row that Interpolate writes for the sample.
	From, To int
}

// Apportion divides the counts of some samples among their slots, in proportion to what the rates predict. counts has
// a row for each cut, and shares gets one for each slot: the part of each count that falls in the sample's slots up to
// and including that one.
//
// No slot gets a rate above the counter's peak: its excess goes to the others. If the whole sample is above the
// peak, all slots get the same rate. The rates must be positive, and a peak may be infinite. The number of peaks,
// which is that of the items in a row, must be a multiple of FloatLanes.
func Apportion(shares []float64, cuts []Cut, slots []Slot, rates, counts, peaks []float64) {
	width := len(peaks)
	if len(cuts) == 0 || width == 0 || width%FloatLanes != 0 || countSlots(cuts) != len(slots) {
		panic("simd: nothing to apportion, a part of a vector, or slots that are not those of the cuts")
	}
	for i := range slots {
		_ = rates[slots[i].Rates:][4*width-1]
	}
	apportion(shares[:len(slots)*width], cuts, slots, rates, counts[:len(cuts)*width], peaks)
}

func countSlots(cuts []Cut) (slots int) {
	for i := range cuts {
		if cuts[i].Slots < 1 {
			panic("simd: a cut has no slot")
		}
		slots += cuts[i].Slots
	}
	return slots
}

func apportionGo(shares []float64, cuts []Cut, slots []Slot, rates, counts, peaks []float64) {
	width := len(peaks)
	for i, c := range cuts {
		apportionSample(shares, slots[:c.Slots], c.Length, rates, counts[i*width:][:width], peaks)
		shares, slots = shares[c.Slots*width:], slots[c.Slots:]
	}
}

func apportionSample(shares []float64, slots []Slot, length float64, rates, counts, peaks []float64) {
	width := len(counts)
	for i, count := range counts {
		total := 0.0
		for at := range slots {
			r, t := rates[slots[at].Rates+i:], &slots[at].Times
			weight := float64(t[0]*r[0]) + float64(t[1]*r[width]) +
				(float64(t[2]*r[2*width]) + float64(t[3]*r[3*width]))
			shares[at*width+i] = weight
			total += weight
		}
		peak := max(peaks[i], count*(1/length))
		// level is the weight for each unit of time that takes a slot to the peak. It falls as slots reach it.
		level := peak * total / count
		for full := 0.0; ; {
			fullLength, others := 0.0, 0.0
			for at := range slots {
				if weight := shares[at*width+i]; weight > level*slots[at].Length {
					fullLength += slots[at].Length
				} else {
					others += weight
				}
			}
			left := count - float64(peak*fullLength)
			if !(fullLength > full && others > 0 && left > 0) {
				break
			}
			full, level = fullLength, peak*others/left
		}
		total = 0
		for at := range slots {
			if weight, most := shares[at*width+i], level*slots[at].Length; most < weight {
				total += float64(most)
			} else {
				total += weight
			}
			shares[at*width+i] = total
		}
		inverse := 1 / total
		for at := range slots {
			shares[at*width+i] *= inverse
		}
	}
}

// Columns says which item of a row each item of another is to use. Its items are within that row.
type Columns struct {
	of    []int32
	width int
}

// NewColumns returns the positions in of, which must be in a row of some width.
func NewColumns(of []int, width int) Columns {
	c := Columns{width: width}
	for _, at := range of {
		if at < 0 || at >= width {
			panic("simd: a column is outside its row")
		}
		c.of = append(c.of, int32(at))
	}
	return c
}

// Interpolate writes a row of running totals to dst for each slot of some cuts, given the shares that Apportion has
// found. Item i of a row lies between those before and after the sample, at the share that columns names for it, and
// never above the latter. The last row of a cut is that after the sample. dst must not overlap the others.
func Interpolate(dst, totals []float64, cuts []Cut, shares []float64, columns Columns) {
	n := len(columns.of)
	_ = shares[countSlots(cuts)*columns.width-1]
	for i := range cuts {
		_, _ = totals[cuts[i].From:][2*n-1], dst[cuts[i].To:][cuts[i].Slots*n-1]
	}
	interpolate(dst, totals, cuts, shares, columns.of, columns.width)
}

func interpolateGo(dst, totals []float64, cuts []Cut, shares []float64, of []int32, width int) {
	n := len(of)
	for _, c := range cuts {
		before, after := totals[c.From:][:n], totals[c.From+n:][:n]
		for row := range c.Slots - 1 {
			out, own := dst[c.To+row*n:][:n], shares[row*width:]
			for i, column := range of {
				if out[i] = before[i] + float64(own[column]*(after[i]-before[i])); out[i] > after[i] {
					out[i] = after[i]
				}
			}
		}
		copy(dst[c.To+(c.Slots-1)*n:], after)
		shares = shares[c.Slots*width:]
	}
}

// Totals sets some columns of rows, which are width items apart in dst, from as many columns of integers, which are
// pitch items apart in src. The integers must be below 2^63, and must not fall from one row to the next.
func Totals(dst []float64, width int, src []uint64, pitch, columns, rows int) {
	if rows > 0 && columns > 0 {
		totals(dst[:(rows-1)*width+columns], width, src[:(columns-1)*pitch+rows], pitch, columns, rows)
	}
}

func totalsGo(dst []float64, width int, src []uint64, pitch, columns, rows int) {
	for column := range columns {
		at := column
		for _, total := range src[column*pitch:][:rows] {
			dst[at] = float64(int64(total))
			at += width
		}
	}
}

// AddScaled adds a multiple of src to dst, item by item.
func AddScaled(dst, src []float64, factor float64) { addScaled(dst[:len(src)], src, factor) }

func addScaledGo(dst, src []float64, factor float64) {
	for i, v := range src {
		dst[i] += float64(factor * v)
	}
}

// MergeNarrow adds the first sums items of src to those of dst, and takes the greater for each of the others.
func MergeNarrow(dst []float64, src []float32, sums int) {
	mergeNarrow(dst[:len(src)], src, len(src[:sums]))
}

func mergeNarrowGo(dst []float64, src []float32, sums int) {
	for i, v := range src {
		if i < sums {
			dst[i] += float64(v)
		} else if float64(v) > dst[i] {
			dst[i] = float64(v)
		}
	}
}

// AddDifference adds b-a to dst, item by item.
func AddDifference(dst, a, b []float64) { addDifference(dst, a[:len(dst)], b[:len(dst)]) }

func addDifferenceGo(dst, a, b []float64) {
	for i := range dst {
		dst[i] += b[i] - a[i]
	}
}

// AddSpan adds x*(a1-a0) + (b0-a1) + y*(b1-b0) to dst, item by item. For running totals, that is a part x of one row,
// the rows that follow it, and a part y of the next.
func AddSpan(dst, a0, a1, b0, b1 []float64, x, y float64) {
	n := len(dst)
	addSpan(dst, a0[:n], a1[:n], b0[:n], b1[:n], x, y)
}

func addSpanGo(dst, a0, a1, b0, b1 []float64, x, y float64) {
	for i := range dst {
		dst[i] += float64(x*(a1[i]-a0[i])) + (b0[i] - a1[i]) + float64(y*(b1[i]-b0[i]))
	}
}
