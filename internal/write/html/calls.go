package html

import (
	"encoding/json"
	"slices"

	"github.com/rocspm/rocspm/internal/base/simd"
	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/reduce/calls"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/write/report"
)

// CallMetrics names the metrics that a page shows for a single call.
func CallMetrics(r *report.Report) (names []string) {
	for _, d := range r.SeriesByInterest() {
		if !d.Counter && !slices.Contains(redundant, d.Name) && len(names) < calls.MaxMetrics {
			names = append(names, d.Name)
		}
	}
	return names
}

// packedCalls is some calls of one GPU, in order of their beginnings. Each list of numbers has one for each call.
type packedCalls struct {
	Names []spanName `json:"names"`
	// Texts has the sentences and the ranges that the calls refer to. The first is empty.
	Texts []string `json:"texts"`
	// Begin is the distance from the end of the call before, or from the capture's start.
	Begin  []int64 `json:"begin"`
	Length []int64 `json:"length"`
	// Launch is the distance from the launch of the call before. It means nothing unless Timed is 1.
	Launch []int64 `json:"launch"`
	Timed  []int64 `json:"timed"`
	// Gap is credit.Wait.Ns less Begin, which is 0 for most calls.
	Gap []int64 `json:"gap"`
	// Name and After are positions in Names. After is -1 for the GPU's first call.
	Name  []int64 `json:"name"`
	After []int64 `json:"after"`
	// These three are positions in Texts.
	Cause   []int64 `json:"cause"`
	Caution []int64 `json:"caution"`
	Range   []int64 `json:"range"`
	// Values has a column of Data for each of Metrics.
	Metrics []series `json:"metrics"`
	Values  []column `json:"values"`
	Data    []byte   `json:"data"`
}

// callPacker makes a packedCalls.
type callPacker struct {
	packedCalls
	list   *calls.List
	names  *names
	texts  map[string]int64
	values [][]float64
	// These remember positions in Names and Texts, which are slow to find by their long texts.
	keys, afters map[events.ID]int64
	causes       map[ledger.Cause]int64
	// endNs and launchNs are of the last call, and intervalNs is the length of a sample.
	endNs, launchNs, intervalNs int64
}

func (g *Groups) newCallPacker(gpu *GPU, list *calls.List) *callPacker {
	return &callPacker{
		packedCalls: packedCalls{Texts: []string{""}}, list: list, names: g.newNames(), texts: map[string]int64{"": 0},
		values: make([][]float64, len(list.Metrics)), endNs: gpu.StartNs, launchNs: gpu.StartNs,
		intervalNs: int64(events.IntervalNs(gpu.Analysis.Capture.Header, gpu.Index)),
		keys:       map[events.ID]int64{}, afters: map[events.ID]int64{}, causes: map[ledger.Cause]int64{},
	}
}

// reserve makes room for so many calls.
func (p *callPacker) reserve(calls int) {
	for _, column := range []*[]int64{
		&p.Begin, &p.Length, &p.Launch, &p.Timed, &p.Gap, &p.Name, &p.After, &p.Cause, &p.Caution, &p.Range,
	} {
		*column = slices.Grow(*column, calls)
	}
	for i := range p.values {
		p.values[i] = slices.Grow(p.values[i], calls)
	}
}

func (p *callPacker) text(s string) int64 {
	return remembered(p.texts, s, func() int64 {
		p.Texts = append(p.Texts, term.Shorten(s, 300))
		return int64(len(p.Texts) - 1)
	})
}

func (p *callPacker) add(c *calls.Call) {
	key, after, timed, launchNs := &p.list.Keys[c.ID], int64(-1), int64(0), p.launchNs
	if id := c.Wait.After; id != events.NoID {
		after = remembered(p.afters, id, func() int64 { return p.names.of(true, p.list.Keys[id].Name, nil) })
	}
	if c.LaunchNs != 0 {
		timed, launchNs = 1, c.LaunchNs
	}
	push := func(to *[]int64, value int64) { *to = simd.Append(*to, value) }
	push(&p.Begin, c.BeginNs-p.endNs)
	push(&p.Length, c.Ns())
	push(&p.Launch, launchNs-p.launchNs)
	push(&p.Timed, timed)
	push(&p.Gap, c.Wait.Ns-(c.BeginNs-p.endNs))
	push(&p.After, after)
	push(&p.Name, remembered(p.keys, c.ID, func() int64 { return p.names.of(true, key.Name, key) }))
	cause := c.Wait.Cause()
	push(&p.Cause, remembered(p.causes, cause, func() int64 { return p.text(report.GapCause(cause)) }))
	push(&p.Caution, p.text(report.CallCaution(c.Ns(), c.SampledNs, p.intervalNs, c.Overlapped, c.Fitted)))
	push(&p.Range, p.text(p.list.Range(c)))
	for i := range p.values {
		p.values[i] = simd.Append(p.values[i], float64(c.Metrics[i]))
	}
	p.endNs, p.launchNs = c.EndNs, launchNs
}

func remembered[K comparable](known map[K]int64, key K, find func() int64) int64 {
	position, ok := known[key]
	if !ok {
		position = find()
		known[key] = position
	}
	return position
}

// finish keeps so many bits of each value. It returns nil if there is no call.
func (p *callPacker) finish(bits int) *packedCalls {
	if len(p.Begin) == 0 {
		return nil
	}
	columns := newPacker()
	p.Names, p.Metrics, p.Values = p.names.list, []series{}, []column{}
	for _, d := range p.names.groups.whole.Series {
		if at := slices.Index(p.list.Metrics, d.Name); at >= 0 {
			shown := series{d.Name, term.Shorten(d.Title, 64), unit(d.Unit, d.Ratio), d.Approximate, false, 0}
			p.Metrics, p.Values = append(p.Metrics, shown), append(p.Values, columns.add(p.values[at], bits))
		}
	}
	p.Data = columns.finish()
	return &p.packedCalls
}

// Call returns what a served page takes, as JSON, for one call of a GPU that has been analysed.
func (g *Groups) Call(gpu *GPU, list *calls.List, c *calls.Call) any {
	p := g.newCallPacker(gpu, list)
	p.add(c)
	return p.finish(exactBits)
}

// deflatedJSON takes a value that has no floats.
func deflatedJSON(value any) []byte {
	encoded, _ := json.Marshal(value)
	return deflate(encoded)
}

// jsonSize takes a value that has no floats.
func jsonSize(value any) int {
	encoded, _ := json.Marshal(value)
	return len(encoded)
}
