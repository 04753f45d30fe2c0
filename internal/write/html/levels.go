package html

import (
	"encoding/json"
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

// newLevels returns the finest levels that fit in so many bytes, the finest first.
func newLevels(g *GPU, lines, heat []string, room int) []level {
	l := levelBuilder{GPU: g, query: zoom.Query{GPU: g.Index, XCC: -1, Lines: lines, Heat: heat}}
	l.findJoinable()
	begin, end, cell := g.Overview.Cells()
	for step := cell; ; {
		levels, need := l.levels(step, room)
		if need <= room || end-begin <= step {
			return levels
		}
		step = max(step/cell*int64(need)/int64(max(room, 1)), step/cell+1) * cell
	}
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
			encoded, _ := json.Marshal(tile) // it has no floats
			need += len(encoded)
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
