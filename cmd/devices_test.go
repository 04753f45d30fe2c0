package cmd

import (
	"slices"
	"testing"

	"github.com/rocspm/rocspm/internal/driver/doctor"
	"github.com/rocspm/rocspm/internal/gpu/mockkfd"
)

func TestAVirtualGfx950IsWarnedOfAndNotRefused(t *testing.T) {
	const warning = "whether it works there is not known"
	t.Setenv("ROCSPM_SYSFS", mockkfd.Sysfs(t, mockkfd.Config{GPUs: []mockkfd.Model{mockkfd.MI355XVF}}))
	wantText(t, mustRun(t, "devices").stdout, "256  unknown", warning)
	wantText(t, mustRun(t, "devices", "--format", "json").stdout, `"spm": true`, `"warning"`)
	wantText(t, mustRun(t, "record", "--device", "0", "--dry-run").stdout, "mi355x")
	warned, details := checksWith(t, run("doctor", "--format", "json").stdout, doctor.Warn)
	if !slices.Contains(warned, "virtualization") {
		t.Errorf("doctor warns of %v", warned)
	}
	wantText(t, details, warning)
}
