package plan

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/base/text"
)

func (r *jobReader) apply(s setting) {
	switch s.key {
	case "jobs":
		r.jobs(s.value, s.depth)
	case "spm", "pmc", "pmc_groups":
		r.passes(s)
	case "spm_sample_interval":
		r.single(&r.Interval, s, checkInterval)
	case "spm_sample_interval_unit":
		r.single(new(string), s, CheckIntervalUnit)
	case "output_directory":
		r.single(&r.OutputDirectory, s, nil)
	case "output_file":
		r.single(&r.OutputFile, s, nil)
	case "collection_period_unit":
		r.single(&r.CollectionPeriodUnit, s, nil)
	case "collection_period":
		r.list(&r.CollectionPeriods, s)
	case "spm_gpu_index":
		r.list(&r.GPUs, s)
	case "profile_mpi_ranks":
		r.list(&r.Ranks, s)
	case "spm_beta_enabled", "spm_device_mode": // how rocspm always works
	default:
		r.notef(s.value.Line, "%.40s does not apply%s", s.key, reason(s.key))
	}
}

// reason says why a key is ignored.
func reason(key string) string {
	known := []string{
		"jobs", "spm", "pmc", "pmc_groups", "spm_sample_interval", "spm_sample_interval_unit", "spm_gpu_index",
		"output_directory", "output_file", "collection_period", "collection_period_unit", "profile_mpi_ranks",
	}
	switch {
	case key == "kernel_trace", key == "marker_trace":
		return ": kernels and markers are recorded unless --no-trace is given"
	case strings.HasPrefix(key, "kernel_"):
		return ": the whole GPU is sampled, and the report divides it by kernel"
	case key == "spm_frequency":
		return ": give spm_sample_interval, in cycles"
	case key == "pmc_group_interval":
		return ": groups that do not fit together take turns by time"
	case key == "output_format":
		return ": the extension of -o picks the format"
	}
	if nearest := text.Nearest(key, known); nearest != "" {
		return " (is it " + nearest + "?)"
	}
	return " to rocspm"
}

// passes reads one pass, or a list of them.
func (r *jobReader) passes(s setting) {
	n := r.visit(s.value, s.depth)
	if n == nil {
		return
	}
	groups := []*yaml.Node{n}
	nested := len(n.Content) > 0 && n.Content[0].Kind == yaml.SequenceNode
	if n.Kind == yaml.SequenceNode && (nested || s.key == "pmc_groups") {
		groups = n.Content
	}
	for _, group := range groups {
		r.addPass(r.names(setting{s.key, group, s.depth}))
	}
}

// single sets a value of which a run has only one. The first job to give it wins.
func (r *jobReader) single(into *string, s setting, check func(string) error) {
	values := r.scalars(s)
	if len(values) == 0 {
		return
	}
	if len(values) > 1 {
		r.failf(s.value.Line, "%s takes one value, not %d", s.key, len(values))
	}
	value := strings.TrimSpace(values[0].Value)
	if check != nil {
		if values[0].Tag == "!!float" {
			value = strings.TrimSuffix(value, ".0")
		}
		if err := check(value); err != nil {
			r.failf(s.value.Line, "%s: %w", s.key, err)
		}
	}
	if *into == "" {
		*into = value
	} else if *into != value {
		r.notef(s.value.Line, "%s stays %.80q: all jobs share one run", s.key, *into)
	}
}

func (r *jobReader) list(into *[]string, s setting) {
	var words []string
	for _, name := range r.names(s) {
		words = append(words, name.Text)
	}
	if *into == nil {
		*into = words
	} else if !slices.Equal(*into, words) {
		r.notef(s.value.Line, "%s stays as an earlier job gave it: all jobs share one run", s.key)
	}
}

// checkInterval refuses, while the line is known, an interval that no product can take.
func checkInterval(interval string) error {
	const slowestClock = 1.7e9
	_, err := aqlprofile.ParseInterval(interval, counters.Product{ClockHz: slowestClock})
	return err
}

// CheckIntervalUnit refuses a value of rocprofv3's --spm-sample-interval-unit other than shader cycles.
func CheckIntervalUnit(unit string) error {
	if !strings.EqualFold(unit, "sclk_cycles") {
		return errors.New("these GPUs count the interval in sclk_cycles only; for a time, give the interval as in 10us")
	}
	return nil
}
