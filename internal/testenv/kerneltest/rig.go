package kerneltest

import (
	"cmp"
	"encoding/binary"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
)

// Rig makes up a recording in which each kernel counts at rates that the test chooses. Its samples take
// about 15.6 us, and its counters are those of writes: 64-byte requests, all requests, and waves.
type Rig struct {
	Trace capture.Trace
	// Rates gives a kernel's counts in a nanosecond of one XCC, so long after it began.
	Rates func(k *capture.Kernel, sinceNs int64) [3]float64
	// Noise is the relative standard deviation of each call, and of each sample.
	Noise float64
	// OffsetNs is how late the trace's times are, and JitterNs is the most that each is off besides.
	OffsetNs int64
	JitterNs float64
	// Pause is a time without samples.
	Pause [2]int64

	// Record sets these two.
	Header  *capture.Header
	Records []capture.Record
}

// A recording has RigXCCs, and its first kernel begins after RigStart.
const (
	RigXCCs  = 2
	RigStart = 1_000_000
)

// RigCounters names the three counters.
var RigCounters = [3]string{"TCC_EA0_WRREQ_64B", "TCC_EA0_WRREQ", "SQ_WAVES"}

// Run adds a kernel after a gap.
func (r *Rig) Run(name string, gapNs, ns int64) *capture.Kernel {
	begin := int64(RigStart) + gapNs
	if n := len(r.Trace.Kernels); n > 0 {
		begin = r.Trace.Kernels[n-1].EndNs + gapNs
	}
	r.Trace.Kernels = append(r.Trace.Kernels, capture.Kernel{
		Name: name, PID: 1, TID: 1, LaunchNs: begin - 1, BeginNs: begin, EndNs: begin + ns,
	})
	return &r.Trace.Kernels[len(r.Trace.Kernels)-1]
}

// Record samples the kernels, which must be in order, and then spoils their times.
func (r *Rig) Record(seed uint64) {
	random := rand.New(rand.NewPCG(seed, 3))
	r.Header = capturetest.Header(1, RigXCCs, 0, len(RigCounters))
	r.Header.StartNs, r.Header.Streams[0].Interval = 0, 32768
	for i, name := range RigCounters {
		c := &r.Header.Streams[0].Columns[i]
		c.Name, c.Counter = name, name
	}
	gains := make([]float64, len(r.Trace.Kernels))
	for i := range gains {
		gains[i] = 1 + r.Noise*random.NormFloat64()
	}
	var all []*capture.Samples
	for xcc := range RigXCCs {
		all = append(all, r.sample(xcc, gains, random)...)
	}
	slices.SortStableFunc(all, func(a, b *capture.Samples) int { return cmp.Compare(a.StartTicks, b.StartTicks) })
	r.Records = nil
	for _, s := range all {
		r.Records = append(r.Records, s)
	}
	for i := range r.Trace.Kernels {
		k := &r.Trace.Kernels[i]
		k.BeginNs += r.OffsetNs + int64(r.JitterNs*(2*random.Float64()-1))
		k.EndNs += r.OffsetNs + int64(r.JitterNs*(2*random.Float64()-1))
	}
}

func (r *Rig) sample(xcc int, gains []float64, random *rand.Rand) (all []*capture.Samples) {
	const tickNs, stepNs, rows = 10, 1000, 500
	stream, kernels := &r.Header.Streams[0], r.Trace.Kernels
	now, first := int64(RigStart/2+70*xcc), 0
	for now < kernels[len(kernels)-1].EndNs {
		if r.Pause[0] <= now && now < r.Pause[1] {
			now = r.Pause[1]
		}
		s := &capture.Samples{
			XCC: xcc, Count: rows, StartTicks: uint64(now / tickNs), Data: make([]byte, rows*stream.SegmentSize),
			Later: capture.ClockPair{Ticks: 1, Ns: tickNs},
		}
		for row := range rows {
			end := now + 15_590 + tickNs*random.Int64N(3)
			for first < len(kernels) && kernels[first].EndNs <= now {
				first++
			}
			var counts [3]float64
			for i := first; i < len(kernels) && kernels[i].BeginNs < end; i++ {
				k := &kernels[i]
				for ns, until := max(k.BeginNs, now), min(k.EndNs, end); ns < until; ns += stepNs {
					step := min(stepNs, until-ns)
					for c, rate := range r.Rates(k, ns+step/2-k.BeginNs) {
						counts[c] += gains[i] * rate * float64(step)
					}
				}
			}
			binary.LittleEndian.PutUint64(s.Data[row*stream.SegmentSize:], uint64(end/tickNs))
			for c, count := range counts {
				capturetest.Set(s, row, &stream.Columns[c], uint32(count*(1+r.Noise*random.NormFloat64())+0.5))
			}
			now = end
		}
		all = append(all, s)
	}
	return all
}

type replay struct {
	h    *capture.Header
	left []capture.Record
}

func (p *replay) Header() *capture.Header { return p.h }
func (p *replay) Close() error            { return nil }

func (p *replay) Next() (capture.Record, error) {
	if len(p.left) == 0 {
		return nil, io.EOF
	}
	next := p.left[0]
	p.left = p.left[1:]
	return next, nil
}

// Open returns the trace, and then the samples.
func (r *Rig) Open() (capture.Source, error) {
	return &replay{r.Header, append([]capture.Record{&r.Trace}, r.Records...)}, nil
}

// Result measures the recording as a report does.
func (r *Rig) Result(t *testing.T, o credit.Request) *ledger.Result {
	t.Helper()
	o.Reopen = r.Open
	loaded, err := o.Load(t.Context(), r.Header)
	Check(t, err)
	defer loaded.Close()
	var piece bins.Piece
	var share credit.Share
	binner := bins.New(r.Header, bins.Options{Every: time.Millisecond, Detail: bins.GPU}, nil)
	Check(t, capture.Batches(r.Header, func(b *capture.Batch) error {
		binner.Prepare(&piece, b)
		loaded.Prepare(&share, b, &piece)
		return loaded.Commit(&share)
	}).Write(r.Records...))
	l, err := loaded.Finish()
	Check(t, err)
	result := l.Result()
	result.Lanes = loaded.Lanes
	return result
}

// Restore returns what a report makes of a reduced capture of the recording, which has some records.
func (r *Rig) Restore(t *testing.T, o credit.Request, records []*capture.Results) *ledger.Result {
	t.Helper()
	h := r.ReducedHeader()
	o.Reopen = func() (capture.Source, error) {
		var all []capture.Record
		for _, record := range records {
			all = append(all, record)
		}
		return &replay{h, append(all, &capture.End{})}, nil
	}
	loaded, err := o.Load(t.Context(), h)
	Check(t, err)
	defer loaded.Close()
	l, err := loaded.Finish()
	Check(t, err)
	return l.Result()
}

// Rate returns what an entry says that one XCC counted in a nanosecond.
func Rate(e *ledger.Entry, counter int) float64 { return e.Rates[RigCounters[counter]] / 1e9 / RigXCCs }

// Steady gives each name its rates.
func Steady(rates map[string][3]float64) func(*capture.Kernel, int64) [3]float64 {
	return func(k *capture.Kernel, _ int64) [3]float64 { return rates[k.Name] }
}

// LayerRates has the rates of the kernels of Layers.
var LayerRates = map[string][3]float64{
	"norm": {9, 10, 0}, "rope": {2, 3, 1}, "gemv": {4, 6, 8}, "act": {7, 7, 2}, "attend": {1, 2, 5},
}

// Layers makes so many calls of each kernel, always in the same order, each round in a range.
func Layers(calls int, seed uint64) *Rig {
	r, random := &Rig{Rates: Steady(LayerRates), Noise: 0.02}, rand.New(rand.NewPCG(seed, 4))
	for range calls {
		for _, k := range []struct {
			name string
			ns   int64
		}{{"norm", 4000}, {"rope", 5000}, {"gemv", 21_000}, {"act", 6000}, {"attend", 47_000}} {
			run := r.Run(k.name, 1000+random.Int64N(1000), k.ns+random.Int64N(k.ns/10))
			if k.name == "norm" {
				r.Trace.Markers = append(r.Trace.Markers, capture.Marker{
					Name: "first", Kind: capture.ThreadRange, PID: 1, TID: 1, BeginNs: run.LaunchNs, EndNs: run.BeginNs,
				})
			}
		}
	}
	return r
}

// WantRate checks a rate to within a share of it, or of 1 if that is more.
func WantRate(t *testing.T, e *ledger.Entry, counter int, want, tolerance float64) {
	t.Helper()
	if got := Rate(e, counter); !(math.Abs(got-want) <= tolerance*max(want, 1)) {
		t.Errorf("%s, %s: %s is %.3f a nanosecond, want %g", e.Name, e.Method, RigCounters[counter], got, want)
	}
}

// ReducedHeader is the header of the recording at a resolution of 1 ms.
func (r *Rig) ReducedHeader() *capture.Header { return bins.ReducedHeader(r.Header, time.Millisecond) }

// RigRange returns a range of the thread that launches the kernels.
func RigRange(name string, begin, end int64) capture.Marker {
	return capture.Marker{Name: name, Kind: capture.ThreadRange, PID: 1, TID: 1, BeginNs: begin, EndNs: end}
}

// Keep returns a function that appends to records.
func Keep(records *[]*capture.Results) func(*capture.Results) error {
	return func(r *capture.Results) error {
		*records = append(*records, r)
		return nil
	}
}
