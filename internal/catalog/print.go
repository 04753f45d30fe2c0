package catalog

import (
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/text"
)

// WriteTables prints the catalog for a terminal.
func (c *Catalog) WriteTables(w io.Writer) error {
	if _, err := fmt.Fprintf(w, "%s (%s): %d XCC, %d shader engines (SE) in each, %d compute units\n",
		c.Product, c.Target, c.XCCs, c.SEs, c.CUs); err != nil {
		return err
	}
	for _, t := range []table{c.blockTable(), c.counterTable()} {
		if len(t.rows) == 0 {
			continue
		}
		fmt.Fprintln(w)
		if err := text.Table(w, t.header, t.rows); err != nil {
			return err
		}
	}
	return nil
}

type table struct {
	header []string
	rows   [][]string
}

func (s shape) instances() string {
	return fmt.Sprintf("%d per %s", s.Instances, strings.ToUpper(s.Scope))
}

func (c *Catalog) blockTable() table {
	t := table{header: []string{"BLOCK", "INSTANCES", "SLOTS", "WHAT IT IS"}}
	for _, b := range c.Blocks {
		t.rows = append(t.rows, []string{b.Name, b.instances(), strconv.Itoa(b.Slots), b.Description})
	}
	return t
}

func (c *Catalog) counterTable() table {
	t := table{header: []string{"COUNTER", "BLOCK", "INSTANCES", "SLOTS", "DESCRIPTION"}}
	for _, k := range c.Counters {
		if k.Kind != counters.Count {
			k.Description += " (unconfirmed under SPM)"
		}
		t.rows = append(t.rows, []string{k.Name, k.Block, k.instances(), strconv.Itoa(k.Slots), k.Description})
	}
	return t
}

// WriteCSV prints the catalog as one table.
func (c *Catalog) WriteCSV(w io.Writer) error {
	rows := [][]string{{"name", "block", "event", "kind", "scope", "instances", "slots", "description"}}
	for _, k := range c.Counters {
		rows = append(rows, []string{
			k.Name, k.Block, strconv.Itoa(k.Event), string(k.Kind), k.Scope,
			strconv.Itoa(k.Instances), strconv.Itoa(k.Slots), k.Description,
		})
	}
	return csv.NewWriter(w).WriteAll(rows)
}
