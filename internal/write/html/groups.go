package html

import (
	"cmp"
	"hash/fnv"
	"slices"
	"strconv"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/symbol"
	"github.com/rocspm/rocspm/internal/write/report"
)

// switchable lists the groupings that any analysis can give, so that the user can switch between them.
var switchable = []string{ledger.ByName, ledger.ByGrid, ledger.ByClass, ledger.ByOperator}

// byRanges stands in place of a grouping, for the table of ranges.
const byRanges = "ranges"

// maxMembers is how many kernels a group lists.
const maxMembers = 200

// Groups has the kernels of a report under each grouping, and knows which rows a dispatch is counted in.
// Any number of goroutines may use it.
type Groups struct {
	// whole is nil if the captures have not been analysed yet. A dispatch then has only its name.
	whole   *report.Report
	reports map[string]*report.Report
	indexes map[string]*ledger.Index
}

// NewGroups takes a report that may be nil. It leaves out a grouping that says nothing, unless the report has it.
func NewGroups(r *report.Report) *Groups {
	g := &Groups{whole: r, reports: map[string]*report.Report{}, indexes: map[string]*ledger.Index{}}
	if r == nil {
		return g
	}
	own := cmp.Or(r.Filter.By, ledger.ByName)
	g.reports[own] = r
	for _, by := range switchable {
		grouped := regroup(r, by)
		telling := func(e job.Entry) bool {
			return e.Name != ledger.NoOperator && (by != ledger.ByGrid || e.Grid != "")
		}
		if by != own && by != ledger.ByName && !slices.ContainsFunc(grouped.Kernels, telling) {
			continue
		}
		var plain []ledger.Entry
		for i := range grouped.Kernels {
			plain = append(plain, grouped.Kernels[i].Entry)
		}
		g.reports[by], g.indexes[by] = grouped, ledger.NewIndex(plain, by)
	}
	return g
}

// regroup returns a copy of a report whose kernels are grouped by one of switchable, the longest first.
func regroup(r *report.Report, by string) *report.Report {
	out := *r
	out.Run = new(*r.Run)
	out.Kernels, out.Filter.By = r.KernelsByName, ""
	if by != ledger.ByName {
		out.Filter.By = by
		out.Group(by)
	}
	return &out
}

func hashID(kind, name string) string {
	h := fnv.New64a()
	_, _ = h.Write([]byte(name)) // never fails
	return kind + strconv.FormatUint(h.Sum64(), 36)
}

// NameID stands for a kernel's or a range's name in a page and in its address.
func NameID(kernel bool, name string) string {
	if kernel {
		return hashID("k", name)
	}
	return hashID("r", name)
}

// rowID stands for an entry under a grouping, or byRanges.
func rowID(by string, e *ledger.Entry) string {
	if by == ledger.ByName || by == byRanges {
		return NameID(by == ledger.ByName, e.Name)
	}
	return hashID(by+"-", e.Name+e.Grid)
}

// IDs returns those of the rows in which the dispatches of a key are counted. That of its name comes first.
func (g *Groups) IDs(key *events.Key) []string {
	ids := []string{NameID(true, key.Name)}
	for _, by := range switchable[1:] {
		if index := g.indexes[by]; index != nil {
			if e := index.Find(key); e != nil {
				ids = append(ids, rowID(by, e))
			}
		}
	}
	return ids
}

// spanName says what a span or a call is.
type spanName struct {
	ID   string `json:"id"`
	Text string `json:"text"`
	// Groups has the IDs of its rows besides that of its name. It is empty for a span that joins unlike calls.
	Groups   []string `json:"groups,omitempty"`
	Grid     string   `json:"grid,omitempty"`
	Operator string   `json:"operator,omitempty"`
}

// names numbers the spanNames of one answer.
type names struct {
	groups    *Groups
	list      []spanName
	positions map[nameKey]int64
}

type nameKey struct {
	kernel bool
	name   string
	key    *events.Key
}

func (g *Groups) newNames() *names { return &names{g, []spanName{}, map[nameKey]int64{}} }

// of returns the position of a name. key may be nil.
func (n *names) of(kernel bool, name string, key *events.Key) int64 {
	if at, known := n.positions[nameKey{kernel, name, key}]; known {
		return at
	}
	next := spanName{ID: NameID(kernel, name), Text: name}
	if r := n.groups.whole; kernel && r != nil {
		next.Text = r.ShortName(name)
	} else if kernel {
		next.Text = symbol.ShortName(name)
	}
	if next.Text = term.Shorten(next.Text, 120); key != nil {
		next.Groups, next.Grid, next.Operator = n.groups.IDs(key)[1:], key.GridText(), term.Shorten(key.Operator, 120)
	}
	n.positions[nameKey{kernel, name, key}], n.list = int64(len(n.list)), append(n.list, next)
	return int64(len(n.list) - 1)
}

// members is a small table of the kernels that a row stands for.
type members struct {
	Header []string `json:"header"`
	// Each of Rows has a kernel's ID, and then a text for each of Header.
	Rows    [][]string `json:"rows"`
	Omitted int        `json:"omitted"`
}

func (m *members) add(r *report.Report, name string, cells ...string) {
	if len(m.Rows) == maxMembers {
		m.Omitted++
		return
	}
	m.Rows = append(m.Rows, append([]string{NameID(true, name), term.Shorten(r.ShortName(name), 120)}, cells...))
}

func groupMembers(r *report.Report, group *job.Entry) *members {
	m := &members{Header: []string{"its kernels", "calls", "time"}, Rows: [][]string{}}
	for _, e := range ledger.Group([]ledger.Entry{group.Entry}, ledger.ByName) {
		m.add(r, e.Name, text.Count(e.Calls), text.Duration(e.DurationNs))
	}
	return m
}
