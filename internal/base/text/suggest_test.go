package text

import "testing"

func TestNearest(t *testing.T) {
	names := []string{"TCC_HIT", "TCC_MISS", "SQ_WAVES", "l2_hit_rate", "SQ_VALU_MFMA_BUSY_CYCLES"}
	for word, want := range map[string]string{
		"tcc_hti": "TCC_HIT", "SQ_WAVE": "SQ_WAVES", "L2HitRate": "l2_hit_rate",
		"mfma_busy": "SQ_VALU_MFMA_BUSY_CYCLES", "banana": "", "": "", "x": "",
	} {
		if got := Nearest(word, names); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}
