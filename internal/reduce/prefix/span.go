package prefix

import "github.com/rocspm/rocspm/internal/base/simd"

// Span is a stretch of time within some samples.
type Span struct {
	Sums         *Sums
	FromNs, ToNs int64
	// First and Last are the rows that hold the two times.
	First, Last int
}

// MoveTo sets the times, which must lie within the samples. It is quickest if they follow closely on the last.
func (p *Span) MoveTo(fromNs, toNs int64) {
	row := p.Last
	if fromNs < p.ToNs {
		row = p.First
		if fromNs < p.FromNs {
			row = 0
		}
	}
	p.FromNs, p.ToNs, p.First = fromNs, toNs, p.Sums.Seek(row, fromNs)
	p.Last = p.Sums.Seek(p.First, toNs)
}

// AddTo adds to dst what was counted in the span.
func (p *Span) AddTo(dst []float64) {
	s := p.Sums
	if s.Edges[p.First] == p.FromNs && s.Edges[p.Last] == p.ToNs && p.ToNs < s.Edges[p.Last+1] {
		// This is usual in samples that have been cut at the kernels' edges.
		simd.AddDifference(dst, s.Values[p.First*s.Width:], s.Values[p.Last*s.Width:])
		return
	}
	head, tail := s.fraction(p.First, p.FromNs), s.fraction(p.Last, p.ToNs)
	if end := s.At(p.First + 1); p.First == p.Last {
		simd.AddSpan(dst, s.At(p.First), end, end, end, tail-head, 0)
	} else {
		simd.AddSpan(dst, s.At(p.First), end, s.At(p.Last), s.At(p.Last+1), 1-head, tail)
	}
}

// fraction returns how much of a row lies before a time.
func (s *Sums) fraction(row int, ns int64) float64 {
	if ns >= s.Edges[row+1] {
		return 1
	}
	return float64(ns-s.Edges[row]) / float64(s.Edges[row+1]-s.Edges[row])
}
