package html

import (
	"math"
	"slices"

	"github.com/rocspm/rocspm/internal/reduce/zoom"
)

const (
	// tilePoints is the steps in a tile. The script inflates only the tiles that are visible.
	tilePoints     = 4096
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
// capture. They all have the same steps, so that a selection covers the same time on each.
func newLevels(gpus []*GPU, models []gpuModel, room int) [][]level {
	builders := make([]levelBuilder, len(gpus))
	for i, g := range gpus {
		query := zoom.Query{GPU: g.Index, XCC: -1, Lines: lineNames(models[i].Charts), Heat: models[i].Heat}
		builders[i] = levelBuilder{GPU: g, query: query}
		builders[i].findJoinable()
	}
	begin, end, cell := gpus[0].Overview.Cells()
	all, each := make([][]level, len(gpus)), room/len(gpus)
	for step, i := cell, 0; i < len(gpus); {
		levels, need := builders[i].levels(step, each)
		if need <= each || end-begin <= step {
			all[i], i = levels, i+1
		} else {
			step, i = max(step/cell*int64(need)/int64(max(each, 1)), step/cell+1)*cell, 0
		}
	}
	return all
}

// levels also returns the bytes that they need. It stops, and guesses those, as soon as they are too many.
func (l *levelBuilder) levels(step int64, room int) (all []level, need int) {
	begin, end, _ := l.Overview.Cells()
	for ; ; step *= levelRatio {
		next := level{Step: step, Tiles: []*frame{}}
		length := step * tilePoints
		first := l.FromNs + int64(math.Floor(float64(begin-l.FromNs)/float64(length)))*length
		for from := first; from < end; from += length {
			tile := l.tile(from, from+length)
			need += jsonSize(tile)
			next.Tiles = append(next.Tiles, tile)
			if need > room && from+length < end && all == nil {
				return nil, int(float64(need) * float64(end-first) / float64(from+length-first))
			}
		}
		all = append(all, next)
		if (end-begin)/step <= coarsestPoints {
			return all, need
		}
	}
}

func (l *levelBuilder) frame(from, to int64, points int) *zoom.Frame {
	q := l.query
	q.FromNs, q.ToNs, q.Points = from, to, points
	return l.Overview.Frame(q)
}

func (l *levelBuilder) tile(from, to int64) *frame {
	f := l.frame(from, to, tilePoints)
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
func (l *levelBuilder) findJoinable() {
	begin, end, _ := l.Overview.Cells()
	whole, steps := l.frame(begin, end, 1).Main, l.frame(begin, end, coarsestPoints).Main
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
}
