package table

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	"github.com/rocspm/rocspm/internal/reduce/compare"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// answerColumn is a column of the table of answers, and the way to fill its cell in an entry's row.
type answerColumn struct {
	columnar.Field
	add func(*builder, *job.Entry)
}

// textColumn is null where the text is empty.
func textColumn(name string, get func(*job.Entry) string) answerColumn {
	return answerColumn{columnar.Field{Name: name, Type: columnar.String, Nullable: true},
		func(b *builder, e *job.Entry) { b.nullable(get(e) != "").text(get(e)) }}
}

// numberColumn is null where the number is NaN.
func numberColumn(name, unit string, get func(*job.Entry) float64) answerColumn {
	return answerColumn{columnar.Field{Name: name, Type: columnar.Float64, Nullable: true, Unit: unit},
		func(b *builder, e *job.Entry) { b.float64(get(e)) }}
}

// wholeColumn is null where get reports false.
func wholeColumn(name string, get func(*job.Entry) (int64, bool)) answerColumn {
	return answerColumn{columnar.Field{Name: name, Type: columnar.Int64, Nullable: true},
		func(b *builder, e *job.Entry) {
			value, known := get(e)
			b.nullable(known).int64(value)
		}}
}

// kernelsColumn is a figure of an entry's kernels. It is null for a range in which no kernel is known to have run.
func kernelsColumn(name string, get func(*job.Entry) int64) answerColumn {
	return wholeColumn(name, func(e *job.Entry) (int64, bool) { return get(e), e.Calls > 0 })
}

// figureColumns have the names of the keys in the report's JSON. Every entry must have a Diagnosis.
var figureColumns = []answerColumn{
	{columnar.Field{Name: "name", Type: columnar.String}, func(b *builder, e *job.Entry) { b.text(e.Name) }},
	textColumn("short_name", func(e *job.Entry) string { return e.ShortName }),
	textColumn("class", func(e *job.Entry) string { return e.Class }),
	textColumn("grid", func(e *job.Entry) string { return e.Grid }),
	textColumn("verdict", func(e *job.Entry) string { return string(e.Verdict) }),
	wholeColumn("calls", func(e *job.Entry) (int64, bool) { return e.Calls, true }),
	kernelsColumn("duration_ns", func(e *job.Entry) int64 { return e.DurationNs }),
	numberColumn("share", "", func(e *job.Entry) float64 { return e.Share }),
	wholeColumn("headroom_ns", func(e *job.Entry) (int64, bool) {
		return *cmp.Or(e.HeadroomNs, new(int64)), e.HeadroomNs != nil
	}),
	numberColumn("mean_ns", "", (*job.Entry).MeanNs),
	kernelsColumn("p50_ns", func(e *job.Entry) int64 { return e.P50Ns }),
	kernelsColumn("p99_ns", func(e *job.Entry) int64 { return e.P99Ns }),
	numberColumn("std_ns", "", func(e *job.Entry) float64 { return e.StdNs }),
	kernelsColumn("busy_ns", func(e *job.Entry) int64 { return e.BusyNs }),
	kernelsColumn("sampled_ns", func(e *job.Entry) int64 { return e.SampledNs }),
	kernelsColumn("overlapped", func(e *job.Entry) int64 { return e.Overlapped }),
	kernelsColumn("short", func(e *job.Entry) int64 { return e.Short }),
	textColumn("method", func(e *job.Entry) string { return string(e.Method) }),
	textColumn("caveats", func(e *job.Entry) string {
		var codes []string
		for _, c := range e.Caveats {
			codes = append(codes, c.Code)
		}
		return strings.Join(codes, ",")
	}),
	textColumn("evidence", func(e *job.Entry) string { return strings.Join(e.Evidence, " ") }),
	textColumn("advice", func(e *job.Entry) string { return strings.Join(e.Advice, " ") }),
}

// answerColumns returns the columns that suit a run. The baseline may be nil.
func answerColumns(r *job.Run, baseline *compare.Comparison) []answerColumn {
	all := slices.Clone(figureColumns)
	if r.Filter.By == ledger.ByRange {
		all = append(all, hostColumns(r)...)
	}
	if baseline != nil {
		change := func(e *job.Entry) compare.Change { return baseline.OfEntry(e, r.Filter.By) }
		all = append(all,
			numberColumn("change", "", func(e *job.Entry) float64 { return float64(change(e).Change) }),
			numberColumn("uncertainty", "", func(e *job.Entry) float64 { return float64(change(e).Uncertainty) }))
	}
	add := func(c answerColumn) {
		for slices.ContainsFunc(all, func(other answerColumn) bool { return strings.EqualFold(other.Name, c.Name) }) {
			c.Name += "_metric" // It is a user's, named like another column.
		}
		all = append(all, c)
	}
	for i := range r.Series {
		d := &r.Series[i]
		if d.Counter {
			add(numberColumn(d.Name+"_per_second", d.Unit, job.SeriesFigure(d).Value))
		} else {
			add(numberColumn(d.Name, d.Unit, job.SeriesFigure(d).Value))
		}
	}
	for _, d := range r.Series {
		if !d.Counter {
			add(numberColumn(d.Name+"_error", d.Unit, func(e *job.Entry) float64 { return e.Errors.Get(d.Name) }))
		}
	}
	return all
}

// hostColumns say how often a row's range was entered, and how long it lasted on the host.
func hostColumns(r *job.Run) []answerColumn {
	ranges := map[string]job.Entry{}
	for _, e := range r.Ranges {
		ranges[e.Name] = e
	}
	column := func(name string, get func(job.Entry) int64) answerColumn {
		return wholeColumn(name, func(e *job.Entry) (int64, bool) {
			onHost, known := ranges[e.Name]
			return get(onHost), known
		})
	}
	return []answerColumn{
		column("range_calls", func(e job.Entry) int64 { return e.Calls }),
		column("range_ns", func(e job.Entry) int64 { return e.DurationNs }),
	}
}

// answerRows returns the run's kernels. If they are grouped by range, the ranges without any kernel follow.
func answerRows(r *job.Run) []job.Entry {
	rows := slices.Clone(r.Kernels)
	for _, e := range r.Ranges {
		if r.Filter.By == ledger.ByRange && !r.Filter.Narrows() && e.Kernels == 0 {
			empty := ledger.Entry{Name: e.Name, ShortName: e.Name, StdNs: math.NaN(), Diagnosis: &ledger.Diagnosis{}}
			rows = append(rows, job.Entry{Entry: empty, Share: math.NaN()})
		}
	}
	return rows
}

// answersDescription is what the metadata's key "table" says of a table of answers.
type answersDescription struct {
	Schema   int                    `json:"schema"`
	Filter   job.Filter             `json:"filter"`
	Captures []*analysis.Capture    `json:"captures"`
	Caveats  []job.Caveat           `json:"caveats"`
	Metrics  []analysis.Description `json:"metrics"`
}

// describeAnswers returns the metadata of a run. What differs between its captures is that of the first.
func describeAnswers(r *job.Run) capture.Metadata {
	first := r.Captures[0]
	m := capture.NewSummary(first.Header).Describe()
	m.Simulated, m.Complete, m.Samples, m.LostSamples = r.Simulated, r.Complete, r.Samples, r.LostSamples
	m.ExitStatus = first.ExitStatus
	m.Table = answersDescription{r.Schema, r.Filter, r.Captures, r.Caveats, r.Series}
	return m
}

// WriteAnswers writes the rows of a report's table of kernels, with their verdicts. The baseline may be nil.
func WriteAnswers(ctx context.Context, out Output, r *job.Run, baseline *compare.Comparison) error {
	columns, metadata := answerColumns(r, baseline), describeAnswers(r)
	var fields []columnar.Field
	for _, c := range columns {
		fields = append(fields, c.Field)
	}
	file, err := out.Format(out.To, fields, metadata)
	if err != nil {
		return err
	}
	b, rows := newBuilder(ctx, file, fields), answerRows(r)
	for i := 0; i < len(rows) && err == nil; i++ {
		for _, c := range columns {
			c.add(b, &rows[i])
		}
		err = b.endRow()
	}
	return b.finish(file, metadata, err)
}
