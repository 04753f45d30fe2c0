package plan

import (
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
)

// WriteTables prints the catalog for a terminal.
func (c *Catalog) WriteTables(w io.Writer) error {
	if _, err := fmt.Fprintf(w, "%s (%s): %d XCC, %d shader engines (SE) in each, %d compute units\n",
		c.Product, c.Target, c.XCCs, c.SEs, c.CUs); err != nil {
		return err
	}
	for _, t := range []catalogTable{c.blockTable(), c.counterTable(), c.metricTable(), c.presetTable()} {
		if len(t.rows) == 0 {
			continue
		}
		fmt.Fprintln(w)
		if err := term.Table(w, t.header, t.rows); err != nil {
			return err
		}
	}
	return nil
}

type catalogTable struct {
	header []string
	rows   [][]string
}

func (s blockShape) instances() string {
	return fmt.Sprintf("%d per %s", s.Instances, strings.ToUpper(s.Scope))
}

func (c *Catalog) blockTable() catalogTable {
	t := catalogTable{header: []string{"BLOCK", "INSTANCES", "SLOTS", "WHAT IT IS"}}
	for _, b := range c.Blocks {
		t.rows = append(t.rows, []string{b.Name, b.instances(), strconv.Itoa(b.Slots), b.Description})
	}
	return t
}

func (c *Catalog) counterTable() catalogTable {
	t := catalogTable{header: []string{"COUNTER", "BLOCK", "INSTANCES", "SLOTS", "DESCRIPTION"}}
	for _, k := range c.Counters {
		if k.Kind != counters.Count {
			k.Description += " (unconfirmed under SPM)"
		}
		t.rows = append(t.rows, []string{k.Name, k.Block, k.instances(), strconv.Itoa(k.Slots), k.Description})
	}
	return t
}

func (c *Catalog) metricTable() catalogTable {
	t := catalogTable{header: []string{"METRIC", "UNIT", "PEAK", "FORMULA"}}
	for _, m := range c.Metrics {
		peak := ""
		if m.Unit == fraction && m.Peak > 0 {
			peak = text.Percent(m.Peak)
		} else if m.Peak > 0 {
			peak = text.SI(m.Peak, m.Unit)
		}
		t.rows = append(t.rows, []string{m.Name, m.Unit, peak, m.Formula})
		if m.Approximate != "" {
			t.rows = append(t.rows, []string{"", "", "", "  approximate: " + m.Approximate})
		}
	}
	return t
}

func (c *Catalog) presetTable() catalogTable {
	t := catalogTable{header: []string{"PRESET", "WHAT IT RECORDS"}}
	list := func(label string, names []string) {
		for line := range slices.Chunk(names, 4) {
			t.rows = append(t.rows, []string{"", fmt.Sprintf("  %-9s %s", label, strings.Join(line, " "))})
			label = ""
		}
	}
	for _, p := range c.Presets {
		t.rows = append(t.rows, []string{p.Name, p.Description})
		list("counters:", p.Counters)
		list("metrics:", p.Metrics)
	}
	return t
}

// WriteCSV prints the catalog as one table.
func (c *Catalog) WriteCSV(w io.Writer) error {
	rows := [][]string{
		{"name", "block", "event", "kind", "scope", "instances", "slots", "description", "unit", "formula"},
	}
	for _, k := range c.Counters {
		rows = append(rows, []string{
			k.Name, k.Block, strconv.Itoa(k.Event), string(k.Kind), k.Scope,
			strconv.Itoa(k.Instances), strconv.Itoa(k.Slots), k.Description, "", "",
		})
	}
	for _, m := range c.Metrics {
		rows = append(rows, []string{m.Name, "", "", "metric", "", "", "", m.Title, m.Unit, m.Formula})
	}
	for _, p := range c.Presets {
		rows = append(rows, []string{
			p.Name, "", "", "preset", "", "", "", p.Description, "", strings.Join(p.Counters, " "),
		})
	}
	return csv.NewWriter(w).WriteAll(rows)
}
