package perfetto

import (
	"bytes"
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/analysis"
	made "github.com/rocspm/rocspm/internal/reduce/analysis/analysistest"
	"github.com/rocspm/rocspm/internal/write/report"
)

type parsed struct {
	Name, Ph, Cat string
	Ts, Dur       json.Number
	Pid, Tid      int
	Args          map[string]any
}

func nanoseconds(t *testing.T, n json.Number) int64 {
	ns, err := json.Number(strings.Replace(string(n), ".", "", 1)).Int64()
	if err != nil {
		t.Fatal(err)
	}
	return ns
}

// read returns a report's events by name, and checks what an importer asks of them: named
// processes and threads, numeric counters in order, and slices of a thread that do not cross.
func read(t *testing.T, r *report.Report) (byName map[string][]parsed, count int) {
	var out bytes.Buffer
	var file struct{ TraceEvents []parsed }
	if err := WriteJSON(&out, r, 0); err != nil {
		t.Fatal(err)
	} else if err := json.Unmarshal(out.Bytes(), &file); err != nil {
		t.Fatal(err)
	}
	type track struct {
		pid, tid int
		name     string
	}
	byName = map[string][]parsed{}
	named := map[int]bool{0: true}
	reached := map[track]int64{}
	for _, e := range file.TraceEvents {
		byName[e.Name] = append(byName[e.Name], e)
		key, begin, length := track{e.Pid, e.Tid, ""}, nanoseconds(t, e.Ts), int64(0)
		switch e.Ph {
		case "M":
			named[e.Pid], named[e.Tid] = true, true
			continue
		case "C":
			key.name = e.Name
			for _, v := range e.Args {
				if _, ok := v.(float64); !ok {
					t.Fatalf("%+v is no number", e)
				}
			}
		case "X":
			length = nanoseconds(t, e.Dur)
		}
		if !named[e.Pid] || !named[e.Tid] || begin < reached[key] || length < 0 {
			t.Fatalf("%+v is on an unnamed track, or comes before %d", e, reached[key])
		}
		reached[key] = begin + length
	}
	return byName, len(file.TraceEvents)
}

func TestTrace(t *testing.T) {
	const start = made.StartNs
	h, records := made.Recording{XCCs: 1, Length: 60 * ms, Trace: capture.Trace{
		Kernels: []capture.Kernel{
			{Name: "_Z4copyPf", BeginNs: start + 2, EndNs: start + 5001},
			{Name: "a\"\x1b", BeginNs: start + 900, EndNs: start + 9000},
		},
		Markers: []capture.Marker{
			{Name: "step", Kind: capture.ThreadRange, BeginNs: start, EndNs: start + 1e6},
			{Name: "here", BeginNs: start, EndNs: start},
		},
	}, Load: func(p made.Place) made.Load {
		if p.At == 20*ms {
			return made.Load{MFMA: 0.95}
		}
		return made.Load{MFMA: 0.7}
	}}.Make()
	events, _ := read(t, report.New(made.Analyse(t, h, made.Lose(records, 0, 40*ms, 50*ms), analysis.Options{})))

	if k := events["copy(float*)"]; len(k) != 1 || k[0].Ts != "9007199254740.995" || k[0].Dur != "4.999" {
		t.Errorf("the kernel is %+v", k)
	}
	for _, name := range []string{`a"\x1b`, "step", "here", "compute-bound", "not sampled", "sampled", "mfma_util"} {
		if len(events[name]) == 0 {
			t.Errorf("no event is called %q", name)
		}
	}
	if name := events["process_name"][0].Args["name"].(string); !strings.HasPrefix(name, "SIMULATED") {
		t.Errorf("the process is %q", name)
	}
	least, most := math.Inf(1), 0.0
	for _, e := range events["mfma_util peak"] {
		at, v := time.Duration(nanoseconds(t, e.Ts)-start), e.Args["(%)"].(float64)
		if unsampled := at >= 40*ms && at < 49*ms || at >= 60*ms; !unsampled {
			least, most = min(least, v), max(most, v)
		} else if v != 0 {
			t.Errorf("a peak of %v is drawn at %v, where nothing was sampled", v, at)
		}
	}
	if least != 70 || most != 95 {
		t.Errorf("the peaks of the sampled time run from %v to %v, want 70 to 95", least, most)
	}
}

func TestPointsAreBounded(t *testing.T) {
	r := made.Recording{GPUs: 4, XCCs: 1, Length: 40 * time.Millisecond, Load: func(p made.Place) made.Load {
		v := 0.5 + 0.4*math.Sin(float64(p.At))
		return made.Load{Read: v, Write: v / 3, MFMA: 1 - v, VALU: v * v}
	}}.Report(t)
	if _, count := read(t, r); count > 200_000 || count < 20_000 {
		t.Errorf("40,000 samples of 12 metrics make %d events", count)
	}
}

func TestJSONShrinksToALimit(t *testing.T) {
	recording := made.Recording{XCCs: 1, Length: 20 * time.Millisecond, Load: func(p made.Place) made.Load {
		return made.Load{Read: 0.5 + 0.4*math.Sin(float64(p.At))}
	}}
	for i := range int64(2000) {
		begin := made.StartNs + 10_000*i
		recording.Trace.Kernels = append(recording.Trace.Kernels,
			capture.Kernel{Name: "k", BeginNs: begin, EndNs: begin + 5000})
	}
	const limit = 50_000
	var out bytes.Buffer
	err := WriteJSON(&out, recording.Report(t), limit)
	if err != nil || out.Len() > limit || out.Len() < limit/4 || !json.Valid(out.Bytes()) {
		t.Errorf("%d bytes, %v", out.Len(), err)
	}
}
