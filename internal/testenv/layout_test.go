package testenv

import (
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/rocspm/rocspm"

// anything lists every group that the drivers, and the packages above them, may import.
const anything = "base gpu capture collect ingest reduce write spm aqlprofile counters pm4 output"

// mayImport is the dependency rule: for each group, the groups or single packages that it may import.
// A group is a folder of internal, or a public package.
var mayImport = map[string]string{
	"base":    "base",
	"gpu":     "base gpu counters pm4",
	"capture": "base capture",
	"collect": "base gpu capture collect spm aqlprofile counters pm4",
	"ingest":  "base capture ingest counters aqlprofile",
	"reduce":  "base capture reduce",
	"write":   "base capture reduce write",
	"driver":  anything + " driver",
	"cmd":     anything + " driver",
	"main":    "cmd driver/app",

	"pm4":        "",
	"counters":   "base/text",
	"aqlprofile": "counters pm4",
	"spm":        "base/crash gpu counters aqlprofile pm4",
	"output":     anything,
}

// confined gives the one group or package that may import each of these libraries.
var confined = map[string]string{
	"github.com/spf13/cobra":            "cmd",
	"github.com/ebitengine/purego":      "gpu",
	"github.com/olekukonko/tablewriter": "base/term",
}

// fronts lists the packages that choose among the packages below them, which therefore may not import them.
var fronts = []string{"ingest", "write"}

// forTests may import anything, as tests may. The product may not import them.
var forTests = []string{
	"testenv", "bench", "capture/capturetest", "reduce/analysis/analysistest", "gpu/mockkfd", "driver/view/viewtest",
}

// nameOf returns a package's path without the module and "internal", and whether it is ours.
func nameOf(path string) (name string, ours bool) {
	if path == module {
		return "main", true
	}
	name, ours = strings.CutPrefix(path, module+"/")
	name = strings.TrimPrefix(name, "internal/")
	return name, ours
}

// within reports whether a package is one of the folders, or lies below one.
func within(name string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(name+"/", folder+"/") })
}

// breaches returns the ways in which a package and its imports break the rule.
func breaches(path string, imports []string) (found []string) {
	from, _ := nameOf(path)
	if within(from, forTests...) {
		return nil
	}
	group, _, _ := strings.Cut(from, "/")
	allowed, known := mayImport[group]
	if !known {
		return []string{from + " is in no group"}
	}
	for _, imported := range imports {
		to, ours := nameOf(imported)
		edge := from + " imports " + to
		switch {
		case !ours:
			for library, owner := range confined {
				if within(imported, library) && !within(from, owner) {
					found = append(found, edge+", which only "+owner+" may")
				}
			}
		case within(to, forTests...):
			found = append(found, edge+", which is for tests")
		case !within(to, strings.Fields(allowed)...):
			found = append(found, edge+", but "+group+" may import only: "+allowed)
		case to == group && slices.Contains(fronts, to):
			found = append(found, edge+", the root of its own group")
		}
	}
	return found
}

func TestDependencyRule(t *testing.T) {
	// go test caches a result until something changes that the test itself has read.
	if err := filepath.WalkDir(Root(), func(string, fs.DirEntry, error) error { return nil }); err != nil {
		t.Fatal(err)
	}
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	list.Dir = Root()
	list.Stderr = t.Output()
	out, err := list.Output()
	if err != nil || !strings.Contains(string(out), module+"/cmd ") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		for _, breach := range breaches(paths[0], paths[1:]) {
			t.Error(breach)
		}
	}
}

func TestBreachesAreFound(t *testing.T) {
	const in = module + "/internal/"
	for _, c := range []struct{ from, to, want string }{
		{in + "misc", "fmt", "in no group"},
		{in + "base/text", in + "capture", "may import only"},
		{module + "/counters", in + "base/term", "may import only"},
		{module + "/output", in + "driver/replay", "may import only"},
		{in + "write/html", in + "write", "the root of its own group"},
		{in + "write/report", "github.com/olekukonko/tablewriter/tw", "only base/term"},
		{in + "write", in + "capture/capturetest", "for tests"},
	} {
		if found := breaches(c.from, []string{c.to}); len(found) != 1 || !strings.Contains(found[0], c.want) {
			t.Errorf("%s importing %s: got %q, want %q", c.from, c.to, found, c.want)
		}
	}
}
