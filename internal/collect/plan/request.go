// Package plan turns what a user asked for into the layouts to record on one GPU.
package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// Request is the user's words. The zero value asks for the default preset.
type Request struct {
	Events  []string // counters and metrics, between commas or spaces
	Presets []string // between commas or spaces
	Metrics []string // name=expression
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
	// Warnings do not name the GPU, so those of like GPUs are equal.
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
	groups, err := schedule(product, res.units)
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
	if o.Interval = defaultInterval(l, min(cmp.Or(r.MaxRate, comfortableRate), comfortableRate)); r.Interval != "" {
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
	cycles, err := p.Events("SQ_CYCLES")
	if err != nil || slices.Contains(events, cycles[0]) {
		return events
	}
	more := slices.Concat(events, cycles)
	if _, _, over := overfull(p, more); over {
		return events
	}
	return more
}

func (p *Plan) warnf(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(p.Warnings, warning) {
		p.Warnings = append(p.Warnings, warning)
	}
}

// warnApproximate covers the metrics that were asked for by name. Reports label the others.
func (p *Plan) warnApproximate(g group) {
	available := p.metricsOf(p.Layouts[len(p.Layouts)-1])
	for _, u := range g.units {
		if m := metrics.Find(available, u.metric); m != nil && m.Approximate != "" {
			p.warnf("%s is approximate: it %s", m.Name, m.Approximate)
		}
	}
}

// metricsOf returns the metrics that a layout's whole counters allow.
func (p *Plan) metricsOf(l *aqlprofile.Layout) []metrics.Metric {
	var whole []string
	for _, c := range sampled(l) {
		if c.whole {
			whole = append(whole, c.Name)
		}
	}
	available, _ := metrics.For(Device(p.Product), whole, p.user) // resolve has checked the user's
	return available
}

// counter is a counter as a layout samples it.
type counter struct {
	counters.Counter
	bits, columns int
	instances     []int
	whole         bool // every instance that the product has
}

func sampled(l *aqlprofile.Layout) []counter {
	var all []counter
	for _, column := range l.Columns() {
		if len(all) == 0 || all[len(all)-1].Name != column.Counter.Name {
			all = append(all, counter{Counter: column.Counter, bits: column.Bits})
		}
		c := &all[len(all)-1]
		c.columns++
		if column.SE <= 0 {
			c.instances = append(c.instances, column.Instance)
			block, _ := l.Product.Block(c.Block)
			c.whole = c.whole || len(c.instances) == block.Instances && column.Instance == block.Instances-1
		}
	}
	return all
}

// Device returns the figures of a product that metrics depend on.
func Device(p counters.Product) capture.Device {
	return capture.Device{Product: p.Name, Target: p.Target, XCCs: p.XCCs, SEs: p.SEs, CUs: p.CUs, ClockHz: p.ClockHz, Bandwidth: p.Bandwidth}
}

// Metrics returns a product's built-in metrics, each by its best formula that fits the slots.
func Metrics(p counters.Product) []metrics.Metric {
	var all []metrics.Metric
	device, names := Device(p), counterNames(p)
	choices, _ := metrics.Choices(device, names, nil) // only a user's metric can fail
	for _, m := range metrics.Builtin(device, names) {
		for _, choice := range choices[m.Name] {
			events, err := p.Events(choice.Counters...)
			if _, _, over := overfull(p, events); err == nil && !over {
				all = append(all, *metrics.Find(metrics.Builtin(device, choice.Counters), m.Name))
				break
			}
		}
	}
	return all
}

func counterNames(p counters.Product) []string {
	var names []string
	for _, c := range p.Counters() {
		names = append(names, c.Name)
	}
	return names
}

// tooMany says which block is short of slots, and how to split the request.
func tooMany(p counters.Product, units []unit, groups []group) error {
	block, need := shortage(p, units...)
	var b strings.Builder
	for _, g := range groups {
		b.WriteString("\n ")
		flag := ""
		for _, u := range g.units {
			if u.flag == "-e" && flag == "-e" {
				b.WriteString("," + u.word)
			} else {
				b.WriteString(" " + u.flag + " " + u.word)
			}
			flag = u.flag
		}
	}
	return fmt.Errorf("%w for block %s: it has %d slots, and the request needs %d. Add --multiplex to take turns within one run, or split it over %d runs:%s",
		aqlprofile.ErrSlots, block.Name, block.Slots, need, len(groups), b.String())
}
