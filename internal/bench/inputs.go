package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest"
	"github.com/rocspm/rocspm/internal/testenv/silicon"
	"github.com/rocspm/rocspm/internal/write"
)

// input is a kind of capture that has kernels.
type input struct {
	name string
	// make returns errNoInput if what the capture is made from is not there.
	make func(b *bench, path string) error
}

var errNoInput = errors.New("no such input")

var inputs = []input{
	{"decode, overview, 3 s", func(b *bench, path string) error {
		return b.recordDecode(path, 3, "--preset", "overview")
	}},
	{"decode, eight GPUs, 1 s", func(b *bench, path string) error {
		one := b.path("one.spm")
		if err := b.recordDecode(one, 1); err != nil {
			return err
		}
		return errors.Join(copyToGPUs(b, path, one, 8), os.Remove(one))
	}},
	{"3,000 names", func(b *bench, path string) error { return b.withKernels(path, 100_000, 3000, 0) }},
	{"200 names of 900 kB", func(b *bench, path string) error { return b.withKernels(path, 200, 200, 900_000) }},
	{"a real H100, training", func(_ *bench, path string) error {
		data, err := os.ReadFile("../shared/reference/silicon/train.npz")
		if errors.Is(err, fs.ErrNotExist) {
			return errNoInput
		}
		r, failed := silicon.Parse(data)
		if err = errors.Join(err, failed); err != nil {
			return err
		}
		return r.Save(path, r.Trace())
	}},
}

func (b *bench) recordDecode(path string, seconds float64, flags ...string) error {
	_, err := b.once(b.record(shape{flags: flags}, model, b.seconds(seconds), path, "--sim-workload", "decode"))
	return err
}

// withKernels writes noisy samples, with some dispatches a second of so many names. Each name is padded to a length.
func (b *bench) withKernels(path string, rate, names int64, length int) error {
	samples := b.path("samples.spm")
	whole, err := b.noisyCapture(samples, defaultSet, defaultSet.size, false)
	if err != nil {
		return err
	}
	app := newApplication(whole.FirstNs, rate, names)
	for i := 0; length > 0 && i < int(names); i++ {
		arguments := strings.Repeat("Li128E", int(float64(length)*b.scale)/len("Li128E"))
		app.named = append(app.named, fmt.Sprintf("_Z9gemm_tileILi%dE%sEvPKDF16_", i, arguments))
	}
	return errors.Join(addEvents(b.ctx, path, samples, app), os.Remove(samples))
}

// copyToGPUs writes a capture in which several GPUs each do what the only one of another did. Recording that many
// would need more cores than the benchmark has.
func copyToGPUs(b *bench, to, from string, gpus int) error {
	src, err := ingest.Open(from)
	if err != nil {
		return err
	}
	defer src.Close()
	h := *src.Header()
	h.Devices, h.Streams = slices.Repeat(h.Devices, gpus), slices.Repeat(h.Streams, gpus)
	for gpu := range gpus {
		h.Devices[gpu].Index, h.Streams[gpu].GPU = gpu, gpu
	}
	sink, err := write.Create(to, &h, write.Options{Force: true})
	if err != nil {
		return err
	}
	defer sink.Abort()
	_, err = capture.Copy(b.ctx, capture.Visitor(func(record capture.Record) error {
		for gpu := range gpus {
			if moved := moveToGPU(record, gpu); moved || gpu == 0 {
				if err := sink.Write(record); err != nil {
					return err
				}
			}
		}
		return nil
	}), src, nil)
	return errors.Join(err, sink.Close())
}

// moveToGPU reports whether a record is of one GPU, and makes it that of another, which has one stream.
func moveToGPU(record capture.Record, gpu int) bool {
	switch r := record.(type) {
	case *capture.Samples:
		r.Stream = gpu
	case *capture.Span:
		r.Stream = gpu
	case *capture.Clock:
		r.GPU = gpu
	case *capture.Reading:
		r.GPU = gpu
	case *capture.Trace:
		for i := range r.Kernels {
			r.Kernels[i].GPU, r.Kernels[i].PID, r.Kernels[i].TID = gpu, 1+gpu, 1+gpu
		}
		for i := range r.Markers {
			r.Markers[i].PID, r.Markers[i].TID = 1+gpu, 1+gpu
		}
	default:
		return false
	}
	return true
}
