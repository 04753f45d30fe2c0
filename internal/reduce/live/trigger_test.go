package live

import (
	"math"
	"slices"
	"strings"
	"testing"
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
		tests := slices.Repeat([]test{{Condition: Condition{Operator: "<", Threshold: 1}}}, len(lines))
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
		pooled := &test{total: total}
		first, second := pooled.pool(8, 0.125, 0.125), pooled.pool(4, 0.375, 0.375)
		if whole := pooled.pool(7, 1, 1); !math.IsNaN(first) || second != want || whole != 7 {
			t.Errorf("got %v, %v and %v, want NaN, %v and 7", first, second, whole, want)
		}
	}
}
