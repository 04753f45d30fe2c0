package record

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/usage"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/collect/host"
	"github.com/rocspm/rocspm/internal/collect/plan"
	"github.com/rocspm/rocspm/internal/driver/record/flight"
	"github.com/rocspm/rocspm/internal/write"
)

// Setup is a recording as the user asked for it. Run completes its Config.
type Setup struct {
	Config
	Request plan.Request
	Machine host.Options

	// JobFile is one of rocprofv3's. It sets what is still unset.
	JobFile string
	// Templates are the names of the outputs, with their placeholders.
	Templates []string
	Directory string
	// WantsTable says that a name without an extension is a table's.
	WantsTable bool
	Periods    []string
	// PeriodUnit is empty for the job file's, or else seconds.
	PeriodUnit string
	Ranks      string
	DryRun     bool
}

// Run records, or prints the plan. Its results are those of the function Run.
func (s *Setup) Run() (int, error) {
	if !s.OnlyLive {
		s.Job = host.CurrentJob()
	}
	s.Metrics = s.Request.Metrics
	if err := s.readJobFile(); err != nil {
		return 0, err
	}
	var err error
	s.Schedule.Periods, err = ParsePeriods(s.Periods, Units[cmp.Or(s.PeriodUnit, "sec")])
	if err != nil {
		return 0, usage.Errorf("%w", err)
	}
	records, err := s.Job.In(s.Ranks)
	if err != nil {
		return 0, usage.Errorf("--ranks: %w", err)
	}
	if !records && !s.DryRun {
		return Run(s.Config)
	}
	plans, err := s.plan()
	if err != nil {
		return 0, err
	}
	if err := s.name(host.Names{Job: s.Job, Command: s.Command, Launch: time.Now()}); err != nil {
		return 0, err
	}
	if s.DryRun {
		return 0, s.printPlans(plans)
	}
	return Run(s.Config)
}

func (s *Setup) readJobFile() error {
	if s.JobFile == "" {
		return nil
	}
	job, err := plan.ReadJob(s.JobFile)
	if err != nil {
		return err
	}
	s.Export.Inputs = []string{s.JobFile}
	s.Request.Passes = job.Passes
	s.Request.Interval = cmp.Or(s.Request.Interval, job.Interval)
	s.Ranks = cmp.Or(s.Ranks, strings.Join(job.Ranks, ","))
	if len(s.Templates) == 0 {
		s.Directory = cmp.Or(s.Directory, job.OutputDirectory)
		if job.OutputFile != "" {
			s.Templates = []string{job.OutputFile + ".spm"}
		}
	}
	if len(s.Machine.Devices) == 0 {
		s.Machine.Devices = job.GPUs
	}
	if len(s.Periods) == 0 {
		s.Periods = job.CollectionPeriods
		s.PeriodUnit = cmp.Or(s.PeriodUnit, strings.ToLower(job.CollectionPeriodUnit))
		if s.PeriodUnit != "" && Units[s.PeriodUnit] == 0 {
			return fmt.Errorf("%s: %q is not a unit of collection periods: use one of %s",
				s.JobFile, s.PeriodUnit, strings.Join(slices.Sorted(maps.Keys(Units)), ", "))
		}
	}
	for _, note := range job.Notes {
		s.note(capture.NoteJobFile, false, note)
	}
	return nil
}

const (
	// totalRate is the bytes a second from all GPUs, which share one disk, at the default interval.
	totalRate = 1e9
	// packingRatio is how much smaller than the driver's data a ring's is taken to be, to be safe.
	packingRatio = 2
)

func (s *Setup) note(code string, warning bool, message string) {
	note := capture.Note{GPU: -1, Code: code, Warning: warning, Text: message}
	if !slices.Contains(s.Notes, note) {
		s.Notes = append(s.Notes, note)
	}
}

// plan chooses the GPUs and lays out the counters of each.
func (s *Setup) plan() ([]*plan.Plan, error) {
	gpus, skipped, err := s.Machine.Select()
	if err != nil {
		return nil, err
	}
	for _, why := range skipped {
		s.note(capture.NoteGPUSkipped, false, "not recording "+why.Error())
	}
	s.Request.MaxRate = totalRate / float64(len(gpus))
	if s.Prometheus != "" {
		s.Request.Fallback = metrics.OverviewPreset // dashboards plot its series of matrix operations
	}
	// A viewer needs no more than the longest safe interval, nor does an exporter whose pieces have only coarse sums.
	if s.fileless() || s.role() == host.Exporting && s.Rotate > 0 && s.Export.Resolution >= time.Millisecond {
		s.Request.MaxRate = 1
	}
	if s.Ring > 0 {
		size := cmp.Or(float64(s.RingSize)/float64(len(gpus)), flight.DefaultSize)
		s.Request.MaxRate = min(s.Request.MaxRate, packingRatio*size/s.Ring.Seconds())
	}
	var plans []*plan.Plan
	s.Layouts = map[int][]*aqlprofile.Layout{}
	for _, gpu := range gpus {
		p, err := s.Request.Plan(gpu.Product, gpu.Index)
		if errors.Is(err, plan.ErrOtherDevices) {
			continue
		}
		for i := 0; err == nil && i < len(p.Layouts); i++ {
			err = s.SPM.Check(p.Layouts[i])
		}
		if err != nil && len(gpus) > 1 {
			return nil, fmt.Errorf("%v: %w", gpu, err)
		} else if err != nil {
			return nil, err
		}
		if caveat := gpu.Caveat(); caveat != "" {
			s.note(capture.NoteVirtualFunction, true, caveat)
		}
		for _, warning := range p.Warnings {
			s.note(capture.NotePlan, true, warning)
		}
		plans = append(plans, p)
		s.GPUs = append(s.GPUs, gpu)
		s.Layouts[gpu.Index] = p.Layouts
	}
	if len(plans) == 0 {
		return nil, fmt.Errorf("%w; 'rocspm devices' lists the indices", plan.ErrOtherDevices)
	}
	return plans, nil
}

// fileless reports whether the samples are only to be watched: no flag speaks of a file.
func (s *Setup) fileless() bool {
	wantsFile := len(s.Templates) > 0 || s.Directory != "" || s.WantsTable || s.Ring > 0 || s.Export.Resolution != 0 ||
		s.Rotate > 0
	return (s.OnlyLive || s.Prometheus != "") && !wantsFile
}

// name works out the paths of the outputs.
func (s *Setup) name(names host.Names) error {
	extension := ".spm"
	if s.WantsTable && s.Export.Resolution == 0 {
		extension = ".parquet"
	}
	if s.fileless() {
		return nil
	}
	if len(s.Templates) == 0 {
		s.Templates = []string{names.Default()}
		if s.Rotate > 0 {
			s.Templates = []string{names.Lasting()}
		}
	}
	directory, err := names.Expand(s.Directory)
	if err != nil {
		return usage.Errorf("%w", err)
	}
	for _, template := range s.Templates {
		path, err := names.Expand(template)
		if err != nil {
			return usage.Errorf("%w", err)
		}
		if path == write.Stdout {
			if err := s.streamToStdout(); err != nil {
				return err
			}
		}
		if directory != "" && !filepath.IsAbs(path) && path != write.Stdout {
			path = filepath.Join(directory, path)
		}
		// rocprofv3's names have no extension. A device or a pipe without one is refused below.
		info, err := os.Stat(path)
		bare := !host.HasExtension(template) && !strings.HasSuffix(template, "/") && write.CheckPath(path) != nil
		if bare && (err != nil || info.Mode().IsRegular() || info.IsDir()) {
			path += extension
		}
		if err := write.CheckPath(path); err != nil {
			return usage.Errorf("%w", err)
		}
		same := func(other string) bool { return filepath.Clean(other) == filepath.Clean(path) }
		if slices.ContainsFunc(s.Outputs, same) {
			return usage.Errorf("%s is named twice as an output", path)
		}
		// Any other folder that is missing is more likely a slip of the hand.
		if directory != "" || strings.Contains(template, "%") {
			s.Folders = append(s.Folders, filepath.Dir(path))
		}
		s.Outputs = append(s.Outputs, path)
		if (names.Job.Size > 1 || names.Job.Unranked) && !names.NamesRank(s.Directory+"/"+template) {
			s.SharedNames = append(s.SharedNames, path)
		}
	}
	if err := s.Export.CheckResolution(s.Outputs...); err != nil {
		return err
	}
	other := func(path string) bool { return !write.IsCapture(path) }
	if s.Rotate > 0 && (len(s.Outputs) > 1 || !isCaptureFile(s.Outputs[0])) {
		return usage.Errorf("--rotate takes one output, a file that ends in .spm: " +
			"'rocspm convert' makes tables of its pieces, one by one or together")
	}
	if s.Ring > 0 && !s.onlyRing() && slices.ContainsFunc(s.Outputs, other) {
		return usage.Errorf("with both --ring and --resolution, every output must end in .spm: convert them afterwards")
	}
	return write.CheckShape(s.Export.Shape, s.Outputs...)
}

// streamToStdout allows an Arrow stream there, if nothing else writes to it.
func (s *Setup) streamToStdout() error {
	switch {
	case len(s.Command) > 0:
		return usage.Errorf("standard output is the command's: name a file or a FIFO, or record without a command")
	case s.Ring > 0:
		return usage.Errorf("--ring numbers its snapshots, which standard output does not allow: name a file")
	case term.IsTerminal(s.Stdout) && !s.DryRun:
		return usage.Errorf("-o - writes a binary Arrow stream: send it to a pipe, or watch with 'rocspm top'")
	}
	s.Export.Stdout = s.Stdout
	return nil
}
