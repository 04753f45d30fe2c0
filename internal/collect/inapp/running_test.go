package inapp

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
	"github.com/rocspm/rocspm/internal/reduce/live"
	"github.com/rocspm/rocspm/internal/testenv"
)

func TestTopShowsAKernelThatHangs(t *testing.T) {
	t.Parallel()
	m, cmd, _ := recordHIP(t, plain, mockkfd.Config{}, "stuck")
	resume := meet(t, cmd)
	var reading struct{ Running []live.Running }
	(&recording{t: t}).await(func() bool {
		time.Sleep(200 * time.Millisecond)
		out, err := m.Command(testenv.Binary(t), "top", "--format", "json").Output()
		must(t, err)
		must(t, json.Unmarshal(out, &reading))
		return len(reading.Running) > 0 && reading.Running[0].Ns > int64(time.Second)
	})
	if r := reading.Running; len(r) != 1 || r[0].Name != "heavy" || !r[0].On(0) {
		t.Errorf("running: %+v", r)
	}
	if status := ctl(t, m, "status"); !strings.Contains(status, "heavy, running for") {
		t.Errorf("ctl status says:\n%s", status)
	}
	resume()
	_ = cmd.Wait() // the application kills itself
}
