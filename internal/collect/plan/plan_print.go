package plan

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
)

// Print describes the plan, as record --dry-run shows it. It leaves the warnings to the caller.
func (p *Plan) Print(out io.Writer) error {
	w := bufio.NewWriter(out)
	fmt.Fprintf(w, "GPU %d: %s (%s), %d XCC, %d compute units\n",
		p.GPU, p.Product.Name, p.Product.Target, p.Product.XCCs, p.Product.CUs)
	for i, l := range p.Layouts {
		if len(p.Layouts) > 1 {
			fmt.Fprintf(w, "\nGroup %d of %d\n", i+1, len(p.Layouts))
		}
		printRates(w, l)
		if err := printCounters(w, l); err != nil {
			return err
		}
		if err := p.printMetrics(w, l); err != nil {
			return err
		}
	}
	return w.Flush()
}

func printRates(w io.Writer, l *aqlprofile.Layout) {
	interval := fmt.Sprintf("%d cycles", l.Interval)
	data := fmt.Sprintf("%d bytes a sample from each XCC", l.SegmentSize())
	if hz := l.Product.ClockHz; hz > 0 {
		interval += fmt.Sprintf(" (%s at %s)", text.Duration(int64(float64(l.Interval)/hz*1e9)), text.SI(hz, "Hz"))
		data = fmt.Sprintf("%s MB/s from the driver, before packing (%s)", text.Number(dataRate(l)/1e6), data)
	}
	var events []counters.Event
	for _, c := range l.Columns() {
		events = append(events, counters.Event{Counter: c.Counter, Instance: c.Instance})
	}
	var slots []string
	used := demand(events)
	for _, b := range l.Product.Blocks() {
		if used[b.Name] > 0 {
			slots = append(slots, fmt.Sprintf("%s %d/%d", b.Name, used[b.Name], b.Slots))
		}
	}
	fmt.Fprintf(w, "interval  %s\ndata      %s\nslots     %s\n\n", interval, data, strings.Join(slots, ", "))
}

func printCounters(w io.Writer, l *aqlprofile.Layout) error {
	var rows [][]string
	for _, c := range sampled(l) {
		name := c.Name
		if !c.whole {
			name += strings.ReplaceAll(fmt.Sprint(c.instances), " ", ",")
		}
		rows = append(rows, []string{name, c.Block, strconv.Itoa(c.columns), strconv.Itoa(c.bits), c.Description})
	}
	return term.Table(w, []string{"COUNTER", "BLOCK", "COLUMNS", "BITS", "DESCRIPTION"}, rows, 2, 3)
}

func (p *Plan) printMetrics(w io.Writer, l *aqlprofile.Layout) error {
	var rows [][]string
	for _, m := range p.metricsOf(l) {
		rows = append(rows, []string{m.Name, m.Formula})
		if m.Approximate != "" {
			rows = append(rows, []string{"", "  approximate: " + m.Approximate})
		}
	}
	fmt.Fprintln(w)
	return term.Table(w, []string{"METRIC", "FORMULA"}, rows)
}
