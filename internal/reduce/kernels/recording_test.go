package kernels

import (
	"cmp"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
)

// rig makes up a recording in which each kernel counts at rates that the test chooses. Its samples take
// about 15.6 us, and its counters are those of writes: 64-byte requests, all requests, and waves.
type rig struct {
	trace capture.Trace
	// rates gives a kernel's counts in a nanosecond of one XCC, so long after it began.
	rates    func(k *capture.Kernel, sinceNs int64) [3]float64
	noise    float64 // of each call, and of each sample
	offsetNs int64   // by which the trace is late
	jitterNs float64 // of each time in the trace
	pause    [2]int64

	header  *capture.Header
	records []capture.Record
}

const (
	rigXCCs  = 2
	rigStart = 1_000_000
)

var rigCounters = [3]string{"TCC_EA0_WRREQ_64B", "TCC_EA0_WRREQ", "SQ_WAVES"}

// run adds a kernel after a gap.
func (r *rig) run(name string, gapNs, ns int64) *capture.Kernel {
	begin := int64(rigStart) + gapNs
	if n := len(r.trace.Kernels); n > 0 {
		begin = r.trace.Kernels[n-1].EndNs + gapNs
	}
	r.trace.Kernels = append(r.trace.Kernels, capture.Kernel{
		Name: name, PID: 1, TID: 1, LaunchNs: begin - 1, BeginNs: begin, EndNs: begin + ns,
	})
	return &r.trace.Kernels[len(r.trace.Kernels)-1]
}

// record samples the kernels, which must be in order, and then spoils their times.
func (r *rig) record(seed uint64) {
	random := rand.New(rand.NewPCG(seed, 3))
	r.header = capturetest.Header(1, rigXCCs, 0, len(rigCounters))
	r.header.StartNs, r.header.Streams[0].Interval = 0, 32768
	for i, name := range rigCounters {
		c := &r.header.Streams[0].Columns[i]
		c.Name, c.Counter = name, name
	}
	gains := make([]float64, len(r.trace.Kernels))
	for i := range gains {
		gains[i] = 1 + r.noise*random.NormFloat64()
	}
	var all []*capture.Samples
	for xcc := range rigXCCs {
		all = append(all, r.sample(xcc, gains, random)...)
	}
	slices.SortStableFunc(all, func(a, b *capture.Samples) int { return cmp.Compare(a.StartTicks, b.StartTicks) })
	r.records = nil
	for _, s := range all {
		r.records = append(r.records, s)
	}
	for i := range r.trace.Kernels {
		k := &r.trace.Kernels[i]
		k.BeginNs += r.offsetNs + int64(r.jitterNs*(2*random.Float64()-1))
		k.EndNs += r.offsetNs + int64(r.jitterNs*(2*random.Float64()-1))
	}
}

func (r *rig) sample(xcc int, gains []float64, random *rand.Rand) (all []*capture.Samples) {
	const tickNs, stepNs, rows = 10, 1000, 500
	stream, kernels := &r.header.Streams[0], r.trace.Kernels
	now, first := int64(rigStart/2+70*xcc), 0
	for now < kernels[len(kernels)-1].EndNs {
		if r.pause[0] <= now && now < r.pause[1] {
			now = r.pause[1]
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
					for c, rate := range r.rates(k, ns+step/2-k.BeginNs) {
						counts[c] += gains[i] * rate * float64(step)
					}
				}
			}
			binary.LittleEndian.PutUint64(s.Data[row*stream.SegmentSize:], uint64(end/tickNs))
			for c, count := range counts {
				capturetest.Set(s, row, &stream.Columns[c], uint32(count*(1+r.noise*random.NormFloat64())+0.5))
			}
			now = end
		}
		all = append(all, s)
	}
	return all
}

type replay struct {
	header  *capture.Header
	records []capture.Record
}

func (r *replay) Header() *capture.Header { return r.header }
func (r *replay) Close() error            { return nil }

func (r *replay) Next() (capture.Record, error) {
	if len(r.records) == 0 {
		return nil, io.EOF
	}
	next := r.records[0]
	r.records = r.records[1:]
	return next, nil
}

func (r *rig) open() (capture.Source, error) { return &replay{r.header, r.records}, nil }

func (r *rig) result(t *testing.T, o Options) *Result {
	t.Helper()
	o.Reopen = r.open
	a := New(r.header, o)
	defer a.Close()
	check(t, a.Collect(&r.trace))
	check(t, a.Prepare(t.Context(), capture.NewSummary(r.header)))
	check(t, capture.Batches(r.header, func(b *capture.Batch) error {
		from, to := o.Window.Bounds(r.header).Rows(b)
		if from == to {
			return nil
		}
		return a.Add(b.Slice(&capture.Batch{}, from, to))
	}).Write(r.records...))
	check(t, a.Finish())
	return a.Result()
}

// rate returns what an entry says that one XCC counted in a nanosecond.
func rate(e *Entry, counter int) float64 { return e.Rates[rigCounters[counter]] / 1e9 / rigXCCs }

// steady gives each name its rates.
func steady(rates map[string][3]float64) func(*capture.Kernel, int64) [3]float64 {
	return func(k *capture.Kernel, _ int64) [3]float64 { return rates[k.Name] }
}
