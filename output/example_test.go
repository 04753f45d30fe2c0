package output_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/apache/arrow/go/v15/arrow"
	"github.com/apache/arrow/go/v15/arrow/array"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/output"
	"github.com/rocspm/rocspm/spm"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// Record a simulated GPU for a moment, and read the capture back. For a real one, use spm.GPUs.
func Example() {
	dir := must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "run.spm")

	gpu := must(spm.Simulate("mi300x"))[0]
	events := must(gpu.Product.Events("SQ_CYCLES", "TCC_HIT[3]"))
	layout := must(aqlprofile.Plan(gpu.Product, events, aqlprofile.Options{Interval: 16384}))
	device := must(gpu.Open(false))
	defer device.Close()

	file := must(output.Create(path, output.Options{},
		output.Source{GPU: gpu, TickHz: device.TickHz(), Layouts: []*aqlprofile.Layout{layout}}))
	recording := must(spm.NewRecording(device, spm.Options{}, file.Write))
	if recording.Start(context.Background(), layout) == nil { // if not, Close says why
		time.Sleep(10 * time.Millisecond)
	}
	failure := recording.Close()
	check(file.Close(failure))
	check(failure)

	cycles := map[uint32]bool{}
	check(output.Read(path, func(record arrow.Record) error {
		column := record.Column(record.Schema().FieldIndices("SQ_CYCLES_se0")[0])
		for _, value := range column.(*array.Uint32).Uint32Values() {
			cycles[value] = true
		}
		return nil
	}))
	fmt.Println(cycles)
	// Output: map[16384:true]
}
