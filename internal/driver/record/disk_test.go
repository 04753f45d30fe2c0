package record_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/testenv"
)

// onSmallDisk records with a real disk of 8 MiB at ./disk.
func onSmallDisk(t *testing.T, dir string, args ...string) *process {
	return withSmallDisk(t, dir, slices.Concat([]string{testenv.Binary(t)}, slowly, args)...)
}

// withSmallDisk runs a command with such a disk. It then leaves that disk's files in dir, and its free bytes in
// the file "free".
func withSmallDisk(t *testing.T, dir string, command ...string) *process {
	mount := []string{"-rm", "sh", "-c", `mkdir -p disk && mount -t tmpfs -o size=8m tmpfs disk || exit 99
		"$@"; status=$?
		df -B1 --output=avail disk | tail -1 >free; cp -r disk/. .; exit $status`, "sh"}
	probe := start(t, dir, nil, testenv.Program(t, "unshare"), append(mount, "true")...)
	if err := probe.Wait(); err != nil {
		testenv.Missing(t, "cannot mount a small disk: %s", probe.output())
	}
	return start(t, dir, nil, "unshare", slices.Concat(mount, command)...)
}

func TestARecordingLeavesRoomOnItsDisk(t *testing.T) {
	t.Parallel()
	for _, outputs := range []string{"--raw -o disk/run.spm", "-o disk/run.spm -o disk/run.parquet -o disk/run.csv"} {
		dir := t.TempDir()
		p := onSmallDisk(t, dir, strings.Fields(outputs+" --no-trace --duration 1h --max-size 1GB")...)
		p.exits(0, "an hour, the recording will stop after", "ends here, to leave 1.68 MB free")
		free, _ := strconv.Atoi(strings.TrimSpace(read(dir, "free")))
		if s := summary(dir, "run.spm"); !s.Complete() || s.Samples < 1000 || free < 8<<20/5 || free > 7<<20 {
			t.Errorf("%s: %d bytes are free after %+v", outputs, free, s)
		}
	}
}

// The application runs until half a second after the first files were full.
func TestTheRestOfALongRunIsKeptReduced(t *testing.T) {
	t.Parallel()
	for _, outputs := range []string{"--raw -o disk/run.spm", "-o disk/run.spm -o disk/run.parquet"} {
		dir := t.TempDir()
		p := onSmallDisk(t, dir, append(strings.Fields(outputs+" -- sh -c"),
			"until test -e disk/run.rest.spm; do sleep 0.05; done; sleep 0.5; exit 7")...)
		p.exits(7, "disk/run.rest.spm has the rest, as sums over 100 ms", "wrote disk/run.rest.spm")
		first, rest := summary(dir, "run.spm"), summary(dir, "run.rest.spm")
		if !first.Complete() || !rest.Complete() || *rest.End.Status != 7 || rest.LastNs-first.LastNs < 4e8 {
			t.Errorf("%s: %+v, and then %+v", outputs, first, rest)
		}
		// No sample falls between the two.
		p.exits(7, text.Count(first.Samples+rest.Samples)+" samples from")
		if free, _ := strconv.Atoi(strings.TrimSpace(read(dir, "free"))); free < 8<<20/5 {
			t.Errorf("%s: %d bytes are free", outputs, free)
		}
	}
}

// A recording as long as its command is warned of only when the disk is about to end it.
func TestTheWarningComesWhenHalfOfTheRoomIsGone(t *testing.T) {
	t.Parallel()
	const flags = "-o disk/run.spm --no-trace -e SQ_WAVES,SQ_INSTS,TCC_MISS --max-size 1GB"
	p := onSmallDisk(t, t.TempDir(), strings.Fields(flags)...)
	p.exits(0, "an hour, the recording will stop in about", "ends here, to leave 1.68 MB free")
}

func TestForceKeepsAGoodCaptureWhenTheDiskIsFull(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// The disk has room for the new files' first blocks, and for no sample.
	const fill = `echo good >disk/run.spm; echo good >disk/run.parquet; head -c 7900k /dev/zero >disk/hog; exec "$@"`
	record := slices.Concat([]string{"sh", "-c", fill, "sh", testenv.Binary(t)}, slowly,
		strings.Fields("--force -o disk/run.spm -o disk/run.parquet --duration 1s"))
	p := withSmallDisk(t, dir, record...)
	_ = p.Wait()
	if read(dir, "run.spm") != "good\n" || read(dir, "run.parquet") != "good\n" {
		t.Errorf("a file was replaced:\n%s", p.output())
	}
}

func TestNoWarningOfADiskThatIsLargeEnough(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{
		"--duration 50ms", "-P 0:0.02:2", "--max-size 300kB", "--ring 10ms --duration 1s", "-- sleep 0.05",
	} {
		p := onSmallDisk(t, t.TempDir(), strings.Fields("-o disk/run.spm "+flags)...)
		p.exits(0)
		if strings.Contains(p.output(), " an hour, ") {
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
