package perfetto

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	made "github.com/rocspm/rocspm/internal/reduce/analysis/analysistest"
	"github.com/rocspm/rocspm/internal/reduce/credit"
	"github.com/rocspm/rocspm/internal/testenv"
	"github.com/rocspm/rocspm/internal/write/report"
)

const ms = time.Millisecond

// bothTraces reports on a recording, and returns the report and the paths of its traces in both formats.
func bothTraces(t *testing.T, h *capture.Header, records []capture.Record) (*report.Report, []string) {
	t.Helper()
	r := report.New(made.Analyse(t, h, records, analysis.Options{Events: credit.Request{List: true}}))
	defer r.Captures[0].Listing.Close()
	saved := made.Save(t, "run.spm", h, records)
	reopen := func() (capture.Source, error) { return ingest.Open(saved) }
	var stream, whole bytes.Buffer
	o := Options{Events: credit.Request{Reopen: reopen}, Report: r, Capture: r.Captures[0]}
	paths := []string{saved + ".pftrace", saved + ".json"}
	for _, err := range []error{
		NewStream(&stream).Add(t.Context(), o), WriteJSON(&whole, r, 0),
		os.WriteFile(paths[0], stream.Bytes(), 0o600), os.WriteFile(paths[1], whole.Bytes(), 0o600),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return r, paths
}

// without removes the samples of a stream between two multiples of 2 ms.
func without(records []capture.Record, stream int, from, to time.Duration) []capture.Record {
	return slices.DeleteFunc(records, func(record capture.Record) bool {
		s, ok := record.(*capture.Samples)
		return ok && s.Stream == stream && s.StartTicks >= made.Ticks(from) && s.StartTicks < made.Ticks(to)
	})
}

// drawn is a query for whether Perfetto draws anything at some time on each of a GPU's tracks that match a
// pattern. Its answer is "1" if it does on all, and "0" if on none.
func drawn(gpu int, tracks string, at time.Duration) string {
	return fmt.Sprintf(`SELECT DISTINCT value > 0 AS answer FROM (SELECT value, max(ts) FROM counter
		JOIN process_counter_track t ON t.id = track_id JOIN process p USING (upid)
		WHERE p.name GLOB '*GPU %d*' AND t.name GLOB '%s*' AND ts <= %d GROUP BY track_id)`,
		gpu, tracks, made.StartNs+int64(at))
}

func TestNothingIsDrawnWhereNothingWasSampled(t *testing.T) {
	load := made.Steady(made.Load{Read: 0.5, VALU: 0.2, L2Hit: 0.5})
	h, records := made.Recording{GPUs: 2, XCCs: 1, Length: 40 * ms, Load: load}.Make()
	records = without(records, 0, 4*ms, 12*ms)    // a pause
	records = made.Lose(records, 0, 16*ms, 20*ms) // lost samples
	records = without(records, 0, 24*ms, 28*ms)   // the turn of other counters
	records = without(records, 1, 10*ms, 40*ms)   // a GPU that failed
	other, turn := made.Recording{XCCs: 1, Counters: []string{"TCC_HIT", "TCC_MISS"}, Length: 28 * ms,
		Load: load}.Make()
	h.Streams = append(h.Streams, other.Streams[0])
	for i := range 2 {
		turn[12+i].(*capture.Samples).Stream = 2
	}
	at := slices.IndexFunc(records, func(record capture.Record) bool {
		return record.(*capture.Samples).StartTicks == made.Ticks(28*ms)
	})
	_, paths := bothTraces(t, h, slices.Insert(records, at, turn[12:14]...))

	const bandwidth = "read_bandwidth"
	checks := [][2]string{
		{drawn(0, bandwidth, 3*ms), "1"}, {drawn(0, "", 8*ms), "0"},
		{drawn(0, bandwidth, 14*ms), "1"}, {drawn(0, "", 18*ms), "0"},
		{drawn(0, "turn 1: SQ_CYCLES", 22*ms), "1"}, {drawn(0, "turn 1: SQ_CYCLES", 26*ms), "0"},
		{drawn(0, bandwidth, 26*ms), "0"}, {drawn(0, "l2_hit_rate", 26*ms), "1"},
		{drawn(0, "turn 2: TCC_HIT", 26*ms), "1"}, {drawn(0, "l2_hit_rate", 30*ms), "0"},
		{drawn(0, bandwidth, 39*ms), "1"}, {drawn(0, "", 41*ms), "0"},
		{drawn(1, bandwidth, 9*ms), "1"}, {drawn(1, "", 11*ms), "0"},
	}
	var queries []string
	for _, c := range checks {
		queries = append(queries, c[0])
	}
	for _, path := range paths {
		for i, got := range testenv.Perfetto(t, path, queries...) {
			if got != checks[i][1] {
				t.Errorf("%s: %s: %q, want %q", filepath.Ext(path), checks[i][0], got, checks[i][1])
			}
		}
	}
}

func TestBothTracesCarryTheVerdictsAndCaveatsOfTheReport(t *testing.T) {
	kernel := func(name string, queue uint64, from, to time.Duration) capture.Kernel {
		return capture.Kernel{Name: name, Queue: queue, BeginNs: made.StartNs + int64(from),
			EndNs: made.StartNs + int64(to)}
	}
	h, records := made.Recording{
		XCCs: 1, Length: 12 * ms, Load: made.Steady(made.Load{Read: 0.8, VALU: 0.1}),
		Trace: capture.Trace{Kernels: []capture.Kernel{
			kernel("copy", 1, 0, 8*ms), kernel("left", 1, 9*ms, 11*ms), kernel("right", 2, 10*ms, 12*ms),
		}},
	}.Make()
	r, paths := bothTraces(t, h, made.Lose(records, 0, 2*ms, 6*ms))
	want := []string{"loss", "overlapped", "overlapped", "partly_sampled"}
	var texts []string
	for _, c := range r.Caveats {
		if texts = append(texts, c.Text); c.Code != "loss" {
			want = append(want, c.Code)
		}
	}
	slices.Sort(want)
	argument := func(name string) string {
		return fmt.Sprintf("coalesce(extract_arg(arg_set_id, 'debug.%s'), extract_arg(arg_set_id, 'args.%[1]s'))", name)
	}
	for _, path := range paths {
		got := testenv.Perfetto(t, path,
			"SELECT "+argument("code")+" AS answer FROM slice WHERE answer NOT NULL ORDER BY answer",
			"SELECT "+argument("text")+" AS answer FROM slice WHERE answer NOT NULL ORDER BY ts",
			"SELECT name || ':' || coalesce("+argument("verdict")+", '') || ':' || "+argument("caveats")+
				" AS answer FROM slice WHERE category = 'kernel' ORDER BY name")
		if !slices.Equal(strings.Fields(got[0]), want) || !strings.HasPrefix(got[1], strings.Join(texts, " ")) {
			t.Errorf("%s has the caveats %s, want %s:\n%s", filepath.Ext(path), got[0], want, got[1])
		}
		if want := "copy:bandwidth:partly sampled left::overlapped right::overlapped"; got[2] != want {
			t.Errorf("%s has the kernels %q, want %q", filepath.Ext(path), got[2], want)
		}
	}
}

func TestAGPUThatNeverCountedHasNoFigures(t *testing.T) {
	ran := capture.Trace{Kernels: []capture.Kernel{{Name: "k", BeginNs: made.StartNs + 1e6, EndNs: made.StartNs + 3e6}}}
	h, records := made.Recording{XCCs: 1, Length: 4 * ms, Load: made.Steady(made.Load{}), Trace: ran}.Make()
	_, paths := bothTraces(t, h, records)
	for _, path := range paths {
		got := testenv.Perfetto(t, path, "SELECT count(*) AS answer FROM counter_track WHERE name GLOB '*bandwidth*'",
			"SELECT count(*) AS answer FROM args WHERE key GLOB '*bandwidth*'",
			"SELECT count(*) AS answer FROM slice WHERE name GLOB '*were not counting:*'")
		if !slices.Equal(got, []string{"0", "0", "1"}) {
			t.Errorf("%s has so many tracks, arguments and warnings: %v", filepath.Ext(path), got)
		}
	}
}
