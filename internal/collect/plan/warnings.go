package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/aqlprofile"
	"github.com/rocspm/rocspm/counters"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture/metrics"
)

func (p *Plan) warnf(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(p.Warnings, warning) {
		p.Warnings = append(p.Warnings, warning)
	}
}

// warnApproximate covers the metrics that were asked for by name. Reports label the others.
func (p *Plan) warnApproximate(g group) {
	available := p.metricsOf(p.Layouts[len(p.Layouts)-1])
	for _, u := range g.units {
		if m := metrics.Find(available, u.metric); m != nil && m.Approximate != "" {
			p.warnf("%s is approximate: it %s", m.Name, m.Approximate)
		}
	}
}

// ringSlack is what the driver keeps spare for a segment that overruns the end of its ring.
const ringSlack = 1024

func (p *Plan) warnLimits(l *aqlprofile.Layout) {
	var saturating, wrapping, unconfirmed []sampledCounter
	for _, c := range sampled(l) {
		switch risky := l.Interval > safeInterval(p.Product, c); {
		case risky && c.Block == "SQ" && c.bits == 16:
			wrapping = append(wrapping, c)
		case risky:
			saturating = append(saturating, c)
		}
		if c.Kind != counters.Count {
			unconfirmed = append(unconfirmed, c)
		}
	}
	if saturating != nil {
		p.warnf("at %d cycles %s can saturate, which reads low and is flagged: %s",
			l.Interval, namesOf(saturating), p.cure(saturating))
	}
	if wrapping != nil {
		p.warnf("at %d cycles %s can wrap, with no sign of it: use --sq-bits 32; %s",
			l.Interval, namesOf(wrapping), p.cure(wrapping))
	}
	if unconfirmed != nil {
		p.warnf("%s: what level and accumulating counters yield under SPM is unconfirmed", namesOf(unconfirmed))
	}
	if rate := dataRate(l); rate > riskyRate {
		p.warnf("at %d cycles the GPU sends %s, so samples may be lost: use a longer --interval or fewer counters",
			l.Interval, text.SI(rate, "B/s"))
	}
	if l.SegmentSize() > ringSlack {
		p.warnf("a sample has %d bytes, and that samples over %d survive the end of the driver's "+
			"ring is unconfirmed: fewer TA, TD and TCP counters make it smaller",
			l.SegmentSize(), ringSlack)
	}
}

func (p *Plan) cure(risky []sampledCounter) string {
	safe := aqlprofile.MaxInterval
	for _, c := range risky {
		safe = min(safe, safeInterval(p.Product, c))
	}
	if safe < shortestUseful {
		return "no practical interval rules that out"
	}
	return fmt.Sprintf("--interval %d or less is safe", safe)
}

func namesOf(cs []sampledCounter) string {
	names := make([]string, len(cs))
	for i, c := range cs {
		names[i] = c.Name
	}
	return strings.Join(names, ", ")
}
