package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

// unit is counters that must be sampled at the same time.
type unit struct {
	// flag and word are how a user would ask for the unit, such as -e and TCC_HIT.
	flag, word string
	// metric is the unit's name if it is a metric.
	metric  string
	options []option
}

// option is one way to record a unit.
type option struct {
	events []counters.Event
	loss   int
}

// resolver looks names up for one GPU.
type resolver struct {
	product counters.Product
	gpu     int
	choices map[string][]metrics.Choice
	metrics func() []metrics.Metric
	units   []unit
	notes   []string
}

// splitWords splits lists of names at commas and spaces.
func splitWords(lists ...string) []string {
	return strings.FieldsFunc(strings.Join(lists, " "), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

func resolve(r Request, product counters.Product, gpu int) (*resolver, error) {
	if err := product.Validate(); err != nil {
		return nil, err
	}
	choices, err := metrics.Choices(deviceOf(product), counterNames(product), r.Metrics)
	if err != nil {
		return nil, err
	}
	res := &resolver{product: product, gpu: gpu, choices: choices}
	res.metrics = sync.OnceValue(func() []metrics.Metric { return Metrics(product) })
	words, presets := splitWords(r.Events...), splitWords(r.Presets...)
	switch {
	case len(r.Events) > 0 && len(words) == 0, len(r.Presets) > 0 && len(presets) == 0:
		return nil, errors.New("-e or --preset names nothing: leave it out to record the default preset")
	case len(words)+len(presets)+len(r.Passes)+len(r.Metrics) == 0:
		presets = []string{cmp.Or(r.Fallback, metrics.DefaultPreset)}
	}
	for _, word := range words {
		if err := res.addName(Name{Text: word}); err != nil {
			return nil, err
		}
	}
	for _, name := range presets {
		if err := res.addPreset(name); err != nil {
			return nil, err
		}
	}
	for _, pass := range r.Passes {
		if err := res.addPass(pass, len(r.Passes) > 1); err != nil {
			return nil, err
		}
	}
	for _, definition := range r.Metrics {
		name, _, _ := strings.Cut(definition, "=")
		if err := res.addMetric("--metric", text.Command([]string{definition}), strings.TrimSpace(name)); err != nil {
			return nil, err
		}
	}
	if len(res.units) == 0 {
		return nil, ErrOtherDevices
	}
	return res, nil
}

func (r *resolver) notef(at Name, format string, args ...any) {
	note := fmt.Sprintf(format, args...)
	if at.Where != "" {
		note = at.Where + ": " + note
	}
	if !slices.Contains(r.notes, note) {
		r.notes = append(r.notes, note)
	}
}

// add keeps a unit unless it is a repeat.
func (r *resolver) add(u unit) {
	if !slices.ContainsFunc(r.units, func(old unit) bool { return old.flag == u.flag && old.word == u.word }) {
		r.units = append(r.units, u)
	}
}

func (r *resolver) addCounters(flag, word string, names ...string) error {
	events, err := r.product.Events(names...)
	if err == nil {
		r.add(unit{flag: flag, word: word, options: []option{{events: events}}})
	}
	return err
}

func (r *resolver) addMetric(flag, word, name string) error {
	u := unit{flag: flag, word: word, metric: name}
	for _, choice := range r.choices[strings.ToLower(name)] {
		events, err := r.product.Events(choice.Counters...)
		if err != nil {
			return err
		}
		u.options = append(u.options, option{events, choice.Loss})
	}
	r.add(u)
	return nil
}

func (r *resolver) addPreset(name string) error {
	for _, p := range metrics.Presets(r.product.Target) {
		if strings.EqualFold(p.Name, name) {
			return r.addCounters("--preset", p.Name, presetCounters(r.product, p)...)
		}
	}
	return fmt.Errorf("unknown preset %.80q: use one of %s", name, strings.Join(metrics.PresetNames(), ", "))
}

// addPass adds a file's names, and ties them into one unit if asked to and they fit together.
func (r *resolver) addPass(pass []Name, tie bool) error {
	earlier := r.units
	r.units = nil
	for _, name := range pass {
		if err := r.addName(name); err != nil {
			return fmt.Errorf("%s: %w", name.Where, err)
		}
	}
	units := r.units
	r.units = earlier
	if tie && len(units) > 1 {
		if groups, err := pack(r.product, units); err == nil && len(groups) == 1 {
			var words []string
			for _, u := range units {
				words = append(words, u.word)
			}
			r.add(unit{flag: "-e", word: strings.Join(words, ","), options: []option{{events: groups[0].events}}})
		}
	}
	for _, u := range units {
		r.add(u)
	}
	return nil
}

func (r *resolver) addName(n Name) error {
	name, qualifier, qualified := strings.Cut(n.Text, ":")
	if qualified {
		digits, ok := strings.CutPrefix(strings.ToLower(qualifier), "device=")
		gpu, err := strconv.ParseUint(digits, 10, 31)
		if !ok || err != nil {
			return fmt.Errorf("cannot read %.80q: a name may end in one [instance], then :device=N", n.Text)
		}
		if int(gpu) != r.gpu {
			return nil
		}
	}
	lower, upper := strings.ToLower(name), strings.ToUpper(name)
	if r.choices[lower] != nil {
		return r.addMetric("-e", lower, lower)
	}
	if metrics.IsSensed(name) { // It is recorded in any case, for as long as some counter is.
		return r.addCounters("-e", lower, metrics.ClockCounter)
	}
	if ours, difference := metrics.FromAMD(name); r.choices[ours] != nil {
		r.notef(n, "%s is recorded as %s%s", name, ours, r.describe(ours, difference))
		return r.addMetric("-e", ours, ours)
	}
	counter := r.counterFor(upper)
	if s, ok := substitutes[counter]; ok {
		return r.addSubstitute(n, name, s)
	}
	if counter != upper && counter+"_SUM" != upper {
		r.notef(n, "%s is recorded as %s, with a column for each instance", name, counter)
	}
	counter = r.inOneXCC(n, counter)
	if err := r.addCounters("-e", counter, counter); err != nil {
		return r.explain(name, err)
	}
	return nil
}

// describe says how to read a metric, for a user who knows it by AMD's name.
func (r *resolver) describe(name, difference string) (words string) {
	switch m := metrics.Find(r.metrics(), name); {
	case m.Ratio && strings.Contains(m.Formula, "per_cycle"):
		words = ", a fraction of elapsed time"
	case m.Ratio:
		words = ", a fraction"
	case m.Unit != "":
		words = ", in " + m.Unit
	}
	if difference != "" {
		words += ": " + difference
	}
	return words
}

// explain improves the error for a name that is no counter, when the user meant something else.
func (r *resolver) explain(name string, err error) error {
	lower := strings.ToLower(name)
	if strings.HasPrefix(lower, "grbm_") {
		return fmt.Errorf("SPM cannot sample %.80q or the rest of block GRBM: "+
			"SQ_CYCLES counts elapsed cycles, and CPF_CPF_STAT_BUSY busy ones", name)
	}
	if slices.Contains(metrics.PresetNames(), lower) {
		return fmt.Errorf("%s is a preset: use --preset %s", name, lower)
	}
	names := append(counterNames(r.product), slices.Sorted(maps.Keys(r.choices))...)
	if nearest := text.Nearest(name, names); r.choices[nearest] != nil {
		return fmt.Errorf("unknown counter or metric %.80q on %s: did you mean %s?", name, r.product.Name, nearest)
	}
	return err
}
