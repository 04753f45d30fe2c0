package cmd

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/apache/arrow/go/v15/arrow/ipc"
	"github.com/apache/arrow/go/v15/parquet/file"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/capturetest"
	"github.com/rocspm/rocspm/internal/testenv"
)

// madeUpCapture returns a capture of 2 XCCs with so many buffers of 1,000 samples, 7 of them lost.
func madeUpCapture(t *testing.T, buffers int) []byte {
	h := capturetest.Header(1, 2, 16, 4)
	records := capturetest.Records(h, buffers, 1000)
	first := records[0].(*capture.Samples)
	first.Gaps = []capture.Gap{{Missing: 7, StartTicks: first.StartTicks}}
	var out bytes.Buffer
	w, err := capture.NewWriter(&out, h, capture.WriterOptions{})
	if err != nil || errors.Join(w.Write(records...), w.Close()) != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// saveCapture returns the path of a file with data, and a path for its Parquet table.
func saveCapture(t *testing.T, data []byte) (input, output string) {
	dir := t.TempDir()
	input = filepath.Join(dir, "in.spm")
	if err := os.WriteFile(input, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return input, filepath.Join(dir, "out.parquet")
}

// parquetRows returns the rows of a Parquet file, and whether its metadata calls it complete.
func parquetRows(t *testing.T, path string) (rows int64, complete bool) {
	t.Helper()
	reader, err := file.OpenParquetFile(path, false)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	var m struct{ Complete bool }
	if err := json.Unmarshal([]byte(*reader.MetaData().KeyValueMetadata().FindValue("rocspm")), &m); err != nil {
		t.Fatal(err)
	}
	return reader.NumRows(), m.Complete
}

func TestConvertSavesWhatABrokenCaptureHolds(t *testing.T) {
	whole := madeUpCapture(t, 2)
	damaged := bytes.Clone(whole)
	damaged[len(whole)*3/8]++
	for _, c := range []struct {
		data     []byte
		status   int
		rows     int64
		complete bool
		says     []string
	}{
		{whole, 0, 4000, true, []string{"4,000 simulated samples", "7 samples", "lost"}},
		{whole[:len(whole)*7/8], 0, 3000, false, []string{"Warning", "cut short"}},
		{damaged, 1, 3000, false, []string{"damaged at byte", "only a part"}},
	} {
		input, output := saveCapture(t, c.data)
		r := run("convert", input, "-o", output)
		wantText(t, r.stderr, c.says...)
		if rows, complete := parquetRows(t, output); r.status != c.status || rows != c.rows || complete != c.complete {
			t.Errorf("%q: status %d, %d rows, complete %v", c.says, r.status, rows, complete)
		}
	}
}

func TestConvertLeavesFilesAloneWhenItRefuses(t *testing.T) {
	whole := madeUpCapture(t, 1)
	input, output := saveCapture(t, whole)
	mustRun(t, "convert", input, "-o", output)
	for says, args := range map[string][]string{
		"--force":         {input, "-o", output},
		"also an input":   {input, "-o", input, "--force"},
		"a table already": {output, "-o", input, "--force"},
		"no such file":    {input + "x", "-o", output, "--force"},
	} {
		r := run(append([]string{"convert"}, args...)...)
		wantText(t, r.stderr, says)
		kept, _ := os.ReadFile(input)
		if rows, _ := parquetRows(t, output); r.status != 1 || rows != 2000 || !bytes.Equal(kept, whole) {
			t.Errorf("%q: status %d, or a file changed", args, r.status)
		}
	}
}

func TestConvertStreamsArrowWithFinalMetadata(t *testing.T) {
	input, _ := saveCapture(t, madeUpCapture(t, 2))
	stream, err := ipc.NewReader(strings.NewReader(mustRun(t, "convert", input, "-o", "-").stdout))
	if err != nil {
		t.Fatal(err)
	}
	metadata, _ := stream.Schema().Metadata().GetValue("rocspm")
	wantText(t, metadata, `"lost_samples":7`, `"complete":true`, `"simulated":true`)
	var rows int64
	for stream.Next() {
		rows += stream.Record().NumRows()
	}
	if rows != 4000 || stream.Err() != nil {
		t.Errorf("%d rows: %v", rows, stream.Err())
	}
}

func TestConvertInterruptedLeavesNothing(t *testing.T) {
	whole := madeUpCapture(t, 50)
	_, output := saveCapture(t, nil)
	convert := exec.Command(testenv.Binary(t), "convert", "/dev/stdin", "-o", output)
	var stderr bytes.Buffer
	convert.Stderr = &stderr
	pipe, err := convert.StdinPipe()
	if err != nil || convert.Start() != nil {
		t.Fatal(err)
	}
	// Once it has taken more than a pipe holds, it is converting. Then it is fed until it stops.
	records := whole[bytes.Index(whole, []byte(`"columns_from":[0]}`))+19 : bytes.LastIndex(whole, []byte(`{"ns":`))-24]
	_, err = pipe.Write(whole[:bytes.Index(whole, records)+len(records)])
	for err = errors.Join(err, convert.Process.Signal(syscall.SIGTERM)); err == nil; {
		_, err = pipe.Write(records)
	}
	_ = convert.Wait()
	wantText(t, stderr.String(), "interrupted", "No file was written")
	if _, err := os.Stat(output); convert.ProcessState.ExitCode() != 143 || err == nil {
		t.Errorf("%v, and of the table: %v", convert.ProcessState, err)
	}
}

// A limit on file size fails a write as a full disk does, part way.
func TestConvertOnAFullDisk(t *testing.T) {
	input, output := saveCapture(t, madeUpCapture(t, 50)) // about 2 MB of table
	script := `trap "" XFSZ; ulimit -f 3000; exec "$@"`   // in blocks of 512 bytes
	mustRun(t, "convert", input, "-o", output)
	out, err := exec.Command("sh", "-c", script, "sh", testenv.Binary(t), "convert", input,
		"-o", output, "--force").CombinedOutput()
	wantText(t, string(out), "file too large", "No file was written or replaced")
	if rows, complete := parquetRows(t, output); err == nil || rows != 100_000 || !complete {
		t.Errorf("%v, %d rows, complete %v", err, rows, complete)
	}
}

func TestConvertOutlivesTheReaderOfItsStream(t *testing.T) {
	input, output := saveCapture(t, madeUpCapture(t, 50))
	out, _ := exec.Command("sh", "-c", `"$@" | true`, "sh", testenv.Binary(t), "convert", input,
		"-o", "-", "-o", output).CombinedOutput()
	wantText(t, string(out), "broken pipe", "All of the capture was written to "+output)
	if rows, complete := parquetRows(t, output); rows != 100_000 || !complete {
		t.Errorf("%d rows, complete %v", rows, complete)
	}
}
