package plan

import (
	"cmp"
	"errors"
	"slices"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// Request is what the user asked for, as it was typed. The zero value asks for the default preset.
type Request struct {
	Events  []string // counters and metrics, between commas or spaces
	Presets []string // between commas or spaces
	Metrics []string // name=expression
	// Fallback is the preset to record when the user names nothing. If empty, it is metrics.DefaultPreset.
	Fallback string
	// Passes come from a rocprofv3 input file. Each is kept together if it fits. Several take turns
	// when they do not fit at once, as under Multiplex.
	Passes    [][]Name
	Interval  string // cycles or a time; empty to have one chosen
	SQBits    int    // 0 means 32
	Multiplex bool
	// MaxRate is the bytes a second from one GPU that a chosen interval should stay under, as far
	// as the counters allow, if that is less than an ordinary disk keeps up with. 0 is no such limit.
	MaxRate float64
}

// Name is a counter or metric in a file.
type Name struct {
	Text  string
	Where string // "job.yaml:7"
}

// Plan is how a request is met on one GPU.
type Plan struct {
	Product counters.Product
	GPU     int
	// Layouts has several when groups of counters must take turns.
	Layouts []*aqlprofile.Layout
	// Warnings do not name the GPU, so that GPUs of one model give equal ones.
	Warnings []string

	user []string
}

// ErrOtherDevices is the error of Plan when every name was kept to another GPU by :device=N.
var ErrOtherDevices = errors.New("every counter is for another GPU, by its :device= suffix")

// Plan resolves the request for the GPU of that index.
func (r Request) Plan(product counters.Product, gpu int) (*Plan, error) {
	res, err := resolve(r, product, gpu)
	if err != nil {
		return nil, err
	}
	groups, err := pack(product, res.units)
	if err != nil {
		return nil, err
	}
	if len(groups) > 1 && !r.Multiplex && len(r.Passes) < 2 {
		return nil, tooMany(product, res.units, groups)
	}
	p := &Plan{Product: product, GPU: gpu, Warnings: res.notes, user: r.Metrics}
	if len(groups) > 1 && !r.Multiplex {
		p.warnf("the file's passes do not fit together, so they take turns within one run, in %d groups", len(groups))
	}
	for _, g := range groups {
		if err := p.addLayout(g.events, r); err != nil {
			return nil, err
		}
		p.warnApproximate(g)
	}
	return p, nil
}

func (p *Plan) addLayout(events []counters.Event, r Request) error {
	o := aqlprofile.Options{SQBits: r.SQBits}
	events = withCycles(p.Product, events)
	l, err := aqlprofile.Plan(p.Product, events, o)
	if err != nil {
		return err
	}
	o.Interval = defaultInterval(l, min(cmp.Or(r.MaxRate, comfortableRate), comfortableRate))
	if r.Interval != "" {
		if o.Interval, err = aqlprofile.ParseInterval(r.Interval, p.Product); err != nil {
			return err
		}
	}
	if l, err = aqlprofile.Plan(p.Product, events, o); err != nil {
		return err
	}
	p.Layouts = append(p.Layouts, l)
	p.warnLimits(l)
	return nil
}

// withCycles adds SQ_CYCLES if it has room: it gives the clock, and shows merged windows.
func withCycles(p counters.Product, events []counters.Event) []counters.Event {
	cycles, err := p.Events(metrics.ClockCounter)
	if err != nil || slices.Contains(events, cycles[0]) {
		return events
	}
	more := slices.Concat(events, cycles)
	if _, _, over := overfull(p, more); over {
		return events
	}
	return more
}
