// Package silicon gives tests counters that were sampled on real silicon, with the bytes that each call is known
// to have moved. They were measured on an NVIDIA H100, not on an AMD GPU: testdata/README.md says how.
//
// A capture describes its own device, so that of a Recording has the H100's peaks and gfx942's counter names.
// Waits, LDS and the memory path were not measured, and their counters are zero.
package silicon

import (
	"archive/zip"
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"os"
	"testing"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/testenv"
)

//go:embed testdata/*.npz
var files embed.FS

// StartNs is the time from which those of a Recording count.
const StartNs = 1_000_000_000_000

// Recording is the samples and the kernels of one run.
type Recording struct {
	// Edges has the time at which each sample begins, and then the time at which the last ends.
	Edges []int64
	// Counts has a value for each sample. "read", "write" and "l2" are in bytes. "cycles", "busy", "active",
	// "occupied", "issue" and "tensor" are in cycles, as a mean over the device.
	Counts map[string][]float64
	// Calls are in order of their beginnings.
	Calls []Call
}

// Call is one dispatch. Its Name is a short label, which is different for each kernel and grid.
type Call struct {
	capture.Kernel
	// FullName is the name that the trace had.
	FullName string
	// ReadBytes and WriteBytes are what the call must have moved, or NaN if that is unknown.
	ReadBytes, WriteBytes float64
}

// Load reads a recording, with samples of 2 us. "decode_b1" and "known_fixed" are always there. The others
// ("qwen_eager_b1", "train", "overlap" and "overlap_serial") are found by testenv.Reference, which may skip the test.
func Load(t testing.TB, name string) *Recording {
	t.Helper()
	data, err := files.ReadFile("testdata/" + name + ".npz")
	if errors.Is(err, fs.ErrNotExist) {
		data, err = os.ReadFile(testenv.Reference(t, "silicon", name+".npz"))
	}
	var r *Recording
	if err == nil {
		r, err = Parse(data)
	}
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return r
}

// Parse reads the bytes of a recording's .npz file.
func Parse(data []byte) (*Recording, error) {
	zipped, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	a := &archive{zipped, err}
	var about struct {
		Units map[string]float64
		Kinds []struct {
			Name, Label string
			Grid, Block [3]uint32
		}
	}
	err = json.Unmarshal([]byte(a.text("about")), &about)
	r := &Recording{Edges: times(a.numbers("step_ns")), Counts: map[string][]float64{}}
	for name, unit := range about.Units {
		r.Counts[name] = a.numbers(name)
		for i := range r.Counts[name] {
			r.Counts[name][i] *= unit
		}
	}
	begins, lengths := times(a.numbers("kernel_step_ns")), a.numbers("kernel_ns")
	kinds, queues := a.numbers("kernel_kind"), a.numbers("kernel_queue")
	read, written := a.numbers("known_read"), a.numbers("known_write")
	if err = errors.Join(a.err, err); err != nil {
		return nil, err
	}
	for i, begin := range begins {
		kind := &about.Kinds[int(kinds[i])]
		k := capture.Kernel{
			Name: kind.Label, PID: 1, TID: 1, Queue: uint64(queues[i]), Workgroup: kind.Block,
			BeginNs: begin, EndNs: begin + int64(lengths[i]),
		}
		for axis, groups := range kind.Grid {
			k.Grid[axis] = groups * kind.Block[axis]
		}
		r.Calls = append(r.Calls, Call{k, kind.Name, read[i], written[i]})
	}
	return r, nil
}

// times adds up steps from StartNs.
func times(steps []float64) (all []int64) {
	now := int64(StartNs)
	for _, step := range steps {
		now += int64(step)
		all = append(all, now)
	}
	return all
}

// sampleNs returns the mean length of a sample.
func (r *Recording) sampleNs() float64 {
	return float64(r.Edges[len(r.Edges)-1]-r.Edges[0]) / float64(len(r.Edges)-1)
}

// Summed returns the recording with its samples summed to about so many microseconds. The two share their Calls.
func (r *Recording) Summed(us int) *Recording {
	n := max(1, int(math.Round(1e3*float64(us)/r.sampleNs())))
	rows := (len(r.Edges) - 1) / n
	summed := &Recording{Counts: map[string][]float64{}, Calls: r.Calls}
	for row := range rows + 1 {
		summed.Edges = append(summed.Edges, r.Edges[row*n])
	}
	for name, counts := range r.Counts {
		sums := make([]float64, rows)
		for i, count := range counts[:rows*n] {
			sums[i/n] += count
		}
		summed.Counts[name] = sums
	}
	return summed
}

// Trace returns the calls as a new trace, which the caller may change.
func (r *Recording) Trace() *capture.Trace {
	trace := &capture.Trace{}
	for i := range r.Calls {
		trace.Kernels = append(trace.Kernels, r.Calls[i].Kernel)
	}
	return trace
}
