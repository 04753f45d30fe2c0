package doctor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sort"
	"strings"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/gpu/known"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/job"
)

// passFacts is what the checks need to know of a pass. Figures come from the analysis that report makes. The
// samples themselves are kept only for what no report says: what was counted around the kernels, and when.
type passFacts struct {
	*Pass
	device capture.Device
	report *job.Run
	// kernels are those that were traced, in order of time.
	kernels []capture.Kernel
	// samples has those of each XCC, in order of time.
	samples [][]sample
	// writeCounter is the counter of writes to memory that the samples keep.
	writeCounter string
	rest         restFacts
}

// sample is some sums over the instances of one XCC.
type sample struct {
	beginNs, endNs int64
	// waves is the count of largeCounter. writes is that of the writeCounter.
	waves, writes float64
	// busy is the share of the interval in which the command processor had work, and requests is the requests
	// to memory in a cycle.
	busy, requests float64
}

// restFacts describes the samples that lie well away from every kernel.
type restFacts struct {
	samples int
	// working is the share of them with waves or with traffic to memory, and busy is their mean gpu_busy.
	working, busy float64
}

const (
	// maxSamples is several times what the longest pass can have.
	maxSamples = 4 << 20
	// restMarginNs is the distance from a kernel at which its launch and its last writes are over.
	restMarginNs = 300_000
	// idleRequests is the requests to memory in a cycle, from one XCC, that still count as none. It is about 1% of
	// the peak, and leaves room for the command processor's own.
	idleRequests = 0.025
)

func observePass(p *Pass) (*passFacts, error) {
	open := func() (capture.Source, error) { return capture.NewReader(bytes.NewReader(p.Capture), p.Name+".spm") }
	source, err := open()
	if err != nil {
		return nil, err
	}
	h := source.Header()
	if len(h.Devices) != 1 || len(h.Streams) != 1 || h.Reduced() {
		return nil, errors.New("these are not a verification's samples")
	}
	f := &passFacts{Pass: p, device: h.Devices[0], samples: make([][]sample, h.Devices[0].XCCs)}
	count := 0
	batches := capture.Batches(h, func(b *capture.Batch) error {
		f.addBatch(b, &h.Streams[0])
		count += b.Rows
		return nil
	})
	_, err = capture.Copy(context.Background(), capture.Visitor(func(r capture.Record) error {
		if trace, ok := r.(*capture.Trace); ok {
			f.kernels = append(f.kernels, trace.Kernels...)
		}
		if count+len(f.kernels) > maxSamples {
			return errors.New("there are more samples than a verification takes")
		}
		return batches(r)
	}), source, nil)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(f.kernels, func(a, b capture.Kernel) int { return cmp.Compare(a.BeginNs, b.BeginNs) })
	f.observeRest()
	analysed, err := analysis.ReadAll(p.Name, open)
	if err != nil {
		return nil, err
	}
	f.report = job.Combine(analysed)
	return f, nil
}

func (f *passFacts) addBatch(b *capture.Batch, stream *capture.Stream) {
	rows := make([]sample, b.Rows)
	begin, interval := b.StartNs, float64(max(stream.Interval, 1))
	for i, end := range b.Time[:b.Rows] {
		rows[i].beginNs, rows[i].endNs, begin = begin, end, end
	}
	for _, c := range capture.Counters(stream) {
		writes := strings.Contains(c.Name, "_WRREQ")
		if writes && f.writeCounter == "" {
			f.writeCounter = c.Name
		}
		traffic := writes || strings.Contains(c.Name, "_RDREQ")
		for i, sum := range b.Sum(nil, c) {
			switch row := &rows[i]; c.Name {
			case largeCounter:
				row.waves = float64(sum)
			case metrics.BusyCounter:
				row.busy = min(float64(sum)/interval, 1)
			case f.writeCounter:
				row.writes = float64(sum)
			}
			if traffic {
				rows[i].requests += float64(sum) / interval
			}
		}
	}
	f.samples[b.XCC] = append(f.samples[b.XCC], rows...)
}

func (f *passFacts) observeRest() {
	var working, busy float64
	for _, samples := range f.samples {
		next := 0
		for _, s := range samples {
			for next < len(f.kernels) && f.kernels[next].EndNs+restMarginNs < s.beginNs {
				next++
			}
			if next < len(f.kernels) && f.kernels[next].BeginNs-restMarginNs < s.endNs {
				continue
			}
			f.rest.samples++
			busy += s.busy
			if s.waves > 0 || s.requests > idleRequests {
				working++
			}
		}
	}
	n := float64(max(f.rest.samples, 1))
	f.rest.working, f.rest.busy = working/n, busy/n
}

// between returns the samples whose middle lies between two times.
func between(samples []sample, fromNs, toNs int64) []sample {
	at := func(ns int64) int {
		return sort.Search(len(samples), func(i int) bool { return samples[i].middleNs() >= ns })
	}
	from := at(fromNs)
	return samples[from:max(at(toNs), from)]
}

func (s *sample) middleNs() int64 { return s.beginNs + (s.endNs-s.beginNs)/2 }

// traced returns the calls of a kernel.
func (f *passFacts) traced(kernel string) []capture.Kernel {
	return slices.DeleteFunc(slices.Clone(f.kernels), func(k capture.Kernel) bool { return k.Name != kernel })
}

// launchesOf returns the launches of a kernel in some batches.
func launchesOf(kernel string, batches []known.Batch) known.Batch {
	return slices.DeleteFunc(slices.Concat(batches...), func(l known.Launch) bool { return l.Kernel != kernel })
}

// rightResults returns how many launches there are, how many have left a result, and how many the right one.
func (p *Pass) rightResults() (all, done, right int) {
	if p.Program == nil {
		return 0, 0, 0
	}
	for l := range known.Launches(p.Program.Batches()...) {
		all++
		if l.Result.Done {
			done++
		}
		if l.Right() {
			right++
		}
	}
	return all, done, right
}

// subject is one kernel of a pass: what was launched, and what the report says of it.
type subject struct {
	*job.Entry
	pass     *passFacts
	launches known.Batch
}

// leastSampled is the share of a kernel's time that must have samples, for the rest to be taken as alike.
const leastSampled = 0.9

// subject returns a kernel. If the report has no figures of it, or no counts although those are needed, it returns
// the outcome of any check of it instead.
func (f *passFacts) subject(kernel string, needsCounts bool) (_ subject, instead *outcome) {
	s := subject{pass: f, launches: launchesOf(kernel, f.Program.Sampled)}
	i := slices.IndexFunc(f.report.Kernels, func(e job.Entry) bool { return e.Name == kernel })
	if i < 0 || f.report.Kernels[i].Calls != int64(len(s.launches)) {
		return s, &outcome{unsettled: notTraced}
	}
	s.Entry = &f.report.Kernels[i]
	switch {
	case !needsCounts, s.SampledNs > 0 && float64(s.SampledNs) >= leastSampled*float64(s.BusyNs):
		return s, nil
	case f.report.GPUs[0].NotCounting: // The report takes such time as not sampled.
		return s, &outcome{measured: "no counts", tooLow: true}
	}
	return s, &outcome{unsettled: "over a tenth of its kernel's time has no samples"}
}

// work returns the sum of some part of the work of its launches.
func (s subject) work(part func(known.Work) float64) (sum float64) {
	for i := range s.launches {
		sum += part(s.launches[i].Work())
	}
	return sum
}

// seconds is the time of all its calls, by the trace.
func (s subject) seconds() float64 { return float64(s.BusyNs) / 1e9 }

// amount returns a metric that grows with time, as it would be if all the kernel's time had samples.
func (s subject) amount(metric string) float64 {
	return s.Metrics[metric] * float64(s.BusyNs) / float64(s.SampledNs)
}

// ownSeconds is the time of all its calls, by the kernel's own readings of the GPU's clock.
func (s subject) ownSeconds() (seconds float64) {
	for _, l := range s.launches {
		seconds += float64(l.Result.EndTicks-l.Result.BeginTicks) / s.pass.device.TickHz
	}
	return seconds
}

// ownOccupancy is the share of the GPU's wave slots that a kernel which lets time pass must hold, on average.
func (s subject) ownOccupancy() float64 {
	const slotsPerCU = 32
	waves := float64(s.launches[0].Groups) * known.WavesPerGroup
	return waves / float64(slotsPerCU*s.pass.device.CUs) * s.ownSeconds() / s.seconds()
}
