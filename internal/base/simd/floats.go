package simd

// FloatLanes is how many floats a vector holds.
const FloatLanes = 4

// Slot is a part of a sample, in which several counters each count at a mixture of four rates.
type Slot struct {
	// Rates is the position of four rows of rates, each with an item for every counter.
	Rates int
	// Times has the time spent at each of the rates, and Length is their sum. It must be positive.
	Times  [4]float64
	Length float64
}

// Apportion divides the counts of a sample among its slots, in proportion to what their rates predict. It sets row i
// of shares to the part of each count that falls in the slots up to and including slot i.
//
// No slot gets a rate above the counter's peak: its excess goes to the others. If the whole sample is above the
// peak, all slots get the same rate. The rates must be positive, and a peak may be infinite. length is the sum of
// the slots' lengths. The number of counts must be a multiple of FloatLanes.
func Apportion(shares []float64, slots []Slot, length float64, rates, counts, peaks []float64) {
	width := len(counts)
	if len(slots) == 0 || width == 0 || width%FloatLanes != 0 {
		panic("simd: nothing to apportion, or a part of a vector")
	}
	for i := range slots {
		_ = rates[slots[i].Rates:][4*width-1]
	}
	apportion(shares[:len(slots)*width], slots, length, rates, counts, peaks[:width])
}

func apportionGo(shares []float64, slots []Slot, length float64, rates, counts, peaks []float64) {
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

// Interpolate fills dst with a row for each row of shares. Item i of a row lies between before[i] and after[i], at
// the share that columns names for it, and never above after[i]. dst must not overlap the others.
func Interpolate(dst, before, after, shares []float64, columns Columns) {
	n, rows := len(columns.of), len(shares)/columns.width
	dst, before, after = dst[:rows*n], before[:n], after[:n]
	if n < FloatLanes || rows == 0 {
		interpolateGo(dst, before, after, shares, columns.of, columns.width, rows)
	} else {
		interpolate(dst, before, after, shares, columns.of, columns.width, rows)
	}
}

func interpolateGo(dst, before, after, shares []float64, of []int32, width, rows int) {
	for row := range rows {
		out, own := dst[row*len(of):][:len(of)], shares[row*width:]
		for i, column := range of {
			if out[i] = before[i] + float64(own[column]*(after[i]-before[i])); out[i] > after[i] {
				out[i] = after[i]
			}
		}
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
