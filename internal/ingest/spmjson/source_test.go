package spmjson

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/testenv"
)

// reading is all that a source gave.
type reading struct {
	*capture.Summary
	header *capture.Header
	rows   []string // as "gpu/xcc start..end flags [values]", in nanoseconds, sorted
	spans  []int64
}

func read(in io.Reader, each func(*capture.Batch, int, []uint32)) (*reading, error) {
	src, err := Open(in, "x.json")
	if err != nil {
		return nil, err
	}
	defer src.Close()
	h := src.Header()
	r := &reading{Summary: capture.NewSummary(h), header: h}
	rows := capture.Batches(h, func(b *capture.Batch) error {
		for row, start := range slices.Concat([]int64{b.StartNs}, b.Time[:b.Rows-1]) {
			var values []uint32
			for _, v := range b.Values {
				if v.U32 != nil {
					values = append(values, v.U32[row])
				} else {
					values = append(values, uint32(v.U16[row]))
				}
			}
			if each != nil {
				each(b, row, values)
			}
			r.rows = append(r.rows, fmt.Sprintf("%d/%d %d..%d %d %v", h.Streams[b.Stream].GPU,
				b.XCC, start, b.Time[row], b.Flags[row], values))
		}
		return nil
	})
	_, err = capture.Copy(context.Background(), capture.Visitor(func(record capture.Record) error {
		if err := h.Check(record); err != nil {
			panic(err)
		}
		r.Add(record)
		if span, ok := record.(*capture.Span); ok {
			r.spans = append(r.spans, span.Ns)
		}
		return rows(record)
	}), src, nil)
	slices.Sort(r.rows)
	return r, err
}

func mustRead(t *testing.T, json string) *reading {
	t.Helper()
	r, err := read(strings.NewReader(json), nil)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *reading) want(t *testing.T, lost int64, rows ...string) {
	t.Helper()
	if !slices.Equal(r.rows, rows) || r.LostSamples != lost || !r.Complete() {
		t.Errorf("%d lost, rows\n%s\nwant %d lost, rows\n%s", r.LostSamples,
			strings.Join(r.rows, "\n"), lost, strings.Join(rows, "\n"))
	}
}

func TestExampleWithAMergedWindow(t *testing.T) {
	data, err := os.ReadFile(testenv.Reference(t, "inputs", "spm_results.json"))
	if err != nil {
		t.Fatal(err)
	}
	r := mustRead(t, string(data))
	r.want(t, 0, "0/0 70000000..70001950 0 [4096 40]", "0/0 70001950..70003900 0 [4096 12]",
		"0/1 70000030..70001980 0 [4096 38]", "0/1 70001980..70005880 0 [8192 20]")
	s := r.header.Streams[0]
	if s.Interval != 4096 || s.Columns[1].Name != "SQ_WAVES_se0" || r.Notes[0].Code != capture.NoteGPUClockOnly {
		t.Errorf("stream %+v, notes %v", s, r.Notes)
	}
}

func TestEveryValueArrivesWhateverTheOrder(t *testing.T) {
	const samples = 1100 // enough for several batches
	var json bytes.Buffer
	if err := capturetest.WriteJSON(&json, samples); err != nil {
		t.Fatal(err)
	}
	var next [capturetest.JSONXCCs]int
	r, err := read(&json, func(b *capture.Batch, row int, values []uint32) {
		sample := next[b.XCC]
		next[b.XCC]++
		for column, v := range values {
			if v != uint32(capturetest.JSONValue(b.XCC, sample, column)) ||
				b.Ticks[row] != capturetest.JSONTicks(b.XCC, sample) {
				t.Fatalf("XCC %d, sample %d, column %d: %d at tick %d", b.XCC, sample, column, v, b.Ticks[row])
			}
		}
	})
	if err != nil || r.Values != samples*8*32 || r.LostSamples != 0 {
		t.Fatalf("%v, %+v", err, r)
	}
	d, c := r.header.Devices[0], r.header.Streams[0].Columns[19]
	if d.Index != 0 || d.Product != "mi300x" || d.Bandwidth != 5.3e12 || c.Name != "TCC_MISS_i3" {
		t.Errorf("device %+v, column %+v", d, c)
	}
}

// document wraps dispatches. Agents 1 and 2 count TCC_HIT as counter 1, and agent 1 SQ_WAVES as 2.
func document(dispatches ...string) string {
	return `{"rocprofiler-sdk-tool": [{"agents": [{"id": 1, "name": "gfx942"}, {"id": {"handle": 2}, "name": "gfx950"}],
"counters": [{"agent_id": 1, "id": 1, "name": "TCC_HIT"}, {"agent_id": {"handle": 1}, "id": 2, "name": "SQ_WAVES"},
{"agent_id": {"handle": 2}, "id": {"handle": 1}, "name": "TCC_HIT", ` +
		`"instances": [{"instance_id": 0, "dimensions": [{"index": 5, "dimension_name": "DIMENSION_XCC"}]}]}],
"callback_records": {"spm_counter_collection": [` + strings.Join(dispatches, ",") + `]}}]}`
}

// dispatch takes records as "counter instance timestamp value". The first is on line 5 of a document.
func dispatch(agent, id int, records ...string) string {
	for i, record := range records {
		f := strings.Fields(record)
		records[i] = fmt.Sprintf("\n"+`{"counter_id": {"handle": %s}, "instance_id": %s, "timestamp": %s, "value": %s}`,
			f[0], f[1], f[2], f[3])
	}
	return fmt.Sprintf(`{"dispatch_data": {"dispatch_info": {"agent_id": {"handle": %d}, "dispatch_id": %d}}, `+
		`"records": [%s]}`, agent, id, strings.Join(records, ","))
}

func TestLossWithinADispatchAndPausesBetween(t *testing.T) {
	r := mustRead(t, document(
		dispatch(1, 2, "1 0 9000 5"),
		dispatch(2, 3, "1 0 150 7", "1 0 100 6"),
		dispatch(1, 1, "1 0 100 1", "1 0 200 2", "1 0 300 3", "1 0 600 4", "1 0 600 4"),
	))
	r.want(t, 2, "0/0 0..1000 0 [1]", "0/0 1000..2000 0 [2]", "0/0 2000..3000 0 [3]",
		"0/0 5000..6000 1 [4]", "0/0 89000..90000 0 [5]",
		"1/5 1000..1500 0 [7]", "1/5 500..1000 0 [6]")
	if want := []int64{0, 6000, 89000, 90000, 500, 1500}; !slices.Equal(r.spans, want) {
		t.Errorf("spans %v, want %v", r.spans, want)
	}
}

func TestSaturatedRaggedAndDerivedValues(t *testing.T) {
	mustRead(t, document(dispatch(1, 1,
		"1 0 100 18446744073709551615", "2 0 100 70000", "1 0 200 1", "1 0 300 2", "2 0 300 1.8446744073709552e19",
	))).want(t, 1, "0/0 0..1000 4 [65535 70000]", "0/0 2000..3000 5 [2 4294967295]")

	r := mustRead(t, document(dispatch(1, 1, "1 0 100 70000", "2 0 100 0.5", "1 0 200 1", "2 0 200 1")))
	r.want(t, 0, "0/0 0..1000 0 [70000]", "0/0 1000..2000 0 [1]")
	if note := r.Notes[1]; !note.Warning || !strings.Contains(note.Text, "SQ_WAVES was left out") {
		t.Errorf("note %+v", note)
	}
}

func TestHugeTimestampsKeepTheirOrder(t *testing.T) {
	mustRead(t, document(dispatch(1, 1, "1 0 18446744073709551615 2", `1 0 "18446744073709551605" 1`))).
		want(t, 0, "0/0 0..100 0 [1]", "0/0 100..200 0 [2]")
}

func TestResultsHoweverSaved(t *testing.T) {
	json := document(dispatch(1, 1, "1 0 100 1", "1 0 200 2"))
	wide, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(json)
	for _, saved := range []string{
		wide, "\uFEFF" + strings.ReplaceAll(json, "\n", "\r\n"), strings.ReplaceAll(json, "\n", "\r"),
	} {
		mustRead(t, saved).want(t, 0, "0/0 0..1000 0 [1]", "0/0 1000..2000 0 [2]")
	}
}

func TestBadResults(t *testing.T) {
	good := document(dispatch(1, 1, "1 0 100 1", "1 0 200 2"))
	negative := document(dispatch(1, 1, "1 0 100 -1"))
	const firstValue = "/rocprofiler-sdk-tool/0/callback_records/spm_counter_collection/0/records/0/value"
	for want, json := range map[string]string{
		`no "rocprofiler-sdk-tool"`:                         `{"events": []}`,
		"such as PyTorch writes":                            `{"traceEvents": []}`,
		"no SPM samples":                                    document(),
		"x.json:6: the JSON is cut short":                   good[:len(good)-10],
		"x.json:6: bad JSON":                                strings.Replace(good, ": 200", " 200", 1),
		"more follows":                                      good + good,
		"x.json:1: the JSON is nested more than":            `{"a":` + strings.Repeat("[", 1e6),
		"longer than 16 MiB":                                `{"a":"` + strings.Repeat("x", 40<<20),
		`/counters" should be a list`:                       `{"rocprofiler-sdk-tool": [{"counters": 1}]}`,
		`x.json:5: "` + firstValue + `" should be a number`: negative,
		"rounded it to a float":                             document(dispatch(1, 1, "1 1.9703248369745921e16 100 1")),
		"two different values":                              document(dispatch(1, 1, "1 0 100 1", "1 0 100 2")),
		"counter 9, which":                                  document(dispatch(1, 1, "9 0 100 1")),
		"needs counter_id":                                  strings.Replace(good, `"timestamp"`, `"time"`, 1),
		"byte order mark":                                   strings.Join(strings.Split(good, ""), "\x00"),
		"no dispatch_data":                                  strings.Replace(good, "dispatch_data", "other", 1),

		"decades": document(dispatch(1, 1, "1 0 1 1", "1 0 18446744073709551615 1")),
	} {
		if _, err := read(strings.NewReader(json), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want one with %q", err, want)
		}
	}
	for n := range len(good) {
		if _, err := read(strings.NewReader(good[:n]), nil); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Fatalf("cut to %d bytes: %v", n, err)
		}
	}
}

func FuzzResults(f *testing.F) {
	f.Add(document(dispatch(1, 1, "1 0 100 1", "2 4097 100 1", "1 0 900 2"), dispatch(2, 2, "1 0 5 5")))
	f.Fuzz(func(t *testing.T, json string) {
		_, _ = read(strings.NewReader(json), func(b *capture.Batch, row int, _ []uint32) {
			if b.Time[row] < b.StartNs || b.StartNs < 0 {
				t.Errorf("a sample runs from %d to %d", b.StartNs, b.Time[row])
			}
		})
	})
}
