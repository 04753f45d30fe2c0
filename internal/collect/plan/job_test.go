package plan

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/rocspm/rocspm/internal/testenv"
)

// passes spells a job's counters, with " | " between passes.
func passes(job *Job) string {
	var all []string
	for _, pass := range job.Passes {
		var names []string
		for _, name := range pass {
			names = append(names, name.Text)
		}
		all = append(all, strings.Join(names, " "))
	}
	return strings.Join(all, " | ")
}

func TestExampleJobsHoweverSaved(t *testing.T) {
	for name, want := range map[string]string{
		"counters.txt": "SQ_CYCLES SQ_WAVE_CYCLES TCC_HIT TCC_MISS | " +
			"TCC_EA0_RDREQ_sum TCC_BUBBLE_sum GRBM_GUI_ACTIVE;;;;0 notes;line 2",
		"spm_job.json": "SQ_CYCLES TCC_EA0_RDREQ TCC_BUBBLE TCC_EA0_WRREQ TCC_EA0_WRREQ_64B;16384;;;2 notes;line 4",
		"spm_job.yaml": "SQ_CYCLES SQ_VALU_MFMA_BUSY_CYCLES " +
			"TCC_HIT TCC_MISS;5000;prof/%job%;%hostname%_%rank%_%pid%;2 notes;line 5",
	} {
		data, err := os.ReadFile(testenv.Reference(t, "inputs", name))
		if err != nil {
			t.Fatal(err)
		}
		windows := strings.ReplaceAll(string(data), "\n", "\r\n")
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		for _, saved := range []struct{ name, text string }{
			{name, string(data)}, {strings.ToUpper(name), "\uFEFF" + windows}, {name, utf16},
			{"no-extension", string(data)}, {name, strings.ReplaceAll(string(data), "\n", "\r")},
		} {
			path := filepath.Join(t.TempDir(), saved.name)
			if err := os.WriteFile(path, []byte(saved.text), 0o600); err != nil {
				t.Fatal(err)
			}
			job, err := ReadJob(path)
			if err != nil {
				t.Fatal(err)
			}
			got := fmt.Sprintf("%s;%s;%s;%s;%d notes;line %s", passes(job),
				job.Interval, job.OutputDirectory, job.OutputFile,
				len(job.Notes), strings.TrimPrefix(job.Passes[0][0].Where, path+":"))
			if got != want {
				t.Errorf("%s as %.20q:\n got %s\nwant %s", name, saved.text, got, want)
			}
		}
	}
}

func TestJobsAsPeopleWriteThem(t *testing.T) {
	for _, c := range []struct{ name, text, passes, note string }{
		{"a.txt", "PMC : a,b\u00a0c # caf\xe9\nrange: 0:1\n", "a b c", `a.txt:2: skipped "range: 0:1"`},
		{
			"a.yaml", "Jobs:\n- SPM: a, b:device=1\n  kernel-include-regex: x\n",
			"a b:device=1", "a.yaml:3: kernel_include_regex does not apply",
		},
		{"a.yml", "spm: a\nspm_sample_intervall: 64\n", "a", "is it spm_sample_interval?"},
		{
			"a.yaml", "jobs:\n- &j {pmc: [a], output_file: x}\n- {<<: *j, output_file: y, pmc: [b]}\n- *j\n",
			"a | b | a", `a.yaml:3: output_file stays "x"`,
		},
		{"a.yaml", "jobs:\n  pmc_groups: [[a, b], c d]\n---\nspm: e\n", "a b | c d | e", ""},
		{"a.json", "{'spm': [a]}", "a", ""},
		{"a.json", `{"spm": "a"} // no line end`, "a", ""},
		{"a.yaml", "x: &x {SPM: a, output-format: csv}\njobs: {<<: [*x], spm: b}", "b", "a.yaml:1: output_format does"},
		{
			"a.json", "{ // first\n\t\"jobs\":[{/* a\nb */\"spm\":\"a//b\",\n\t\"x\": null,},]}",
			"a//b", "a.json:4: x does not apply",
		},
	} {
		job, err := parseJob(c.name, []byte(c.text))
		if err != nil || passes(job) != c.passes || !strings.Contains(fmt.Sprint(job.Notes), c.note) {
			t.Errorf("%q: %+v, %v", c.text, job, err)
		}
	}
	job, err := parseJob("a.yaml", []byte("{spm: a, spm_gpu_index: 1, collection_period: "+
		"['1:2:3', 0:1:0], collection_period_unit: msec, spm_sample_interval: 4096.0}"))
	if err != nil || fmt.Sprint(job.GPUs, job.CollectionPeriods,
		job.CollectionPeriodUnit, job.Interval) != "[1] [1:2:3 0:1:0]msec4096" {
		t.Errorf("%+v, %v", job, err)
	}
}

func TestBadJobs(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := range 12 {
		laughs += fmt.Sprintf("a%d: &a%d [%s]\n", i+1, i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	for want, text := range map[string]string{
		"a.yaml: no counters":                "# nothing\n",
		"a.yaml:2: smp does not apply (is":   "jobs:\n- smp: [a]\n",
		"a.yaml:3: bad syntax":               "jobs:\n- spm: a\n  b: c: d\n",
		"a.yaml:2: spm_sample_interval: an ": "spm: a\nspm_sample_interval: 70000\n",
		"sclk_cycles only":                   "spm: a\nspm_sample_interval_unit: refclk_cycles\n",
		"a.yaml:2: spm was already given":    "spm: a\nSPM: b\n",
		"space after a colon":                "spm:\n- a: device=0\n",
		"spaces, not tabs":                   "jobs:\n\t- spm: a\n",
		"takes one value":                    "output_file: [a, b]\n",
		"expected a job":                     "hello\n",
		"nested more than 16":                "spm: &a [*a]\n",
		"max depth":                          strings.Repeat("[", 500_000),
		"more than 20000":                    laughs + "spm: *a12\n",
		"limit of 1 MiB":                     strings.Repeat("#", maxJobSize+1),
		"without a byte order mark":          "s\x00p\x00m\x00",
		"contains itself":                    "jobs: &a {<<: *a}",
		"not text":                           "\x7fELF\x00",
	} {
		if _, err := parseJob("a.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want one with %q", err, want)
		}
	}
}

func TestBadJSONWithComments(t *testing.T) {
	for want, text := range map[string]string{
		"a.json:3: bad syntax": "// first\n{\"spm\": \"a\"\n\"x\": 1}",
		"more than 20000":      "//\n" + strings.Repeat("[", 1_000_000),
	} {
		if _, err := parseJob("a.json", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want one with %q", err, want)
		}
	}
}

func FuzzJob(f *testing.F) {
	f.Add("pmc: a b # c\n")
	f.Add("jobs:\n- &j {spm: [a], spm_sample_interval: 64}\n- {<<: *j}\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"a.txt", "a.yaml", "a.json"} {
			job, err := parseJob(name, []byte(text))
			if err != nil && !strings.HasPrefix(err.Error(), name) || err == nil && passes(job) == "" {
				t.Errorf("%+v, %v", job, err)
			}
		}
	})
}
