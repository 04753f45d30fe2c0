package cmd

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// rotatedReport is what the tests of rotation read of a report.
type rotatedReport struct {
	Complete bool
	Samples  int64
	Counters map[string]uint64
	Quality  []struct{ Code, Text string }
	Captures []struct{ Name string }
	Kernels  []struct{ Calls int64 }
}

func reportOfPieces(t *testing.T, paths ...string) (r rotatedReport) {
	t.Helper()
	out := mustRun(t, append([]string{"report", "--format", "json"}, paths...)...).stdout
	if err := json.Unmarshal([]byte(out), &r); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r rotatedReport) calls() (n int64) {
	for _, k := range r.Kernels {
		n += k.Calls
	}
	return n
}

func piecesIn(dir string) []string {
	paths, _ := filepath.Glob(filepath.Join(dir, "day.*.spm"))
	return paths
}

const slowPartition = "--simulate mi300x-qpx -e SQ_CYCLES,TCC_HIT,CPC_CPC_STAT_BUSY --interval 60000 "

// In virtual time, two recordings with the same flags have the same samples.
func TestPiecesReadAloneAndAsTheRecordingThatWasNotRotated(t *testing.T) {
	for _, flags := range []string{
		"--duration 700ms",
		"--duration 700ms --resolution 7ms",
		"-P 0.05:0.17:3",
		"-P 0.05:0.17:3 --resolution 30ms",
	} {
		dir := t.TempDir()
		whole := filepath.Join(dir, "whole.spm")
		recordVirtually(t, append(strings.Fields(slowPartition+flags), "-o", whole)...)
		recordVirtually(t, append(strings.Fields(slowPartition+flags), "--rotate", "200ms", "-o", dir+"/day.spm")...)
		pieces, want := piecesIn(dir), reportOfPieces(t, whole)
		if len(pieces) < 3 || len(pieces) > 4 {
			t.Fatalf("%s: the pieces are %v", flags, pieces)
		}
		alone := rotatedReport{Counters: map[string]uint64{}}
		for _, piece := range pieces {
			r := reportOfPieces(t, piece)
			if alone.Samples += r.Samples; !r.Complete || len(r.Quality) > 0 {
				t.Errorf("%s: %s has %+v", flags, piece, r)
			}
			for name, total := range r.Counters {
				alone.Counters[name] += total
			}
		}
		slices.Reverse(pieces)
		content, _ := os.ReadFile(pieces[1])
		if err := os.WriteFile(dir+"/copy.spm", content, 0o644); err != nil {
			t.Fatal(err)
		}
		joined := reportOfPieces(t, append(pieces, dir+"/copy.spm")...)
		for _, got := range []rotatedReport{alone, joined} {
			if got.Samples != want.Samples || !reflect.DeepEqual(got.Counters, want.Counters) || want.Samples == 0 {
				t.Errorf("%s: the pieces have %+v, and the whole has %+v", flags, got, want)
			}
		}
		if !joined.Complete || len(joined.Quality) > 0 || len(joined.Captures) != 1 || joined.calls() != want.calls() {
			t.Errorf("%s: joined, they have %+v, and the whole has %+v", flags, joined, want)
		}
	}
}

func TestMaxSizeEndsAPieceAndLosesNothing(t *testing.T) {
	dir := t.TempDir()
	flags := strings.Fields(slowPartition + "-P 0.01:0.1:4 --raw")
	recordVirtually(t, append(flags, "-o", dir+"/whole.spm")...)
	recordVirtually(t, append(flags, "--rotate", "1h", "--max-size", "1MB", "-o", dir+"/day.spm")...)
	for _, piece := range piecesIn(dir) {
		if info, _ := os.Stat(piece); info.Size() > 1e6 {
			t.Errorf("%s has %d bytes", piece, info.Size())
		}
	}
	got, want := reportOfPieces(t, piecesIn(dir)...), reportOfPieces(t, dir+"/whole.spm")
	if len(piecesIn(dir)) < 3 || !reflect.DeepEqual(got.Counters, want.Counters) || len(got.Quality) > 0 {
		t.Errorf("%d pieces have %+v, and the whole has %+v", len(piecesIn(dir)), got, want)
	}
}

func TestKeepRemovesOnlyItsOwnPiecesAcrossRestarts(t *testing.T) {
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	rotate := func(flags string) {
		recordVirtually(t, append(strings.Fields(slowPartition+"--rotate 100ms "+flags), "-o", at("day.spm"))...)
	}
	rotate("--duration 250ms")
	recordVirtually(t, append(strings.Fields(slowPartition+"--duration 10ms"), "-o", at("day.000005.spm"))...)
	first, _ := os.ReadFile(at("day.000001.spm"))
	// These are a piece under another piece's name, a text, a link to a piece, and a piece that was set aside.
	for _, err := range []error{
		os.WriteFile(at("day.000004.spm"), first, 0o644), os.WriteFile(at("day.000006.spm"), []byte("notes"), 0o644),
		os.Symlink("day.saved.spm", at("day.000007.spm")), os.Rename(at("day.000002.spm"), at("day.saved.spm")),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	want := "000004 000005 000006 000007 000009 000010 saved"
	// The second run samples nothing, and so has nothing to put in the place of a piece.
	for _, flags := range []string{"--duration 250ms --keep 2 --force", "--duration 1s --keep 1 --paused"} {
		rotate(flags)
		got := strings.NewReplacer(at("day."), "", ".spm", "").Replace(strings.Join(piecesIn(dir), " "))
		if got != want {
			t.Errorf("after %s there are %s, want %s", flags, got, want)
		}
	}
}

func TestAPieceThatIsCutOrMissingIsToldOf(t *testing.T) {
	dir := t.TempDir()
	recordVirtually(t, append(strings.Fields(slowPartition+"--rotate 100ms --duration 450ms"), "-o", dir+"/day.spm")...)
	pieces := piecesIn(dir)
	info, _ := os.Stat(pieces[1])
	if err := os.Truncate(pieces[1], info.Size()/2); err != nil {
		t.Fatal(err)
	}
	given := []string{pieces[0], pieces[1], pieces[2], pieces[4]}
	var samples int64
	for _, piece := range given {
		samples += reportOfPieces(t, piece).Samples
	}
	if r := reportOfPieces(t, given...); r.Complete || r.Samples != samples {
		t.Errorf("got %+v, want %d samples", r, samples)
	}
	words := strings.Join(strings.Fields(mustRun(t, append([]string{"report", "--full"}, given...)...).stdout), " ")
	wantText(t, words, "day.000002.spm was cut short", "for lack of 1 piece")
}

func TestRotationThatMakesNoSenseIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	for flags, why := range map[string]string{
		"--keep 3": "needs --rotate", "--rotate 0": "at least 100ms", "--rotate 1h --keep 0": "at least 1",
		"--rotate 1h --ring 1s": "give one of them", "--rotate 1h -o a.parquet": "ends in .spm",
		"--rotate 1h -o a.spm -o b.spm": "one output", "--rotate 1s --resolution 1m": "as long as --resolution",
		"--rotate 1h -o nowhere/a.spm": "create the folder",
	} {
		_, err := virtualRecording{}.run(t, strings.Fields(slowPartition+"--duration 1s "+flags)...)
		if left, _ := filepath.Glob("*"); err == nil || !strings.Contains(err.Error(), why) || len(left) > 0 {
			t.Errorf("%s: got %v, and the files %v", flags, err, left)
		}
	}
}

func TestPiecesConvertAsTheRecordingThatWasNotRotated(t *testing.T) {
	for _, flags := range []string{"--duration 500ms", "--duration 500ms --resolution 10ms"} {
		t.Chdir(t.TempDir())
		recordVirtually(t, strings.Fields(slowPartition+flags+" -o whole.spm")...)
		recordVirtually(t, strings.Fields(slowPartition+flags+" --rotate 200ms -o day.spm")...)
		pieces := piecesIn(".")
		slices.Reverse(pieces)
		table := strings.Fields("--detail gpu --every 20ms --columns TCC_HIT,SQ_CYCLES -o")
		mustRun(t, slices.Concat([]string{"convert", "whole.spm"}, table, []string{"whole.csv"})...)
		mustRun(t, slices.Concat([]string{"convert"}, pieces, table, []string{"joined.csv"})...)
		whole, _ := os.ReadFile("whole.csv")
		joined, _ := os.ReadFile("joined.csv")
		// Where two reduced pieces meet, a sample may be divided between two bins a nanosecond otherwise.
		exact := !strings.Contains(flags, "--resolution")
		if rows := bytes.Count(joined, []byte("\n")); rows != 1+26 || exact && !bytes.Equal(joined, whole) {
			t.Errorf("%s: the pieces give\n%s\nand the whole gives\n%s", flags, joined, whole)
		}
		mustRun(t, slices.Concat([]string{"convert", "-o", "joined.spm", "-o", "joined.pftrace"}, pieces)...)
		got, want := reportOfPieces(t, "joined.spm"), reportOfPieces(t, "whole.spm")
		if !reflect.DeepEqual(got.Counters, want.Counters) || got.calls() != want.calls() || len(got.Quality) > 0 {
			t.Errorf("%s: joined, they have %+v, and the whole has %+v", flags, got, want)
		}
	}
}

func TestTheStepsOfReducedPiecesAreJoined(t *testing.T) {
	t.Chdir(t.TempDir())
	flags := strings.Fields("--simulate mi300x-cpx --sim-workload decode --duration 450ms --resolution 10ms")
	recordVirtually(t, append(flags, "-o", "whole.spm")...)
	recordVirtually(t, append(flags, "--rotate", "200ms", "-o", "day.spm")...)
	pieces := piecesIn(".")
	want, got := stepsIn(t, "whole.spm").Steps, stepsIn(t, pieces...).Steps
	// Each cut may cost the step that it falls in, and the one beside it.
	if len(pieces) < 2 || len(got) != 1 || got[0].Count < want[0].Count-2*len(pieces) ||
		got[0].Count > want[0].Count || got[0].Kernels != want[0].Kernels ||
		max(got[0].MeanNs-want[0].MeanNs, want[0].MeanNs-got[0].MeanNs) > want[0].MeanNs/100 {
		t.Errorf("%d pieces have the steps %+v, and the whole recording %+v", len(pieces), got, want)
	}
}
