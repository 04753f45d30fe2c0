package plan

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/base/text"
)

var yamlError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

// readYAML reads JSON too, which is a subset.
func (r *jobReader) readYAML(source string) error {
	decoder := yaml.NewDecoder(strings.NewReader(source))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return r.syntaxError(source, err)
		}
		if err := r.jobs(document.Content[0], 0); err != nil {
			return err
		}
	}
}

func (r *jobReader) syntaxError(source string, err error) error {
	parts := yamlError.FindStringSubmatch(err.Error())
	number, _ := strconv.Atoi(parts[1]) // the parser gives none for the first line
	lines := strings.Split(source, "\n")
	number = min(max(number, 1), len(lines))
	cure := ""
	if strings.HasPrefix(strings.TrimLeft(lines[number-1], " "), "\t") && strings.Contains(parts[2], "character") {
		cure = "; indent YAML with spaces, not tabs"
	}
	return r.errorf(number, "bad syntax in or just after %.60q: %.200s%s", lines[number-1], parts[2], cure)
}

// visit resolves an alias, and enforces the limits.
func (r *jobReader) visit(n *yaml.Node, depth int) (*yaml.Node, error) {
	if depth > maxJobDepth {
		return nil, r.errorf(n.Line, "nested more than %d deep", maxJobDepth)
	}
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	return n, r.count(n.Line)
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// jobs reads a job, a list of them, or an object that holds either under "jobs".
func (r *jobReader) jobs(n *yaml.Node, depth int) error {
	n, err := r.visit(n, depth)
	switch {
	case err != nil || isNull(n):
		return err
	case n.Kind == yaml.ScalarNode:
		return r.errorf(n.Line, "expected a job, as in 'jobs: [{spm: [SQ_WAVES]}]', and found %.40q", n.Value)
	case n.Kind == yaml.SequenceNode:
		for _, job := range n.Content {
			if err := r.jobs(job, depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	settings, err := r.settings(n, depth)
	for i := 0; i < len(settings) && err == nil; i++ {
		err = r.apply(settings[i], depth+1)
	}
	return err
}

// setting is one key of a job.
type setting struct {
	key   string // in lower case, with underscores
	line  int
	value *yaml.Node
}

// settings returns the keys of a mapping, with those that YAML's << merges into it.
func (r *jobReader) settings(n *yaml.Node, depth int) ([]setting, error) {
	n, err := r.visit(n, depth)
	if err != nil {
		return nil, err
	}
	var own []setting
	var merges []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		if n.Kind != yaml.MappingNode {
			merges = append(merges, pair...)
			continue
		}
		s := setting{strings.ReplaceAll(strings.ToLower(strings.Trim(pair[0].Value, " -")), "-", "_"), pair[0].Line, pair[1]}
		if err := r.count(s.line); err != nil {
			return nil, err
		} else if s.key == "<<" {
			merges = append(merges, s.value)
		} else if lines[s.key] > 0 {
			return nil, r.errorf(s.line, "%.40s was already given on line %d", s.key, lines[s.key])
		} else {
			own, lines[s.key] = append(own, s), s.line
		}
	}
	for _, merge := range merges {
		merged, err := r.settings(merge, depth+1)
		if err != nil {
			return nil, err
		}
		for _, s := range merged {
			if lines[s.key] == 0 {
				own, lines[s.key] = append(own, s), s.line
			}
		}
	}
	return own, nil
}

// scalars returns a value, or the values of a list, leaving out nulls.
func (r *jobReader) scalars(key string, n *yaml.Node, depth int) ([]*yaml.Node, error) {
	n, err := r.visit(n, depth)
	switch {
	case err != nil || isNull(n):
		return nil, err
	case n.Kind == yaml.ScalarNode:
		return []*yaml.Node{n}, nil
	case n.Kind == yaml.MappingNode:
		return nil, r.errorf(n.Line, "%s takes a value or a list of values, not keys (is there a space after a colon?)", key)
	}
	var all []*yaml.Node
	for _, item := range n.Content {
		more, err := r.scalars(key, item, depth+1)
		if err != nil {
			return nil, err
		}
		all = append(all, more...)
	}
	return all, nil
}

func (r *jobReader) names(key string, n *yaml.Node, depth int) ([]Name, error) {
	values, err := r.scalars(key, n, depth)
	var names []Name
	for _, value := range values {
		for _, word := range Words(value.Value) {
			if err := r.count(value.Line); err != nil {
				return nil, err
			}
			names = append(names, Name{Text: word, Where: r.where(value.Line)})
		}
	}
	return names, err
}

func (r *jobReader) apply(s setting, depth int) error {
	switch s.key {
	case "jobs":
		return r.jobs(s.value, depth)
	case "spm", "pmc", "pmc_groups":
		return r.passes(s, depth)
	case "spm_sample_interval":
		return r.single(&r.Interval, s, depth, checkInterval)
	case "spm_sample_interval_unit":
		return r.single(new(string), s, depth, CheckIntervalUnit)
	case "output_directory":
		return r.single(&r.OutputDirectory, s, depth, nil)
	case "output_file":
		return r.single(&r.OutputFile, s, depth, nil)
	case "collection_period_unit":
		return r.single(&r.CollectionPeriodUnit, s, depth, nil)
	case "collection_period":
		return r.list(&r.CollectionPeriods, s, depth)
	case "spm_gpu_index":
		return r.list(&r.GPUs, s, depth)
	case "profile_mpi_ranks":
		return r.list(&r.Ranks, s, depth)
	case "spm_beta_enabled", "spm_device_mode": // how rocspm always works
	default:
		r.notef(s.line, "%.40s does not apply%s", s.key, reason(s.key))
	}
	return nil
}

// reason says why a key is passed over.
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
	case key == "output_format":
		return ": the extension of -o picks the format"
	}
	if nearest := text.Nearest(key, known); nearest != "" {
		return " (is it " + nearest + "?)"
	}
	return " to rocspm"
}

func (r *jobReader) passes(s setting, depth int) error {
	value, err := r.visit(s.value, depth)
	if err != nil {
		return err
	}
	groups := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode && (s.key == "pmc_groups" || len(value.Content) > 0 && value.Content[0].Kind == yaml.SequenceNode) {
		groups = value.Content
	}
	for _, group := range groups {
		pass, err := r.names(s.key, group, depth)
		if err != nil {
			return err
		}
		r.addPass(pass)
	}
	return nil
}

// single sets a value that one run has only one of. The first job to give it wins.
func (r *jobReader) single(into *string, s setting, depth int, check func(string) error) error {
	values, err := r.scalars(s.key, s.value, depth)
	if err != nil || len(values) == 0 {
		return err
	}
	if len(values) > 1 {
		return r.errorf(s.line, "%s takes one value, not %d", s.key, len(values))
	}
	value := strings.TrimSpace(values[0].Value)
	if check != nil {
		if values[0].Tag == "!!float" {
			value = strings.TrimSuffix(value, ".0")
		}
		if err := check(value); err != nil {
			return r.errorf(s.line, "%s: %w", s.key, err)
		}
	}
	if *into == "" {
		*into = value
	} else if *into != value {
		r.notef(s.line, "%s stays %.80q: all jobs share one run", s.key, *into)
	}
	return nil
}

func (r *jobReader) list(into *[]string, s setting, depth int) error {
	names, err := r.names(s.key, s.value, depth)
	var words []string
	for _, name := range names {
		words = append(words, name.Text)
	}
	if *into == nil {
		*into = words
	} else if !slices.Equal(*into, words) {
		r.notef(s.line, "%s stays as an earlier job gave it: all jobs share one run", s.key)
	}
	return err
}

// checkInterval refuses, while the line is known, an interval that no product can take.
func checkInterval(text string) error {
	const slowestClock = 1.7e9
	_, err := aqlprofile.ParseInterval(text, counters.Product{ClockHz: slowestClock})
	return err
}

// CheckIntervalUnit refuses a value of rocprofv3's --spm-sample-interval-unit other than shader cycles.
func CheckIntervalUnit(unit string) error {
	if !strings.EqualFold(unit, "sclk_cycles") {
		return errors.New("these GPUs count the interval in sclk_cycles only; for a time, give the interval as in 10us")
	}
	return nil
}
