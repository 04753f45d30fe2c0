package table

import (
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/usage"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/capture/metrics"
	"github.com/rocspm/rocspm/internal/reduce/bins"
	"github.com/rocspm/rocspm/internal/write/columnar"
)

func metricName(definition string) string {
	name, _, _ := strings.Cut(definition, "=")
	return strings.TrimSpace(name)
}

// defines reports whether one of the definitions is of that name.
func defines(definitions []string, name string) bool {
	return slices.ContainsFunc(definitions, func(d string) bool { return strings.EqualFold(metricName(d), name) })
}

// Definitions returns the header's metrics together with the user's own. It fails with an
// usage.Error if one of those is malformed, or no GPU has its counters.
func Definitions(h *capture.Header, own []string) ([]string, error) {
	if len(own) == 0 {
		return h.Metrics, nil
	}
	o := Options{Detail: bins.GPU, Metrics: own}
	return o.definitions(h), new(Schema).addMetrics(&o, []*capture.Header{h})
}

// definitions returns the header's metrics and the options', which take the place of a namesake.
func (o *Options) definitions(h *capture.Header) []string {
	all := slices.Clone(h.Metrics)
	for _, own := range o.Metrics {
		namesake := func(d string) bool { return strings.EqualFold(metricName(d), metricName(own)) }
		if i := slices.IndexFunc(h.Metrics, namesake); i >= 0 {
			all[i] = own
		} else {
			all = append(all, own)
		}
	}
	return all
}

func (o *Options) newMetrics(h *capture.Header, gpu int) (*bins.Metrics, error) {
	m, err := bins.NewMetrics(h, gpu, o.Detail, o.definitions(h))
	if err != nil {
		return nil, usage.Errorf("%w", err)
	}
	if o.Detail == bins.GPU {
		m.AddSensed(metrics.SensedOn(h.Device(gpu), o.definitions(h)))
	}
	return m, nil
}

// addMetrics adds every metric that some GPU's counters allow.
func (s *Schema) addMetrics(o *Options, headers []*capture.Header) error {
	for _, h := range headers {
		for _, device := range h.Devices {
			m, err := o.newMetrics(h, device.Index)
			if err != nil {
				return err
			}
			for _, metric := range m.List {
				field := columnar.Field{Name: metric.Name, Type: columnar.Float64, Nullable: true, Unit: metric.Unit}
				v := value{Field: field, asked: o.Detail == bins.GPU || metric.User}
				if metric.User {
					v.formula = strings.ToLower(strings.Join(strings.Fields(metric.Formula), ""))
				}
				if i := find(s.values, v.Name); i < 0 {
					s.values = append(s.values, v)
				} else if s.values[i].formula != v.formula {
					return usage.Errorf("the captures define the metric %s in different ways: "+
						"settle it with --metric %[1]s=EXPRESSION", v.Name)
				}
			}
		}
	}
	for _, definition := range o.Metrics {
		if find(s.values, metricName(definition)) < 0 {
			return o.explainMissing(headers[0], definition)
		}
	}
	return nil
}

// find returns the position of a metric, or -1.
func find(values []value, name string) int {
	return slices.IndexFunc(values, func(v value) bool { return v.isMetric() && strings.EqualFold(v.Name, name) })
}

// explainMissing says why no stream can have one of the options' metrics.
func (o *Options) explainMissing(h *capture.Header, definition string) error {
	name := metricName(definition)
	if len(h.Streams) == 0 {
		return usage.Errorf("metric %.80s: the recording has no counters", name)
	}
	var counters []string
	for i := range h.Streams {
		counters = append(counters, bins.WholeCounters(&h.Streams[i])...)
	}
	device, all := *h.Device(h.Streams[0].GPU), o.definitions(h)
	allowed, _ := metrics.For(device, counters, all) // Check repeats its error
	all = slices.DeleteFunc(all, func(d string) bool {
		return d != definition && metrics.Find(allowed, metricName(d)) == nil
	})
	if err := metrics.Check(device, counters, all); err != nil {
		return usage.Errorf("%w", err)
	}
	return usage.Errorf("metric %s: its counters were never sampled at the same time: "+
		"give it to record, which keeps them together", name)
}
