package top

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/live"
)

// crowded is a frame of so many GPUs, with a warning, and with names that would clear a terminal.
func crowded(gpus int) *Frame {
	const name = "积\x1b[2J\nsum"
	s := &live.Snapshot{Findings: []live.Finding{{Code: "doubtful", Text: "Its figures are left out.", Fault: true}}}
	for i := range gpus {
		g := live.GPU{Index: i, Model: "mi300x-cpx", Health: live.OK, PeakBandwidth: 1e12, Now: live.NewNow()}
		g.State, g.Metrics = "compute-bound", map[string]float64{
			"gpu_busy": 1, "read_bandwidth": 2.38e12, "mfma_util": 1, "shader_clock": 2.1e9, "power": 1400,
			"temperature": 101, "power_throttled": 1, "memory_used": 5e10,
		}
		g.Kernels, g.KernelNs = []live.Kernel{{Name: name, Usage: live.Usage{Calls: 1, Ns: 5}}}, 5
		g.Users = []capture.Process{{PID: 7, Name: name, SlurmJob: "77"}}
		s.GPUs = append(s.GPUs, g)
	}
	f := NewFrame("a test")
	f.Add(s)
	return f
}

func TestEveryRowCanBeReachedAndTheWarningStays(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	gpuRow := regexp.MustCompile(`^ *(\d+)  compute`)
	for range 40 {
		gpus, width, height := 1+random.IntN(32), 20+random.IntN(120), 2+random.IntN(30)
		p := page{glyphs: []glyphs{unicodeGlyphs, asciiGlyphs}[random.IntN(2)]}
		p.add(crowded(gpus))
		undrawable := func(r rune) bool { return unicode.IsControl(r) || p.glyphs.ascii && r > unicode.MaxASCII }
		seen := map[string]bool{}
		for step := range gpus + 1 {
			lines := p.lines(width, height, slices.Repeat([]move{lineDown}, min(step, 1))...)
			screen := strings.Join(lines, "\n")
			if len(lines) > height || !strings.Contains(screen, "Warning") {
				t.Fatalf("at %dx%d:\n%s", width, height, screen)
			}
			for _, line := range lines {
				if term.Width(line) > width || strings.ContainsFunc(line, undrawable) {
					t.Fatalf("at %dx%d: %q", width, height, line)
				}
				if match := gpuRow.FindStringSubmatch(line); match != nil {
					seen[match[1]] = true
				}
			}
		}
		if len(seen) != gpus {
			t.Errorf("at %dx%d, only %d of %d GPUs can be reached", width, height, len(seen), gpus)
		}
	}
}

func TestTheWidestRowFitsEightyColumns(t *testing.T) {
	p := page{glyphs: unicodeGlyphs}
	p.add(crowded(8))
	screen := strings.Join(p.lines(79, 40), "\n")
	for _, want := range []string{
		"  7  compute-bound 100.0% R 2.38 TB/s 100.0% 2.10 GHz    0% 1400W 101C cap 100%\n",
		"Using GPU 0-7: 积", "(process 7, Slurm job 77)", "50.0 GB",
	} {
		if !strings.Contains(screen, want) {
			t.Errorf("missing %q in\n%s", want, screen)
		}
	}
	narrow := strings.Join(p.lines(30, 40, toRight, toRight, toRight, toRight), "\n")
	if !strings.Contains(narrow, "cap 100%") {
		t.Errorf("the last column cannot be reached:\n%s", narrow)
	}
}

func TestThrottlingNamesTheGreaterCause(t *testing.T) {
	for want, metrics := range map[string]map[string]float64{
		"-":       nil,
		"0%":      {"power_throttled": 0, "thermal_throttled": 0},
		"cap 40%": {"power_throttled": 0.4, "thermal_throttled": 0.1},
		"hot 30%": {"power_throttled": 0.1, "thermal_throttled": 0.3},
		"hot 20%": {"thermal_throttled": 0.2},
	} {
		if got := throttling(&live.GPU{Now: live.Now{Metrics: metrics}}); got != want {
			t.Errorf("%v gives %q, want %q", metrics, got, want)
		}
	}
}

func TestGlyphsFollowTheLocaleAndTheTerminal(t *testing.T) {
	for _, c := range []struct{ all, lang, term, want string }{
		{"", "en_US.UTF-8", "xterm", "█é"}, {"", "", "xterm", "█é"}, {"C", "en_US.UTF-8", "xterm", "#?"},
		{"", "de_DE.ISO-8859-1", "xterm", "#?"}, {"", "C.utf8", "vt100", "#?"}, {"", "ja_JP.UTF-8", "xterm", "#é"},
	} {
		for name, value := range map[string]string{"LC_ALL": c.all, "LC_CTYPE": "", "LANG": c.lang, "TERM": c.term} {
			t.Setenv(name, value)
		}
		p := page{glyphs: localGlyphs()}
		if got := p.glyphs.spell(p.bars([]float64{1}, 1) + "é"); got != c.want {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}

// Keys arrive in reads that may end anywhere.
func FuzzKeysDoNotDependOnReads(f *testing.F) {
	f.Add("j\x1b[B\x1bOA\x1b[6~\x1b[1;5Cq", 3)
	f.Fuzz(func(t *testing.T, typed string, cut int) {
		if len(typed) > 15 { // A longer sequence is given up.
			typed = typed[:15]
		}
		cut = int(uint(cut) % uint(len(typed)+1))
		want, _ := parseKeys(typed)
		got, rest := parseKeys(typed[:cut])
		more, _ := parseKeys(rest + typed[cut:])
		if got = append(got, more...); !slices.Equal(got, want) {
			t.Errorf("cut at %d, %q gives %v, and whole %v", cut, typed, got, want)
		}
	})
}

func TestKeys(t *testing.T) {
	got, rest := parseKeys("j\x1b[A\x1bOB\x1b[6~\x1b[15~xG\x1b[")
	if want := []move{lineDown, lineUp, lineDown, pageDown, toBottom}; !slices.Equal(got, want) || rest != "\x1b[" {
		t.Errorf("got %v, and the rest %q", got, rest)
	}
}
