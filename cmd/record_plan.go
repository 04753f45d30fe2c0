package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/collect/plan"
	"github.com/rocspm/rocspm/internal/driver/record"
	"github.com/rocspm/rocspm/internal/write"
)

const (
	// totalRate is the bytes a second from all GPUs, which share one disk, at the default interval.
	totalRate = 1e9
	// packingRatio is how much smaller than the driver's data a ring's is taken to be, to be safe.
	packingRatio = 3
)

func (f *recordFlags) note(code string, warning bool, message string) {
	if note := (capture.Note{GPU: -1, Code: code, Warning: warning, Text: message}); !slices.Contains(f.config.Notes, note) {
		f.config.Notes = append(f.config.Notes, note)
	}
}

// plan chooses the GPUs and lays out the counters of each.
func (f *recordFlags) plan() ([]*plan.Plan, error) {
	config := &f.config
	gpus, skipped, err := f.machine.Select()
	if err != nil {
		return nil, err
	}
	for _, why := range skipped {
		f.note("gpu_skipped", false, "not recording "+why.Error())
	}
	f.request.MaxRate = totalRate / float64(len(gpus))
	if config.Ring > 0 {
		size := cmp.Or(float64(config.RingSize)/float64(len(gpus)), record.DefaultRingSize)
		f.request.MaxRate = min(f.request.MaxRate, packingRatio*size/config.Ring.Seconds())
	}
	var plans []*plan.Plan
	config.Layouts = map[int][]*aqlprofile.Layout{}
	for _, gpu := range gpus {
		p, err := f.request.Plan(gpu.Product, gpu.Index)
		if errors.Is(err, plan.ErrOtherDevices) {
			continue
		}
		for i := 0; err == nil && i < len(p.Layouts); i++ {
			err = config.SPM.Check(p.Layouts[i])
		}
		if err != nil && len(gpus) > 1 {
			return nil, fmt.Errorf("%v: %w", gpu, err)
		} else if err != nil {
			return nil, err
		}
		if caveat := gpu.Caveat(); caveat != "" {
			f.note("virtual_function", true, caveat)
		}
		for _, warning := range p.Warnings {
			f.note("plan", true, warning)
		}
		plans, config.GPUs, config.Layouts[gpu.Index] = append(plans, p), append(config.GPUs, gpu), p.Layouts
	}
	if len(plans) == 0 {
		return nil, fmt.Errorf("%w; 'rocspm devices' lists the indices", plan.ErrOtherDevices)
	}
	return plans, nil
}

// name works out the paths of the outputs.
func (f *recordFlags) name(c *cobra.Command, names host.Names) error {
	config := &f.config
	extension := ".spm"
	if slices.ContainsFunc([]string{"detail", "every", "columns", "layout"}, c.Flags().Changed) {
		extension = ".parquet"
	}
	if len(f.outputs) == 0 {
		f.outputs = []string{names.Default()}
	}
	directory, err := names.Expand(f.directory)
	if err != nil {
		return usagef("%w", err)
	}
	for _, template := range f.outputs {
		path, err := names.Expand(template)
		if err != nil {
			return usagef("%w", err)
		}
		if path == write.Stdout {
			return usagef("standard output is the command's: record to a file, then use 'rocspm convert FILE -o -'")
		}
		if directory != "" && !filepath.IsAbs(path) {
			path = filepath.Join(directory, path)
		}
		// rocprofv3's names have no extension. A device or a pipe without one is refused below.
		info, err := os.Stat(path)
		bare := !host.HasExtension(template) && !strings.HasSuffix(template, "/") && write.CheckPath(path) != nil
		if bare && (err != nil || info.Mode().IsRegular() || info.IsDir()) {
			path += extension
		}
		if err := write.CheckPath(path); err != nil {
			return usagef("%w", err)
		}
		if slices.ContainsFunc(config.Outputs, func(other string) bool { return filepath.Clean(other) == filepath.Clean(path) }) {
			return usagef("%s is named twice as an output", path)
		}
		// Any other folder that is missing is more likely a slip of the hand.
		if directory != "" || strings.Contains(template, "%") {
			config.Folders = append(config.Folders, filepath.Dir(path))
		}
		config.Outputs = append(config.Outputs, path)
		if names.Job.Size > 1 && !host.NamesRank(f.directory+"/"+template) {
			config.SharedNames = append(config.SharedNames, path)
		}
	}
	return f.finishTable(config.Outputs...)
}

func (f *recordFlags) printPlans(c *cobra.Command, plans []*plan.Plan) error {
	out := c.OutOrStdout()
	if f.machine.Simulate != "" {
		fmt.Fprint(out, "A plan for simulated GPUs.\n\n")
	}
	for _, p := range plans {
		if err := p.Print(out); err != nil {
			return err
		}
		fmt.Fprintln(out)
	}
	for _, note := range f.config.Notes {
		fmt.Fprintf(c.ErrOrStderr(), "rocspm: %s\n", text.Lines(record.Wording(note)))
	}
	_, err := fmt.Fprintf(out, "would write %s\n", text.Line(strings.Join(f.config.Outputs, ", ")))
	return err
}
