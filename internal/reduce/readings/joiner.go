package readings

import (
	"maps"
	"slices"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
)

// Joiner joins readings that follow each other into longer ones, for a reduced capture. Integrals stay exact.
type Joiner struct {
	lengthNs int64
	yield    func(...capture.Record) error
	// open has the reading of each GPU that may still grow.
	open map[int]*capture.Reading
}

// NewJoiner returns one whose readings are at most as long as some bins, and at most a second.
func NewJoiner(bin time.Duration, yield func(...capture.Record) error) *Joiner {
	return &Joiner{int64(min(bin, time.Second)), yield, map[int]*capture.Reading{}}
}

// Add takes a GPU's next reading.
func (j *Joiner) Add(r *capture.Reading) error {
	open := j.open[r.GPU]
	if open == nil || open.EndNs != r.BeginNs || open.Present() != r.Present() || r.EndNs-open.BeginNs > j.lengthNs {
		if j.open[r.GPU] = new(*r); open == nil {
			return nil
		}
		return j.yield(open)
	}
	sums := sumsOf(open)
	sums.Add(new(sumsOf(r)), 1)
	for sensor := range sums {
		open.Values[sensor] = sums[sensor].Mean()
	}
	open.EndNs = r.EndNs
	return nil
}

// Close gives out the readings that could still have grown.
func (j *Joiner) Close() error {
	var last []capture.Record
	for _, gpu := range slices.Sorted(maps.Keys(j.open)) {
		last = append(last, j.open[gpu])
	}
	clear(j.open)
	return j.yield(last...)
}
