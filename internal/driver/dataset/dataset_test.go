package dataset

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/write"
)

func FuzzEscape(f *testing.F) {
	for _, host := range []string{
		"", "n01", "..", "a/b", "a=b%41", "NULL", "\xff\x00", strings.Repeat("é", 300), "n\n",
	} {
		f.Add(host)
	}
	f.Fuzz(func(t *testing.T, host string) {
		value := escape(host)
		decoded, err := url.PathUnescape(value)
		if err != nil || !utf8.ValidString(decoded) || value == "" || len("host="+value) > 255 ||
			strings.ContainsAny(value, "/=\x00*? ") {
			t.Fatalf("%q became %q", host, value)
		}
		plain := utf8.ValidString(host) && len(host) > 4 && len(host) < 26
		if plain && decoded != host || strings.EqualFold(decoded, "null") {
			t.Fatalf("%q reads back as %q", host, decoded)
		}
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newCapture(t *testing.T, host string) string {
	h, path := capturetest.Header(2, 2, 1, 0), filepath.Join(t.TempDir(), "in.spm")
	h.Host = host
	sink, err := write.Create(path, h, write.Options{})
	check(t, err)
	check(t, errors.Join(sink.Write(capturetest.Records(h, 3, 100)...), sink.Close()))
	return path
}

// writeDataset converts one capture.
func writeDataset(ctx context.Context, dir, input string, force bool, progress func(done, total int64)) error {
	open := func() (capture.Source, error) { return ingest.Open(input) }
	members, err := survey(ctx, []Input{{Name: input, Open: open}})
	if err != nil {
		return err
	}
	d := &dataset{dir: dir, members: members, options: write.Options{Force: force}, progress: progress}
	d.beside = func(*member) error { return nil }
	return d.write(ctx)
}

func TestInterruptionLeavesTheDatasetAsItWas(t *testing.T) {
	dir := t.TempDir()
	check(t, writeDataset(t.Context(), dir, newCapture(t, "a"), false, func(int64, int64) {}))
	before, _ := filepath.Glob(filepath.Join(dir, "*", "*", "*"))

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := writeDataset(ctx, dir, newCapture(t, "b"), true, func(done, total int64) {
		if done > total*6/10 { // in the second GPU
			cancel()
		}
	})
	after, _ := filepath.Glob(filepath.Join(dir, "*", "*", "*"))
	hosts, _ := os.ReadDir(dir)
	if !errors.Is(err, context.Canceled) || len(before) != 2 || !slices.Equal(before, after) || len(hosts) != 1 {
		t.Errorf("%v, and %q became %q in %v", err, before, after, hosts)
	}
}

func TestOnlyAbandonedDraftsAreRemoved(t *testing.T) {
	dir := t.TempDir()
	partition := filepath.Join(dir, "host=a", "gpu=0")
	check(t, os.MkdirAll(partition, 0o700))
	const nobody = 1 << 23 // beyond the highest process id
	host, err := os.Hostname()
	check(t, err)
	machine := fmt.Sprintf("%08x-", crc32.ChecksumIEEE([]byte(host)))
	stays := map[string]bool{}
	for owner, want := range map[string]bool{
		fmt.Sprint(machine, os.Getpid()): true,
		fmt.Sprint(machine, nobody):      false,
		fmt.Sprint("00000000-", nobody):  true,
	} {
		path := filepath.Join(partition, ".20260102T030405Z-0123456789abcdef.parquet."+owner+"-ABCDEFGH.draft")
		check(t, os.WriteFile(path, []byte("PAR1"), 0o600))
		stays[path] = want
	}
	check(t, writeDataset(t.Context(), dir, newCapture(t, "a"), false, func(int64, int64) {}))
	for path, want := range stays {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s: %v", path, err)
		}
	}
}
