package readings

import (
	"math"

	"github.com/rocspm/rocspm/internal/capture"
)

// Share sums the readings over some stretches of time, such as the steps of one pattern, and knows how far the
// readings can tell those from the time around them. Steps that follow each other closely fill whole readings,
// however short each is. Short ones that alternate with other work do not, and get no figure.
type Share struct {
	log *Log
	// seconds is the time that the stretches cover, and endNs is where they end.
	seconds float64
	endNs   int64
	// current is the entry that the last stretch ended in, and filled is the share of it that the stretches have.
	current *entry
	filled  float64
	// sums is of the entries before current.
	sums Sums
	// own is the seconds of power in sums, each weighted by how much of its entry the stretches fill.
	own float64
}

// nearlyAll is the share of some time that readings must have to stand for all of it.
const nearlyAll = 0.9

// Covers reports whether nearly all of a stretch has readings of power.
func (l *Log) Covers(beginNs, endNs int64) bool {
	var seconds float64
	l.overlaps(beginNs, endNs, func(e *entry, share float64) { seconds += share * e.Sums[capture.Power].Seconds })
	return seconds*1e9 >= nearlyAll*float64(endNs-beginNs)
}

// Joules returns the board's energy in one stretch, or NaN if the readings cannot tell it from the time around it.
func (l *Log) Joules(beginNs, endNs int64) float64 {
	s := l.NewShare()
	s.Add(beginNs, endNs)
	if sums, _ := s.Sums(); sums != nil {
		return sums[capture.Power].Integral
	}
	return math.NaN()
}

// NewShare returns the share of no time. The log must not change while it is used.
func (l *Log) NewShare() *Share { return &Share{log: l, endNs: math.MinInt64} }

// Add takes the next stretch in order of their beginnings. Time that several cover counts once.
func (s *Share) Add(beginNs, endNs int64) {
	if beginNs = max(beginNs, s.endNs); beginNs >= endNs {
		return
	}
	s.seconds, s.endNs = s.seconds+float64(endNs-beginNs)/1e9, endNs
	if e := s.current; e != nil && endNs <= e.endNs { // as most kernels do
		s.filled += float64(endNs-beginNs) / float64(e.endNs-e.beginNs)
		return
	}
	s.log.overlaps(beginNs, endNs, func(e *entry, share float64) {
		if e != s.current {
			s.settle()
			s.current = e
		}
		s.filled += share
	})
}

func (s *Share) settle() {
	if s.current != nil {
		s.sums.Add(&s.current.Sums, s.filled)
		s.own += s.filled * s.filled * s.current.Sums[capture.Power].Seconds
	}
	s.current, s.filled = nil, 0
}

// Sums returns those of the stretches, and their time. It returns nil if over a tenth of that time has no reading of
// power, or if over a tenth of what those readings saw was other time. The sums are scaled up to the whole time.
func (s *Share) Sums() (_ *Sums, seconds float64) {
	s.settle()
	read := s.sums[capture.Power].Seconds
	if read == 0 || read < nearlyAll*s.seconds || s.own < nearlyAll*read {
		return nil, s.seconds
	}
	whole := &Sums{}
	whole.Add(&s.sums, s.seconds/read)
	return whole, s.seconds
}
