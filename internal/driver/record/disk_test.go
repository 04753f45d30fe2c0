package record_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/testenv"
)

// onSmallDisk records with a real disk of 8 MiB at ./disk. It then leaves that disk's files in dir,
// and its free bytes in the file "free".
func onSmallDisk(t *testing.T, dir string, args ...string) *process {
	mount := []string{"-rm", "sh", "-c", `mkdir -p disk && mount -t tmpfs -o size=8m tmpfs disk || exit 99
		"$@"; status=$?
		df -B1 --output=avail disk | tail -1 >free; cp -r disk/. .; exit $status`, "sh"}
	probe := start(t, dir, nil, testenv.Program(t, "unshare"), append(mount, "true")...)
	if err := probe.Wait(); err != nil {
		testenv.Missing(t, "cannot mount a small disk: %s", probe.output())
	}
	return start(t, dir, nil, "unshare", slices.Concat(mount, []string{testenv.Binary(t)}, slowly, args)...)
}

func TestARecordingLeavesRoomOnItsDisk(t *testing.T) {
	t.Parallel()
	for _, outputs := range []string{"--raw -o disk/run.spm", "-o disk/run.spm -o disk/run.parquet -o disk/run.csv"} {
		dir := t.TempDir()
		p := onSmallDisk(t, dir, strings.Fields(outputs+" --no-trace")...)
		p.exits(0, "an hour, the recording will stop after", "ends here, to leave 1.68 MB free")
		free, _ := strconv.Atoi(strings.TrimSpace(read(dir, "free")))
		if s := summary(dir, "run.spm"); !s.Complete() || s.Samples < 1000 || free < 8<<20/5 || free > 7<<20 {
			t.Errorf("%s: %d bytes are free after %+v", outputs, free, s)
		}
	}
}

func TestNoWarningOfADiskThatIsLargeEnough(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"--duration 50ms", "-P 0:0.02:2", "--max-size 300kB", "--ring 10ms --duration 1s"} {
		p := onSmallDisk(t, t.TempDir(), strings.Fields("-o disk/run.spm "+flags)...)
		p.exits(0)
		if strings.Contains(p.output(), "free on the disk") {
			t.Errorf("%s:\n%s", flags, p.output())
		}
	}
}

func TestTableIsReadableOnADiskThatTheApplicationFilled(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := onSmallDisk(t, dir, "-o", "disk/run.spm", "-o", "disk/run.parquet", "--",
		"sh", "-c", "sleep 0.1; cat /dev/zero >disk/hog; sleep 0.3")
	_ = p.Wait() // which of the full disk and the guard is met first is a race
	if rows, s := parquetRows(t, dir, "run.parquet"), summary(dir, "run.spm"); s.Samples+rows == 0 {
		t.Errorf("%d rows, and %+v\n%s", rows, s, p.output())
	}
}
