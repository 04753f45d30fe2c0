// Package output writes recordings to captures and tables, and reads captures: their samples or bins
// as Arrow records, and what each kernel did.
//
// The extension of a path picks its format: .spm (a capture), .parquet, .arrow or .csv. A table has
// one row for each sample of each XCC, as docs/formats.md describes.
package output

import (
	"errors"
	"os"
	"sync"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/collect/feed"
	"github.com/rocspm/rocspm/internal/gpu/sys"
	"github.com/rocspm/rocspm/internal/write"
	"github.com/rocspm/rocspm/spm"
)

// Options say how a file is written.
type Options struct {
	Force bool // replace a file that exists
	Raw   bool // in a capture, keep the driver's bytes untouched
}

// Source is a GPU whose samples a Writer takes.
type Source struct {
	GPU     spm.GPU
	TickHz  float64              // of the open device
	Layouts []*aqlprofile.Layout // all that it will sample with; no two sources share one
}

// Writer streams recordings to one file. Its methods may be called from several goroutines.
type Writer struct {
	mu      sync.Mutex
	sink    *write.File
	sources map[*aqlprofile.Layout]*feed.Device
}

// Create makes a file for the recordings of some GPUs.
func Create(path string, options Options, sources ...Source) (*Writer, error) {
	w := &Writer{sources: map[*aqlprofile.Layout]*feed.Device{}}
	header := feed.Header()
	header.SetCommands(os.Args, nil)
	for _, s := range sources {
		device := feed.AddDevice(header, s.GPU, s.TickHz, s.Layouts...)
		for _, layout := range s.Layouts {
			if w.sources[layout] != nil {
				return nil, errors.New("a layout is given twice: plan one for each GPU")
			}
			w.sources[layout] = device
		}
	}
	var err error
	if w.sink, err = write.Create(path, header, write.Options{Force: options.Force, Raw: options.Raw}); err != nil {
		return nil, err
	}
	return w, nil
}

// Write is the spm.Handler for the recording of any of the sources.
func (w *Writer) Write(delivery *spm.Delivery) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	device := w.sources[delivery.Layout]
	if device == nil {
		return errors.New("samples of a layout that Create was not given")
	}
	return w.sink.Write(device.Records(delivery)...)
}

// Close finishes the file, after the recordings have been closed. If they returned an error, pass
// it as cause: the file then keeps it, and is marked as incomplete.
func (w *Writer) Close(cause error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	var records []capture.Record
	if cause != nil {
		note := &capture.Note{GPU: -1, Code: capture.NoteDeviceFailed, Text: cause.Error(), Warning: true}
		records = append(records, note)
	}
	records = append(records, &capture.End{Ns: sys.BootNs(), Complete: cause == nil})
	_ = w.sink.Write(records...) // Close repeats its error
	return w.sink.Close()
}
