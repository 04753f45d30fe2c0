package cmd

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/rocspm/rocspm/internal/capture"
	made "github.com/rocspm/rocspm/internal/reduce/analysis/analysistest"
)

// snapshots returns those of a flight recording from 0 to 6 ms, 4 to 10 ms and 14 to 16 ms. In every
// 2 ms it has 500 samples and a kernel.
func snapshots(t *testing.T) (paths []string) {
	load := made.Steady(made.Load{Read: 0.7, VALU: 0.1})
	h, records := made.Recording{XCCs: 1, Length: 16 * time.Millisecond, Load: load}.Make()
	h.CommandLine = []string{"rocspm", "record", "--ring", "6ms"}
	for _, steps := range [][2]int64{{0, 3}, {2, 5}, {7, 8}} {
		h.StartNs = made.StartNs + steps[0]*2e6
		held := []capture.Record{&capture.Span{Begin: true, Ns: h.StartNs}}
		for step := steps[0]; step < steps[1]; step++ {
			k := capture.Kernel{Name: "k", BeginNs: made.StartNs + step*2e6, EndNs: made.StartNs + (step+1)*2e6 - 1}
			held = append(held, records[step], &capture.Trace{Kernels: []capture.Kernel{k}})
		}
		end := made.StartNs + steps[1]*2e6
		open := capture.Marker{Name: "serve", Kind: capture.ProcessRange, BeginNs: made.StartNs, EndNs: end}
		held = append(held, &capture.Trace{Markers: []capture.Marker{open}},
			&capture.Span{Ns: end}, &capture.End{Ns: end, Complete: true})
		paths = append(paths, made.Save(t, "snapshot.spm", h, held))
	}
	return paths
}

// datasetRows counts the rows of the files that a pattern matches.
func datasetRows(t *testing.T, pattern string) (all int64) {
	for _, path := range sure(filepath.Glob(pattern)) {
		rows, _ := parquetRows(t, path)
		all += rows
	}
	return all
}

func TestOverlappingSnapshotsCountOnce(t *testing.T) {
	t.Parallel()
	paths := snapshots(t)
	cut := filepath.Join(t.TempDir(), "cut.spm")
	whole := sure(os.ReadFile(paths[1]))
	putFile(t, cut, whole[:len(whole)-200])
	inputs := []string{paths[2], cut, paths[0], paths[1], filepath.Dir(paths[0]) + "/./snapshot.spm"}

	r := reportAsJSON(t, inputs...)
	if r.Samples != 3000 || len(r.GPUs) != 1 || !r.Complete || len(r.Quality) > 0 || r.Kernels[0].Calls != 6 ||
		r.Ranges[0].Calls != 1 || r.Ranges[0].Duration != 16e6 {
		t.Errorf("the report is %+v", r)
	}
	dir := filepath.Join(t.TempDir(), "job")
	wantText(t, mustRun(t, slices.Concat([]string{"convert", "-o", dir}, inputs)...).stderr, "counts once")
	for pattern, want := range map[string]int64{"/*/*/*": 3000, ".kernels/*/*": 6, ".ranges/*/*": 1} {
		if rows := datasetRows(t, dir+pattern); rows != want {
			t.Errorf("%s has %d rows, want %d", pattern, rows, want)
		}
	}
}

func TestDatasetTakesNoSnapshotThatOverlapsItsOwn(t *testing.T) {
	t.Parallel()
	paths, dir := snapshots(t), t.TempDir()+"/job/"
	mustRun(t, "convert", paths[0], "-o", dir)
	wantFailure(t, "already holds samples of", paths[1], "-o", dir)
	mustRun(t, "convert", paths[2], "-o", dir)
	if rows := datasetRows(t, dir+"*/*/*"); rows != 2000 {
		t.Errorf("%d rows", rows)
	}
}

func TestFailedDatasetLeavesWhatItWouldReplace(t *testing.T) {
	t.Parallel()
	paths, dir := snapshots(t), t.TempDir()
	table := filepath.Join(dir, "job.parquet")
	mustRun(t, "convert", paths[0], "-o", table)
	// The ranges, which follow the samples and the kernels, find a file where their host's folder should be.
	if err := os.Remove(filepath.Join(dir, "job.ranges.parquet")); err != nil {
		t.Fatal(err)
	}
	obstacle := filepath.Join(dir, "job.ranges.parquet", "host=node")
	if err := os.Mkdir(filepath.Dir(obstacle), 0o777); err != nil {
		t.Fatal(err)
	}
	putFile(t, obstacle, nil)
	wantFailure(t, "nothing was added", paths[1], paths[2], "-o", table, "--force")
	left := sure(os.ReadDir(dir))
	if datasetRows(t, table) != 1500 || datasetRows(t, dir+"/job.kernels.parquet") != 3 || len(left) != 4 {
		t.Errorf("the old tables have changed, or drafts are left: %v", left)
	}

	if err := os.Remove(obstacle); err != nil {
		t.Fatal(err)
	}
	mustRun(t, "convert", paths[1], paths[2], "-o", table, "--force")
	left = sure(os.ReadDir(dir))
	if datasetRows(t, table+"/*/*/*") != 2000 || datasetRows(t, dir+"/job.kernels.parquet/*/*") != 4 || len(left) != 4 {
		t.Errorf("the tables were not replaced, or drafts are left: %v", left)
	}
}
