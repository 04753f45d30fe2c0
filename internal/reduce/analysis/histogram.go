package analysis

import "math"

// pageBits is how many bits of a value's mantissa a histogram keeps: percentiles are within 0.2%.
const (
	pageBits = 8
	dropBits = 23 - pageBits
	// signPages is the pages for values of one sign: one for each exponent of a float32.
	signPages = 256
)

// histogram counts values by their leading bits, in pages that are made as they are needed.
type histogram struct {
	pages [2 * signPages]*[1 << pageBits]uint64
	count uint64
}

// add counts the values that are not NaN.
func (h *histogram) add(values []float64) {
	var count uint64
	for i := 0; i < len(values); {
		v, from := values[i], i
		// Zeros come in long runs, which are counted at once.
		for i++; v == 0 && i < len(values) && values[i] == 0; {
			i++
		}
		if v != v {
			continue
		}
		*h.bucket(v) += uint64(i - from)
		count += uint64(i - from)
	}
	h.count += count
}

// addTimes counts a value that is not NaN so many times.
func (h *histogram) addTimes(v float64, times uint64) {
	*h.bucket(v) += times
	h.count += times
}

func (h *histogram) bucket(v float64) *uint64 {
	bucket := (math.Float32bits(float32(v)) + 1<<(dropBits-1)) >> dropBits
	page := &h.pages[bucket>>pageBits]
	if *page == nil {
		*page = new([1 << pageBits]uint64)
	}
	return &(*page)[uint8(bucket)]
}

// quantile returns the least value that a share q of the values do not exceed, or NaN.
func (h *histogram) quantile(q float64) float64 {
	left := max(1, uint64(math.Ceil(q*float64(h.count))))
	for i := range 2 * signPages {
		// Negative values come first, and their bits run backwards.
		page, flip := i-signPages, 0
		if i < signPages {
			page, flip = 2*signPages-1-i, 1<<pageBits-1
		}
		if h.pages[page] == nil {
			continue
		}
		for j := range 1 << pageBits {
			count := h.pages[page][j^flip]
			if count >= left {
				return float64(math.Float32frombits(uint32(page<<pageBits|j^flip) << dropBits))
			}
			left -= count
		}
	}
	return math.NaN()
}
