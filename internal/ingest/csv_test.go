package ingest

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest/trace"
	"github.com/rocspm/rocspm/internal/testenv"
)

const origin = 9_100_000_000_000_000

const kernelFile = `"Kind","Agent_Id","Queue_Id","Thread_Id","Kernel_Name",` +
	`"Correlation_Id","Start_Timestamp","End_Timestamp","Grid_Size_X"
"KERNEL_DISPATCH","Agent 2",3,4242,"f<a, b>(int; x)",2,9100000000030001,9100000000040003,65536
"KERNEL_DISPATCH","Agent 2",1,4242,"_Z1gv.kd",1,9100000000010001,9100000000020007,64
`

var fromKernelFile = []capture.Kernel{
	{
		Name: "_Z1gv", TID: 4242, Queue: 1, Grid: [3]uint32{64, 1, 1}, LaunchNs: origin + 10001, LaunchEstimated: true,
		BeginNs: origin + 10001, EndNs: origin + 20007,
	},
	{
		Name: "f<a, b>(int; x)", TID: 4242, Queue: 3, Grid: [3]uint32{65536, 1, 1}, LaunchEstimated: true,
		LaunchNs: origin + 30001, BeginNs: origin + 30001, EndNs: origin + 40003,
	},
}

func save(t testing.TB, contents ...string) (paths []string) {
	dir := t.TempDir()
	for i, content := range contents {
		paths = append(paths, filepath.Join(dir, fmt.Sprint(i, ".csv")))
		if err := os.WriteFile(paths[i], []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return paths
}

// read joins files to a capture of one second, whose GPUs 0, 1, ... are the given nodes.
func read(t testing.TB, f Traces, nodes ...int) (capture.Trace, string, error) {
	h := &capture.Header{WallOffsetNs: wallOffset}
	for i, node := range nodes {
		h.Devices = append(h.Devices, capture.Device{Index: i, Node: node})
	}
	whole := &capture.Summary{Counts: capture.Counts{Samples: 1}, FirstNs: origin, LastNs: origin + 1e9}
	return join(t, f, h, whole)
}

func join(t testing.TB, f Traces, h *capture.Header, whole *capture.Summary) (all capture.Trace, _ string, _ error) {
	list, err := f.Read(t.Context(), h, whole, func(t *capture.Trace) error {
		all.Kernels = append(all.Kernels, t.Kernels...)
		all.Markers = append(all.Markers, t.Markers...)
		all.Operators = append(all.Operators, t.Operators...)
		all.Copies = append(all.Copies, t.Copies...)
		all.Findings = append(all.Findings, t.Findings...)
		return nil
	})
	return all, strings.Join(list, "\n"), err
}

func wantError(t *testing.T, what string, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("%s: want %q in: %.300v", what, part, err)
		}
	}
}

func TestRocprofExamples(t *testing.T) {
	got, notes, err := read(t, Traces{
		Kernels: []string{testenv.Reference(t, "inputs", "kernel_trace.csv")},
		Markers: []string{testenv.Reference(t, "inputs", "marker_api_trace.csv")},
	}, 3, 2)
	if err != nil || notes != "" || len(got.Kernels) != 4 {
		t.Fatal(got, notes, err)
	}
	short := capture.Kernel{
		Name: "scale_rows(float*, int)", GPU: 1, PID: 5120, TID: 5120, Queue: 1,
		Grid: [3]uint32{4096, 1, 1}, Workgroup: [3]uint32{64, 1, 1},
		Resources: capture.Resources{VGPRs: 8, SGPRs: 16}, LaunchEstimated: true,
		LaunchNs: got.Kernels[2].LaunchNs, BeginNs: 9100000000260003, EndNs: 9100000000261503,
	}
	markers := []capture.Marker{
		{
			Name: "prefill", Kind: capture.ThreadRange, PID: 5120, TID: 5120,
			BeginNs: 9100000000000001, EndNs: 9100000000150001,
		},
		{
			Name: "first token", Kind: capture.Mark, PID: 5120, TID: 5120,
			BeginNs: 9100000000160001, EndNs: 9100000000160001,
		},
		{
			Name: "decode, step 1", Kind: capture.ThreadRange, PID: 5120,
			TID: 5120, BeginNs: 9100000000200001, EndNs: 9100000000300001,
		},
	}
	if got.Kernels[2] != short || !slices.Equal(got.Markers, markers) {
		t.Errorf("%+v", got)
	}
	for i, in := range []int{0, 2, 2, 2} {
		if k := got.Kernels[i]; k.LaunchNs < markers[in].BeginNs || k.LaunchNs >= markers[in].EndNs {
			t.Errorf("%s was not launched in %s", k.Name, markers[in].Name)
		}
	}
}

func numbers(change func(string) string) string {
	return regexp.MustCompile(`\b\d{4,}\b`).ReplaceAllStringFunc(kernelFile, change)
}

func group(separator string) func(string) string {
	return func(n string) string {
		for at := len(n) - 3; at > 0; at -= 3 {
			n = n[:at] + separator + n[at:]
		}
		return `"` + n + `"`
	}
}

func separated(by string) string {
	return regexp.MustCompile(`,(\S)`).ReplaceAllString(kernelFile, by+"$1")
}

func TestSavedAgainReadsTheSame(t *testing.T) {
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + separated("\t"))) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	lines := strings.SplitAfter(kernelFile, "\n")
	for name, content := range map[string]string{
		"as written":     kernelFile,
		"BOM and CRLF":   "\uFEFF" + strings.ReplaceAll(kernelFile, "\n", "\r\n"),
		"CR":             strings.ReplaceAll(kernelFile, "\n", "\r"),
		"UTF-16":         string(wide),
		"semicolons":     "sep=;\n" + separated(";"),
		"titles":         "Kernel trace, \"run 7\n,,,\n\n" + kernelFile + ",,,,,,,,\n",
		"joined by cat":  lines[0] + lines[1] + lines[0] + strings.TrimSpace(lines[2]),
		"other headings": strings.ToLower(strings.ReplaceAll(lines[0], "_", " ")) + lines[1] + lines[2],
		"rocpd":          `"Guid",` + lines[0] + `"00-aa",` + lines[1] + `"00-aa",` + lines[2],
		"commas":         numbers(group(",")),
		"points":         numbers(group(".")),
		"thin spaces":    numbers(group("\u202F")),
		"kept as text":   numbers(func(n string) string { return `="` + n + `"` }),
		"decimals":       numbers(func(n string) string { return n + ".00" }),
		"all digits":     numbers(func(n string) string { return fmt.Sprintf("%s.%sE+%02d", n[:1], n[1:], len(n)-1) }),
	} {
		got, notes, err := read(t, Traces{Kernels: save(t, content)}, 2)
		if err != nil || notes != "" || !slices.Equal(got.Kernels, fromKernelFile) {
			t.Errorf("%s: %+v %s %v", name, got.Kernels, notes, err)
		}
	}
}

func TestDamageIsNamed(t *testing.T) {
	change := func(old, to string) string { return strings.Replace(kernelFile, old, to, 1) }
	rounded := regexp.MustCompile(`(\d{15})\d`).ReplaceAllString(kernelFile, "${1}0")
	for content, parts := range map[string][]string{
		change("9100000000010001", "9.1E+15"):               {"line 3", "Start_Timestamp", "9.1E+15", "scientific"},
		change("9100000000010001", `"9,10000000001E+15"`):   {"scientific"},
		change("9100000000010001", "9100000000010000.0"):    {"floating-point"},
		change("9100000000010001", "9,100,000,000,010,001"): {"14 cells", "quotation marks"},
		change("9100000000010001", "####"):                  {"not a whole number"},
		change("9100000000010001", "99999999999999999999"):  {"not a whole number"},
		change("9100000000010001", ""):                      {"Start_Timestamp is empty"},
		change(`"Kind"`, "Kind,End_Timestamp"):              {"two columns"},
		change("End_Timestamp", "Finish"):                   {"no column End_Timestamp"},
		change("Kernel_Name", "Function"):                   {"give it to --marker-trace"},
		change("Agent 2", "CPU 0"):                          {"line 2", "not a GPU"},
		change("_Z1gv", strings.Repeat("x", trace.MaxName)): {"limit of 1 MiB"},
		change("_Z1gv", strings.Repeat("x\n", 2<<20)):       {"line 3", "limit of 2 MiB"},
		strings.Replace(rounded, `"Kind"`, "Kind", 1):       {"15th digit", "spreadsheet"},
		kernelFile[:len(kernelFile)-30]:                     {"line 3", "cut short"},
		strings.ReplaceAll(kernelFile, "9100000", "9100001"): {
			"another run", "after the capture",
			"9100001000010001 to 9100001000040003", "9100000000000000 to 9100001000000000 ns",
		},
		strings.ReplaceAll(kernelFile, "91000000000", "12345"): {"before the capture"},
		"":                    {"is empty"},
		"SQLite format 3\x00": {"damaged"},
		strings.Join(strings.Split(kernelFile, ""), "\x00"): {"UTF-16 without a byte order mark"},
		"PK\x03\x04": {"workbook"},
	} {
		_, _, err := read(t, Traces{Kernels: save(t, content)}, 2)
		wantError(t, parts[0], err, parts...)
	}
	_, notes, err := read(t, Traces{Kernels: save(t, rounded)}, 2)
	if err != nil || !strings.Contains(notes, "15th digit") {
		t.Errorf("round times under rocprofv3's own header: %q, %v", notes, err)
	}
	paths := save(t, kernelFile)
	_, _, err = read(t, Traces{Kernels: append(paths, paths...)}, 2)
	wantError(t, "a repeated file", err, "given twice")
}

func TestAgents(t *testing.T) {
	type placed = map[trace.Agent]int
	for _, c := range []struct {
		agents [2]string
		nodes  []int
		given  placed
		want   any // the GPUs, or part of the error
	}{
		{[2]string{"Agent 3", "Agent 2"}, []int{2, 3}, nil, []int{1, 0}},
		{[2]string{"3", "3"}, []int{2, 3}, nil, []int{1, 1}},
		{[2]string{"GPU 1", "GPU 0"}, []int{0, 1, 2}, nil, []int{1, 0}},
		{[2]string{"Agent 2", "Agent 5"}, []int{5}, nil, []int{-1, 0}},
		{[2]string{"Agent 2", "Agent 2"}, []int{9}, nil, []int{0, 0}},
		{[2]string{"Agent 2", "Agent 3"}, []int{3, 4}, nil, "--agent 'Agent 2=1'"},
		{[2]string{"Agent 2", "Agent 3"}, []int{9}, nil, "GPU 0 (node 9)"},
		{[2]string{"Agent 2", "Agent 3"}, []int{3, 4}, placed{{Number: 2}: 0}, "means by Agent 3"},
		{[2]string{"Agent 2", "Agent 3"}, []int{3, 4}, placed{{Number: 2}: 0, {Number: 3}: 1}, []int{0, 1}},
		{[2]string{"Agent 2", "Agent 3"}, []int{2, 4}, placed{{Number: 3}: -1}, []int{0, -1}},
		{[2]string{"Agent 2", "Agent 2"}, []int{2}, placed{{Number: 2}: 7}, "names GPU 7"},
		{[2]string{"Agent 2", "Agent 2"}, []int{2}, placed{{Number: 4}: 0}, "names Agent 4"},
	} {
		content := fmt.Sprintf("Agent_Id,Kernel_Name,Start_Timestamp,End_Timestamp\n%s,a,%d,%[2]d\n%s,b,%d,%[4]d\n",
			c.agents[0], origin+1, c.agents[1], origin+2)
		got, _, err := read(t, Traces{Kernels: save(t, content), Agents: c.given}, c.nodes...)
		if part, fails := c.want.(string); fails {
			wantError(t, fmt.Sprint(c), err, part)
		} else if err != nil || !reflect.DeepEqual([]int{got.Kernels[0].GPU, got.Kernels[1].GPU}, c.want) {
			t.Errorf("%v: %+v, %v", c, got.Kernels, err)
		}
	}
}

func TestLaunchesAreDatedByCorrelationIDs(t *testing.T) {
	at := func(us int64) int64 { return origin + 1 + 1000*us }
	markers := "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n"
	marker := func(domain string, pid, correlation int, begin, end int64) {
		markers += fmt.Sprintf("%s,m,%d,%[2]d,%d,%d,%d\n", domain, pid, correlation, at(begin), at(end))
	}
	marker("MARKER_CORE_RANGE_API", 10, 2, 100, 200)
	marker("MARKER_CORE_RANGE_API", 10, 6, 2000, 2010)
	marker("HIP_RUNTIME_API", 10, 8, 2020, 2025)
	marker("MARKER_CORE_RANGE_API", 20, 3, 500, 600)
	cases := []struct {
		name             string
		tid, correlation int
		begin, end       int64
		earliest, latest int64
	}{
		{"launched before the range and run during it", 10, 1, 110, 150, 0, 99},
		{"queued", 10, 3, 152, 400, 100, 199},
		{"queued and run after the range", 10, 4, 402, 500, 100, 199},
		{"launched on an idle GPU after the range", 10, 5, 1000, 1100, 201, 1000},
		{"with the id of its range", 10, 6, 5000, 5100, 2000, 2009},
		{"with the id of its HIP call", 10, 8, 5101, 5200, 2020, 2020},
		{"in another process", 20, 3, 7000, 7100, 500, 599},
	}
	files := map[int]string{}
	for _, c := range slices.Backward(cases) {
		files[c.tid] += fmt.Sprintf("%s,%d,%d,%d,%d\n", c.name, c.tid, c.correlation, at(c.begin), at(c.end))
	}
	const header = "Kernel_Name,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n"
	got, _, err := read(t, Traces{Kernels: save(t, header+files[20], header+files[10]), Markers: save(t, markers)}, 2)
	if err != nil || len(got.Kernels) != len(cases) || len(got.Markers) != 3 {
		t.Fatal(got, err)
	}
	for i, c := range cases {
		k := got.Kernels[i]
		if k.Name != c.name || k.PID != c.tid || k.LaunchNs < at(c.earliest) || k.LaunchNs >= at(c.latest+1) {
			t.Errorf("%s: pid %d, launched at %d us", k.Name, k.PID, (k.LaunchNs-origin)/1000)
		}
	}
}

func TestRangesWithoutTheirTextAreNoted(t *testing.T) {
	_, notes, err := read(t, Traces{Markers: save(t, fmt.Sprintf("Function,Thread_Id,Start_Timestamp,End_Timestamp\n"+
		"roctxThreadRangeA,1,%d,%d\nroctxProcessRangeA,1,%[1]d,%[2]d\n", origin+1, origin+2))}, 2)
	if err != nil || !strings.Contains(notes, "2 ranges only by the ROCTx call") {
		t.Errorf("%q, %v", notes, err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(kernelFile, "Function;Thread_Id;Process_Id;Correlation_Id;Start_Timestamp;End_Timestamp\n"+
		"r;4242;1;1;9100000000000001;9100000000000009\n")
	f.Add(numbers(group(".")), "\xff\xfeF\x00")
	f.Fuzz(func(t *testing.T, kernels, markers string) {
		paths := save(t, kernels, markers)
		got, _, _ := read(t, Traces{Kernels: paths[:1], Markers: paths[1:]}, 2)
		for _, k := range got.Kernels {
			if k.EndNs < k.BeginNs || k.LaunchEstimated && k.LaunchNs > k.BeginNs || k.GPU < -1 || k.GPU > 0 {
				t.Errorf("%+v", k)
			}
		}
	})
}
