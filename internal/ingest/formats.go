package ingest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/ingest/rocpd"
	"github.com/rocspm/rocspm/internal/ingest/spmjson"
	"github.com/rocspm/rocspm/internal/ingest/spmvalues"
	"github.com/rocspm/rocspm/internal/ingest/trace"
	"github.com/rocspm/rocspm/internal/ingest/tracecsv"
	"github.com/rocspm/rocspm/internal/ingest/tracejson"
)

// format is one kind of input file.
type format struct {
	matches func(*input) bool
	// samples opens the file as a recording. It reads the file to its end, unless that is a capture.
	samples func(*input) (capture.Source, error)
	// events reads the file as a trace.
	events func(context.Context, *input, *trace.File) error
	// refusal is the error message for a use whose function is nil. It says what the file is, and what to do.
	refusal string
}

var (
	captureFormat = &format{
		matches: hasMagic("\x89SPM"), samples: openCapture,
		refusal: "is a capture, not a trace: give it without a flag",
	}
	csvFormat = &format{
		matches: isTraceCSV, events: readCSV,
		refusal: "is a profiler's CSV, which " + spmvalues.NoSamples + ". For rocprofv3's SPM, give its *_results.db",
	}
)

// formats lists the formats in the order in which they are tried. A new format needs only a line here.
var formats = []*format{
	captureFormat,
	{matches: hasMagic("SQLite format 3"), samples: openDatabase, events: readDatabase},
	{matches: hasMagic("\x1f\x8b", "\x28\xb5\x2f\xfd", "BZh", "\xfd7zXZ"), refusal: "is compressed: unpack it first"},
	{
		matches: hasMagic("PK\x03\x04", "\xd0\xcf\x11\xe0"),
		refusal: "is a workbook, or is compressed as a zip archive: save it as CSV, or unpack it first",
	},
	{
		matches: hasExtension(".pftrace", ".proto"),
		refusal: "is in Perfetto's format, which rocspm only writes: give a capture, or rocprofv3's database or CSV",
	},
	{
		matches: isXPlane,
		refusal: "is a profile from JAX or TensorFlow, in the XPlane format, which rocspm does not read: " +
			"let 'rocspm record' trace the kernels itself, without --no-trace, or trace with rocprofv3 --kernel-trace",
	},
	{matches: isJSON, samples: openJSON, events: readJSON},
	csvFormat,
}

// formatOf returns the format of an input. If none matches, it returns usual, whose reader will then say what
// is wrong with the file.
func formatOf(in *input, usual *format) *format {
	if at := slices.IndexFunc(formats, func(f *format) bool { return f.matches(in) }); at >= 0 {
		return formats[at]
	}
	return usual
}

func (f *format) refuse(in *input) error { return fmt.Errorf("%s %s", in.path, f.refusal) }

func hasMagic(prefixes ...string) func(*input) bool {
	return func(in *input) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return bytes.HasPrefix(in.head, []byte(p)) })
	}
}

func hasExtension(extensions ...string) func(*input) bool {
	return func(in *input) bool { return slices.Contains(extensions, strings.ToLower(filepath.Ext(in.path))) }
}

// headText returns the first bytes of the input as UTF-8.
func (in *input) headText() []byte {
	head, _ := io.ReadAll(text.NewReader(bytes.NewReader(in.head))) // a cut character does not matter
	return head
}

// isJSON also accepts UTF-16 without a byte order mark, so that the JSON scanner can explain that error.
func isJSON(in *input) bool {
	head := bytes.TrimLeft(in.headText(), " \t\r\n\x00")
	return bytes.HasPrefix(head, []byte("{")) || hasExtension(".json")(in) && !isTraceCSV(in)
}

// isXPlane looks for the name of the first plane, which follows a few bytes of protobuf's tags and lengths.
func isXPlane(in *input) bool {
	start := in.head[:min(len(in.head), 32)]
	return strings.Contains(filepath.Base(in.path), ".xplane.pb") || bytes.HasPrefix(start, []byte("\n")) &&
		(bytes.Contains(start, []byte("/host:")) || bytes.Contains(start, []byte("/device:")))
}

// isBinary looks for control bytes that no text has. UTF-16 has many zeros, so those do not count.
func isBinary(in *input) bool {
	return bytes.ContainsFunc(in.headText(), func(r rune) bool { return r > 0 && r < '\t' })
}

func isTraceCSV(in *input) bool {
	found, _ := regexp.Match(`^[^\n{]*(Kernel_?Name|Correlation_Id)`, in.headText()) // the pattern is valid
	return found
}

// openCapture passes a seekable file on unwrapped, so that the capture's reader can use random access.
func openCapture(in *input) (capture.Source, error) {
	var from io.Reader = in
	if in.seekable() {
		from = in.file
	}
	r, err := capture.NewReader(from, in.path)
	if err != nil {
		return nil, err
	}
	if err := metrics.CheckTimed(r.Header()); err != nil {
		return nil, fmt.Errorf("%s %w", in.path, err)
	}
	return r, nil
}

func openJSON(in *input) (capture.Source, error) { return spmjson.Open(in, in.path) }

func readJSON(_ context.Context, in *input, f *trace.File) error { return tracejson.Read(in, f) }

func readCSV(_ context.Context, in *input, f *trace.File) error { return tracecsv.Read(in, f) }

func (in *input) database(ctx context.Context) (*rocpd.Database, error) {
	if in.seekable() {
		return rocpd.Open(ctx, in.path)
	}
	return rocpd.OpenCopy(ctx, in, in.path)
}

func openDatabase(in *input) (capture.Source, error) {
	db, err := in.database(context.Background())
	if err != nil {
		return nil, err
	}
	defer db.Close()
	return db.Samples()
}

func readDatabase(ctx context.Context, in *input, f *trace.File) error {
	db, err := in.database(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	return db.Read(f)
}
