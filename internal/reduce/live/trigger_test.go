package live

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	made "github.com/rocspm/rocspm/internal/reduce/analysis/analysistest"
)

// Each letter is a window: x where the condition holds, ? where nothing was sampled. Lines are GPUs.
// The rest lasts five windows.
func TestEveryStretchThatOutlastsARestFiresOnce(t *testing.T) {
	for gpus, want := range map[string][]int{
		"xxxxxxxxxxxx":              {0},
		"x.xxxxxxxxxxxxxx":          {0, 5}, // idle at the start, a little work, and a hang
		"x.x.......x.":              {0, 10},
		"xx????xxxxxx":              {0},
		"x.xx????xxxx":              {0, 8},
		".xxxxxxxxxxx .xxxxxxxxxxx": {1},
		"xxxxxxxxxxxx ..xxxxxxxxxx": {0, 5},
		"xxxxxxxxxxxxxxx ..xxxxxxxxxxxxx ...xxxxxxxxxxxx": {0, 5},
	} {
		trigger := &trigger{Triggers: Triggers{Rest: 50}}
		lines := strings.Fields(gpus)
		tests := slices.Repeat([]conditionState{{Condition: Condition{Operator: "<", Limit: 1}}}, len(lines))
		var got []int
		for at := range lines[0] {
			for gpu, line := range lines {
				v := map[byte]float64{'x': 0, '.': 2, '?': math.NaN()}[line[at]]
				if beginNs := int64(1000 + 10*at); trigger.fires(&tests[gpu], v, beginNs, beginNs+10) {
					got = append(got, at)
				}
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s fires at %v, want %v", gpus, got, want)
		}
	}
}

func TestSliversOfWindowsArePooled(t *testing.T) {
	for total, want := range map[bool]float64{false: (8*0.125 + 4*0.375) / 0.5, true: (8 + 4) / 0.5} {
		pooled := &conditionState{total: total}
		first, second := pooled.pool(8, 0.125, 0.125), pooled.pool(4, 0.375, 0.375)
		if whole := pooled.pool(7, 1, 1); !math.IsNaN(first) || second != want || whole != 7 {
			t.Errorf("got %v, %v and %v, want NaN, %v and 7", first, second, whole, want)
		}
	}
}

func TestATriggersLimitMustSuitItsMetric(t *testing.T) {
	h, records := made.Recording{XCCs: 1, Length: 4 * time.Millisecond, Load: made.Steady(made.Load{Read: 0.8})}.Make()
	h.Metrics = []string{"mine=SQ_CYCLES*1"}
	for text, want := range map[string]string{
		"gpu_busy<10": "write 10%", "GPU_busy<2": "write 2%", "gpu_busy>3GB/s": "is a percentage",
		"read_bandwidth>50%": "is in B/s", "read_bandwidth>2GHz": "is in B/s", "shader_clock<3ms": "is in Hz",
		"gpu_busy<10%": "quiet", "gpu_busy<0.1": "quiet", "valu_util>1.5": "quiet", "mine<5%": "quiet",
		"gpu_busy>90%": "the value was 100.0% at", "read_bandwidth>0.5TB/s": "the value was 530 GB/s at",
	} {
		c, err := ParseCondition(text)
		if err != nil {
			t.Fatal(err)
		}
		got := "quiet"
		m, err := New(h, Triggers{
			Conditions: []Condition{c}, Window: time.Millisecond, Fire: func(n capture.Note) { got = n.Text },
		})
		if err == nil {
			made.Feed(t, m, h, records...)
		}
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
