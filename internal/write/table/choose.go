package table

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/base/usage"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

// choose keeps the values that the options name, in that order, and then the options' own metrics.
func (s *Schema) choose(o *Options, headers []*capture.Header) error {
	if len(o.Columns) == 0 {
		s.values = slices.DeleteFunc(s.values, func(v value) bool { return !v.asked })
		return nil
	}
	patterns := strings.FieldsFunc(strings.Join(o.Columns, ","), func(r rune) bool {
		return r == ',' || r == ';' || r == '\uFEFF' || unicode.IsSpace(r)
	})
	if len(patterns) == 0 {
		return usage.Errorf("--columns names no column")
	}
	var chosen []value
	taken := make([]bool, len(s.values))
	take := func(wanted func(*value) bool) (found bool) {
		for i := range s.values {
			if wanted(&s.values[i]) {
				if !taken[i] {
					chosen = append(chosen, s.values[i])
				}
				taken[i] = true
				found = true
			}
		}
		return found
	}
	for _, pattern := range patterns {
		lower := strings.ToLower(pattern)
		if !take(func(v *value) bool { return v.matches(lower, o.Detail) }) && !s.isKey(lower) {
			return s.unknown(pattern, o, headers)
		}
	}
	take(func(v *value) bool { return v.isMetric() && defines(o.Metrics, v.Name) })
	s.values = chosen
	return nil
}

// matches takes a pattern in lower case. A counter's name stands for all its instances.
func (v *value) matches(pattern string, detail bins.Detail) bool {
	counter := strings.ToLower(v.counter)
	if pattern == counter+"_sum" || detail == bins.Instance && pattern == fmt.Sprintf("%s[%d]", counter, v.instance) {
		return counter != ""
	}
	return glob(pattern, strings.ToLower(v.Name)) || counter != "" && glob(pattern, counter)
}

// glob takes a malformed pattern to match nothing.
func glob(pattern, name string) bool {
	matched, _ := path.Match(pattern, name)
	return matched
}

// isKey reports whether a pattern names a column that every row has anyway.
func (s *Schema) isKey(pattern string) bool {
	return pattern == gpuField.Name || pattern == "host" && s.Fields[0] != gpuField ||
		slices.ContainsFunc(s.Fields[:s.shared], func(f columnar.Field) bool { return glob(pattern, f.Name) })
}

// unknown explains a pattern that matches no column.
func (s *Schema) unknown(pattern string, o *Options, headers []*capture.Header) error {
	lower := strings.ToLower(pattern)
	for _, other := range []Options{{Detail: bins.GPU}, {Detail: bins.Instance}} {
		there, err := newSchema(&other, false, headers)
		matches := func(v value) bool { return v.matches(lower, other.Detail) }
		if err == nil && (there.isKey(lower) || slices.ContainsFunc(there.values, matches)) {
			return usage.Errorf("--columns: %.80s is not in this table, but in that of --detail %s",
				pattern, Details[other.Detail])
		}
	}
	var names []string
	for _, v := range s.values {
		names = append(names, v.counter, v.Name)
	}
	for _, f := range s.Fields {
		names = append(names, f.Name)
	}
	if nearest := text.Nearest(pattern, names); nearest != "" {
		return usage.Errorf("--columns: nothing matches %.80q: did you mean %s?", pattern, nearest)
	}
	return usage.Errorf("--columns: nothing matches %.80q: the counters are %.1000s",
		pattern, strings.Join(counterNames(headers[0]), ", "))
}

func counterNames(h *capture.Header) (names []string) {
	for i := range h.Streams {
		for _, c := range bins.Counters(&h.Streams[i], bins.GPU) {
			names = append(names, c.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
