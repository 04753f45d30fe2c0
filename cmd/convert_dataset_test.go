package cmd

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/testenv"
)

// onHost makes up a capture of one GPU.
func onHost(t *testing.T, host string) string {
	h := capturetest.Header(1, 2, 2, 1)
	h.Host = host
	return makeUp(t, h).path
}

// wantHosts fails unless the files below a folder are in these partitions, one for each.
func wantHosts(t *testing.T, dir string, want ...string) (files []string) {
	t.Helper()
	var got []string
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			first, _, _ := strings.Cut(path, "/")
			got, files = append(got, strings.TrimPrefix(first, "host=")), append(files, filepath.Join(dir, path))
		}
		return err
	})
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("the dataset holds %q, not %q (%v)", got, want, err)
	}
	return files
}

func putFile(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func wantFailure(t *testing.T, message string, args ...string) {
	t.Helper()
	r := run(append([]string{"convert"}, args...)...)
	wantText(t, r.stderr, message)
	if r.status == 0 {
		t.Errorf("%q succeeded", args)
	}
}

func TestDatasetIsQueriedByDaskAndDuckDB(t *testing.T) {
	t.Parallel()
	python, dir := testenv.Python(t, "dask", "distributed", "duckdb", "polars", "pandas", "pyarrow"), t.TempDir()
	narrow := capturetest.Header(1, 2, 5, 1) // has only 16 bits of SQ_WAVES
	narrow.Streams[0].Columns[5].Bits, narrow.Streams[0].Columns[5].Wraps = 16, true
	args, expected := []string{"convert"}, [][]any{}
	for rank, h := range []*capture.Header{narrow, unlikeGPUs(), capturetest.Header(1, 1, 1, 0)} {
		h.Host, h.Rank, h.WallOffsetNs = []string{"a", "n02.example", "../b c=%41/é'*"}[rank], rank, 17e17+int64(rank)
		m := makeUp(t, h)
		for gpu := range h.Devices {
			one := m
			one.records = slices.DeleteFunc(slices.Clone(m.records), func(r capture.Record) bool {
				s, ok := r.(*capture.Samples)
				return ok && s.Stream != gpu
			})
			expected = append(expected, []any{h.Host, gpu, rank, h.WallOffsetNs,
				int64(one.total("TCC_HIT_i0", 0, math.MaxInt64)), int64(one.total("SQ_WAVES_se0", 0, math.MaxInt64))})
		}
		args = append(args, m.path)
	}
	lossless, binned := filepath.Join(dir, "job.parquet"), filepath.Join(dir, "more", "binned")
	mustRun(t, append(args, "-o", lossless)...)
	mustRun(t, append(args, "-o", binned, "--every", "100us")...)
	encoded, err := json.Marshal(expected)
	if err != nil {
		t.Fatal(err)
	}
	putFile(t, filepath.Join(dir, "expected.json"), encoded)
	runScript(t, python, "check_dataset.py", filepath.Join(dir, "expected.json"), lossless, binned)
}

func TestDatasetGrowsAndIsReplaced(t *testing.T) {
	t.Parallel()
	a, b, c, dir := onHost(t, "a"), onHost(t, "b"), onHost(t, "c"), filepath.Join(t.TempDir(), "job.parquet")
	mustRun(t, "convert", a, "-o", dir)
	wantFailure(t, "--force", a, b, "-o", dir)
	wantText(t, mustRun(t, "convert", a, b, a, "-o", dir, "--force").stderr, "the same recording",
		"4,000 simulated samples of 2 captures")
	wantText(t, mustRun(t, "convert", c, "-o", dir).stderr, "also holds 2 files")
	wantFailure(t, "already exists", onHost(t, "d"), onHost(t, "c"), "-o", dir)
	parts := wantHosts(t, dir, "a", "b", "c")

	// The user's own files stay, even one that is named like a part, and a part that was renamed.
	putFile(t, filepath.Join(dir, "notes"), []byte("mine"))
	putFile(t, parts[0], []byte("PAR1 mine \x04\x00\x00\x00PAR1"))
	if err := os.Rename(parts[1], filepath.Join(filepath.Dir(parts[1]), "mine.parquet")); err != nil {
		t.Fatal(err)
	}
	wantFailure(t, "in the way", a, "-o", dir, "--force")
	wantText(t, mustRun(t, "convert", onHost(t, "d"), "-o", dir+"/", "--force", "--detail", "gpu").stderr,
		"Removed 1 file")
	wantHosts(t, dir, "a", "b", "d", "notes")
	wantFailure(t, "neither a folder nor", a, b, "-o", filepath.Join(dir, "notes"), "--force")
	wantFailure(t, "neither a folder nor", a, b, "-o", filepath.Join(dir, "notes")+"/", "--force")
}

func TestDatasetRefusesWhatDoesNotFit(t *testing.T) {
	t.Parallel()
	a, b, dir := onHost(t, "a"), onHost(t, "b"), filepath.Join(t.TempDir(), "job")+"/"
	h := capturetest.Header(1, 2, 2, 1)
	h.Simulated = false
	measured := makeUp(t, h).path
	wantFailure(t, "cannot hold both", a, measured, "-o", dir)
	wantFailure(t, "no such file", a, b+".gone", "-o", dir)
	wantFailure(t, "did you mean", a, b, "-o", dir, "--columns", "TCC_HTI")
	wantFailure(t, "Parquet dataset", a, b, "-o", filepath.Clean(dir)+".csv")
	wantFailure(t, "Parquet dataset", a, b, "-o", "-")
	wantFailure(t, "the only output", a, b, "-o", dir, "-o", dir+"2")
	if left, _ := os.ReadDir(filepath.Dir(filepath.Clean(dir))); len(left) > 0 {
		t.Errorf("%v is left behind", left)
	}
	mustRun(t, "convert", a, "-o", dir, "--detail", "gpu")
	wantFailure(t, "holds simulated data, and this is measured", measured, "-o", dir, "--detail", "gpu")
	wantFailure(t, "was made with --detail gpu --every 100us", b, "-o", dir, "--detail", "gpu", "--every", "1ms")
	wantFailure(t, "other columns", b, "-o", dir, "--detail", "gpu", "--columns", "TCC_HIT")
	mustRun(t, "convert", b, "-o", dir+"../x/", "--detail", "gpu", "--metric", "m=TCC_HIT")
	wantFailure(t, "other columns", a, "-o", dir+"../x/", "--detail", "gpu", "--metric", "m=SQ_WAVES")
	wantHosts(t, dir, "a")
}

func TestDamagedCaptureDoesNotCostTheOthers(t *testing.T) {
	t.Parallel()
	a, dir := onHost(t, "a"), filepath.Join(t.TempDir(), "job")
	data, err := os.ReadFile(a)
	if err != nil {
		t.Fatal(err)
	}
	data[len(data)*2/3] ^= 0xFF
	putFile(t, a, data)
	wantFailure(t, "only a part of "+a, a, onHost(t, "b"), "-o", dir)
	wantHosts(t, dir, "a", "b")
}

func TestConcurrentConversionsShareADataset(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "deep", "job") + "/"
	var hosts []string
	var results [16]result
	var running sync.WaitGroup
	var inputs []string
	for i := range len(results) / 2 {
		hosts = append(hosts, fmt.Sprint("n", i))
		inputs = append(inputs, onHost(t, hosts[i]))
	}
	for i := range results { // every capture is converted twice
		running.Go(func() { results[i] = run("convert", inputs[i/2], "-o", dir, "--detail", "gpu") })
	}
	running.Wait()
	wantHosts(t, dir, hosts...)
	for i := 0; i < len(results); i += 2 {
		wantText(t, results[i].stderr+results[i+1].stderr, "Converted", "already exists")
		if results[i].status+results[i+1].status != 1 {
			t.Errorf("%+v", results[i:i+2])
		}
	}
}
