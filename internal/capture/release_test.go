package capture

import (
	"os/exec"
	"runtime/debug"
	"strings"
	"testing"
)

func TestEveryBuildHasAVersion(t *testing.T) {
	stamped := func(version string) *debug.BuildInfo { return &debug.BuildInfo{Main: debug.Module{Version: version}} }
	for _, c := range [][2]string{
		{version("1.2.3", stamped("v1.0.0")), "1.2.3"},
		{version("", stamped("v0.0.0-20260102030405-0123456789ab")), "v0.0.0-20260102030405-0123456789ab"},
		{version("", stamped("(devel)")), latestTag + "+source"},
		{version("", nil), latestTag + "+source"},
	} {
		if c[0] != c[1] {
			t.Errorf("the version is %q, want %q", c[0], c[1])
		}
	}
}

func TestTheSourceNamesTheLatestTag(t *testing.T) {
	git := exec.CommandContext(t.Context(), "git", "describe", "--tags", "--match", "v[0-9]*", "--abbrev=0")
	tag, err := git.Output()
	if err != nil {
		t.Skip("there is no version tag to compare with")
	}
	if want := strings.TrimSpace(string(tag)); latestTag != want {
		t.Errorf("latestTag is %s: set it to %s", latestTag, want)
	}
}
