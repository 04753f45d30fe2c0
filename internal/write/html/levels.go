package html

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/base/ordered"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/zoom"
)

const (
	// tilePoints is the steps in a tile. The script inflates only the tiles that are visible. The cells of a tile fit
	// in the processor's cache, and would crowd into a few of its sets if this were a power of two.
	tilePoints     = 1000
	coarsestPoints = 1200
	levelRatio     = 4
)

// level is a whole timeline at one step, for a page that has no server to ask.
type level struct {
	Step  int64    `json:"step"`
	Tiles []*frame `json:"tiles"`
}

// levelBuilder makes the levels of one GPU.
type levelBuilder struct {
	*GPU
	query    zoom.Query
	joinable map[string]bool
}

// newLevels returns the finest levels that fit in so many bytes, the finest first, for each of the GPUs of one
// capture. They all have the same steps, so that a selection covers the same time on each. It also returns the bytes
// that they need.
func newLevels(gpus []*GPU, models []gpuModel, room int) (all [][]level, total int) {
	builders := make([]levelBuilder, len(gpus))
	for i, g := range gpus {
		query := zoom.Query{GPU: g.Index, XCC: -1, Lines: lineNames(models[i].Charts), Heat: models[i].Heat}
		builders[i] = levelBuilder{GPU: g, query: query}
	}
	begin, end, cell := gpus[0].Overview.Cells()
	all, each := make([][]level, len(gpus)), room/len(gpus)
	for step, i := cell, 0; i < len(gpus); {
		levels, need := builders[i].levels(step, each)
		if need <= each || end-begin <= step {
			all[i], i, total = levels, i+1, total+need
		} else {
			step, i, total = max(step/cell*int64(need)/int64(max(each, 1)), step/cell+1)*cell, 0, 0
		}
	}
	return all, total
}

// levels also returns the bytes that they need. It stops, and guesses those, if a sample shows that
// they are too many.
func (l *levelBuilder) levels(step int64, room int) (all []level, need int) {
	begin, end, _ := l.Overview.Cells()
	// Each level but the finest has an overview with its own step, made from that of the level before.
	fine, coarse := l.Overview, l.Overview.Coarser(l.Index, step*levelRatio)
	if end-begin < step*levelRatio*coarsestPoints { // A few steps would hide that a series cannot be joined.
		l.findJoinable(fine)
	} else {
		l.findJoinable(coarse)
	}
	for ; ; step, fine, coarse = step*levelRatio, coarse, coarse.Coarser(l.Index, step*levelRatio*levelRatio) {
		next := level{Step: step}
		length := step * tilePoints
		first := l.FromNs + int64(math.Floor(float64(begin-l.FromNs)/float64(length)))*length
		next.Tiles = make([]*frame, bins.CeilDiv(end-first, length))
		build := func(positions []int) (size int) {
			sizes := make([]int, len(positions))
			ordered.Do(len(positions), ordered.Workers(0), func(i int) {
				from := first + int64(positions[i])*length
				next.Tiles[positions[i]] = l.tile(fine, from, from+length)
				sizes[i] = jsonSize(next.Tiles[positions[i]])
			})
			for _, n := range sizes {
				size += n
			}
			return size
		}
		sample, rest := sampleOf(len(next.Tiles))
		size := build(sample)
		// The coarser levels add a third.
		if guess := size * len(next.Tiles) / max(len(sample), 1) * 4 / 3; all == nil && rest != nil && guess > room {
			return nil, guess
		}
		all, need = append(all, next), need+size+build(rest)
		if (end-begin)/step <= coarsestPoints {
			return all, need
		}
	}
}

// sampleOf divides the positions of some tiles into a few that are evenly spread, and the rest.
func sampleOf(tiles int) (sample, rest []int) {
	const few = 5
	every := (tiles + few - 1) / few
	for i := range tiles {
		if i%every == every/2 {
			sample = append(sample, i)
		} else {
			rest = append(rest, i)
		}
	}
	return sample, rest
}

func (l *levelBuilder) frame(v *zoom.Overview, from, to int64, points int) *zoom.Frame {
	q := l.query
	q.FromNs, q.ToNs, q.Points = from, to, points
	return v.Frame(q)
}

func (l *levelBuilder) tile(v *zoom.Overview, from, to int64) *frame {
	f := l.frame(v, from, to, tilePoints)
	for i, s := range slices.Concat([]zoom.Strip{f.Main}, f.XCCs) {
		for name, line := range s.Lines {
			if i > 0 || !l.joinable[name] {
				line.Weight = nil
				s.Lines[name] = line
			}
		}
	}
	return newFrame(f, meanBits, roughBits)
}

// findJoinable finds the series whose steps, under their weights, make the figure of the whole.
// The script gives no figure of a stretch for any other.
func (l *levelBuilder) findJoinable(v *zoom.Overview) {
	begin, end, _ := v.Cells()
	whole, steps := l.frame(v, begin, end, 1).Main, l.frame(v, begin, end, coarsestPoints).Main
	l.joinable = map[string]bool{}
	for name, line := range steps.Lines {
		var sum, weights float64
		for i, v := range line.Mean {
			if !math.IsNaN(v * line.Weight[i]) {
				sum += v * line.Weight[i]
				weights += line.Weight[i]
			}
		}
		for _, want := range whole.Lines[name].Mean {
			l.joinable[name] = math.Abs(sum/weights-want) <= 1e-4*math.Abs(want)
		}
	}
	// A sensor's is a mean over time. Its readings reach beyond the cells, so the two frames may not agree on it.
	for _, f := range v.Series(l.Index) {
		l.joinable[f.Name] = l.joinable[f.Name] || f.Sensed != nil
	}
}
