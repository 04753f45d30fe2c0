package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/base/term"
	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/ledger"
	"github.com/rocspm/rocspm/internal/reduce/steps"
)

// nameWidth is the most that a kernel's name takes of a sentence.
const nameWidth = 44

var partWords = map[steps.Part]string{
	steps.Part(ledger.VerdictMatrix): "matrix-bound", steps.Part(ledger.VerdictVector): "vector-bound",
	steps.Part(ledger.VerdictLDS): "LDS-bound", steps.Part(ledger.VerdictBandwidth): "memory-bound",
	steps.Part(ledger.VerdictMemoryPath): "memory path", steps.Part(ledger.VerdictLatency): "latency-bound",
	steps.Part(ledger.VerdictMixed): "at no one limit", steps.Part(ledger.VerdictTooShort): "too short to judge",
	steps.Unjudged: "no verdict", steps.Communication: "exposed communication", steps.Copy: "memory copies",
	steps.DispatchGap: "dispatch gaps", steps.HostWait: "waiting for the host", steps.Untraced: "untraced work",
}

func partTitle(p steps.Part) string { return cmp.Or(partWords[p], ledger.Verdict(p).Title()) }

func shortName(r *Report, name string) string {
	return term.ShortenMiddle(r.ShortName(name), nameWidth)
}

// stepRoom is how much is said of the steps.
type stepRoom struct{ parts, actions, causes, otherKinds int }

// ampleRoom is for a report whose length is not limited.
var ampleRoom = stepRoom{parts: len(steps.Parts), actions: 5, causes: 5, otherKinds: 8}

// stepSections says where the time of a step goes, what to change, and which steps were slow.
func stepSections(r *Report, room stepRoom) []Section {
	if len(r.StepKinds) == 0 {
		return nil
	}
	k := r.StepKinds[0]
	return slices.Concat([]Section{budgetSection(r, k, room.parts)}, actionSection(r, k, room.actions),
		slowSection(r, k, room.causes), otherKindsSection(r, room.otherKinds))
}

// kindTitle says how many steps there are, and how long they take.
func kindTitle(r *Report, k *job.StepKind) string {
	first, where := k.Patterns[0], ""
	fewest, most, p99 := first.Count, first.Count, int64(0)
	for _, p := range k.Patterns {
		fewest, most, p99 = min(fewest, p.Count), max(most, p.Count), max(p99, p.SteadyP99Ns)
	}
	if len(k.Patterns) > 1 {
		where = fmt.Sprintf(" on each of %d GPUs", len(k.Patterns))
		if slices.ContainsFunc(k.Patterns[1:], func(p *steps.Pattern) bool {
			return p.Capture == first.Capture && p.GPU == first.GPU
		}) {
			where = fmt.Sprintf(" in each of %d processes", len(k.Patterns))
		}
	} else if len(r.GPUs) > 1 {
		where = " on " + r.GPUOf(first).Label
	}
	if k.Name == steps.WholeRun {
		return fmt.Sprintf("No steps were found, so this is the whole run: %s%s, with %s",
			text.Duration(k.Steady.MeanNs), where, text.Plural(int(first.Kernels), "kernel"))
	}
	title := text.Plural(int(most), "step")
	if fewest < most {
		title = text.Count(fewest) + " to " + title
	}
	if steps.Unnumbered(k.Name) != "step" {
		title += " (" + term.Shorten(k.Name, 30) + ")"
	}
	title += " of " + text.Duration(k.Steady.MeanNs)
	if most > 1 {
		title += " (p99 " + text.Duration(p99) + ")"
	}
	return fmt.Sprintf("%s%s, with %s in each", title, where, text.Plural(int(first.Kernels), "kernel"))
}

func budgetSection(r *Report, k *job.StepKind, rows int) Section {
	t := Table{Header: []string{"time goes to", "time", "share", "", "most of it in"}, Numeric: span(1, 2),
		Labels: []int{4}}
	add := func(title string, ns int64, kernels string) {
		const barWidth = 12
		share := float64(ns) / float64(max(k.Steady.MeanNs, 1))
		bar := strings.Repeat("█", int(math.Round(share*barWidth)))
		t.Rows = append(t.Rows, []string{title, text.Duration(ns), text.WholePercent(share), bar, kernels})
	}
	parts, restNs := k.Steady.Budget.Sorted(), k.Steady.MeanNs
	for i, part := range parts {
		ns := k.Steady.Budget[part]
		if i > 0 && i < len(parts)-1 && (i >= rows-1 || 100*ns < k.Steady.MeanNs) {
			add(fmt.Sprintf("%d other parts", len(parts)-i), restNs, "")
			break
		}
		add(partTitle(part), ns, leadingKernel(r, k, part))
		restNs -= ns
	}
	t.dropEmpty()
	s := Section{Title: kindTitle(r, k), Tables: []Table{t}}
	sentences := slices.Concat(spreadWords(r, k), energyWords(k), warmupWords(k), outsideWords(r))
	if sentences != nil {
		s.Notes = []string{strings.Join(sentences, " ")}
	}
	return s
}

// leadingKernel names the kernel with the most time in a part of the budget.
func leadingKernel(r *Report, k *job.StepKind, part steps.Part) string {
	uses := slices.DeleteFunc(slices.Clone(k.Uses), func(u steps.Use) bool { return u.Part != part || u.Ns == 0 })
	switch len(uses) {
	case 0:
		return ""
	case 1:
		return shortName(r, uses[0].Name)
	}
	return fmt.Sprintf("%s +%d", term.ShortenMiddle(r.ShortName(uses[0].Name), nameWidth-4), len(uses)-1)
}

func warmupWords(k *job.StepKind) []string {
	p := slices.MaxFunc(k.Patterns, func(a, b *steps.Pattern) int { return cmp.Compare(a.WarmupNs, b.WarmupNs) })
	switch p.Warmup {
	case 0:
		return nil
	case 1:
		return []string{fmt.Sprintf("The first step took %s, and is left out as warm-up.", text.Duration(p.WarmupNs))}
	}
	return []string{fmt.Sprintf("The first %d steps took %s, and are left out as warm-up.",
		p.Warmup, text.Duration(p.WarmupNs))}
}

// energyWords gives the energy of a step, if it is known on every GPU.
func energyWords(k *job.StepKind) []string {
	var joules, count float64
	for _, p := range k.Patterns {
		if p.Steady.Energy == nil {
			return nil
		}
		steady := float64(p.Count - p.Warmup)
		joules, count = joules+*p.Steady.Energy*steady, count+steady
	}
	words := fmt.Sprintf("It takes %s", text.SI(joules/count, "J"))
	if len(k.Patterns) > 1 {
		words += " on each GPU, on average"
	}
	return []string{words + "."}
}

// spreadWords tells of GPUs whose steps differ in length.
func spreadWords(r *Report, k *job.StepKind) []string {
	shorter := func(a, b *steps.Pattern) int { return cmp.Compare(a.Steady.MeanNs, b.Steady.MeanNs) }
	low, high := slices.MinFunc(k.Patterns, shorter), slices.MaxFunc(k.Patterns, shorter)
	if float64(high.Steady.MeanNs) < (1+noticeFrom)*float64(low.Steady.MeanNs) {
		return nil
	}
	return []string{fmt.Sprintf("That is the mean, between %s on %s and %s on %s.",
		text.Duration(low.Steady.MeanNs), r.GPUOf(low).Label, text.Duration(high.Steady.MeanNs), r.GPUOf(high).Label)}
}

// outsideWords tells of a fair share of the time that is in no step.
func outsideWords(r *Report) []string {
	p := r.StepKinds[0].Patterns[0]
	if 10*p.OutsideNs < p.TotalNs() {
		return nil
	}
	return []string{fmt.Sprintf("Another %s is in no step.", text.Duration(p.OutsideNs))}
}

func actionSection(r *Report, k *job.StepKind, most int) []Section {
	s := Section{Title: "To gain most, in each step"}
	if k.Name == steps.WholeRun {
		s.Title = "To gain most"
	}
	for _, a := range k.Actions[:min(len(k.Actions), most)] {
		s.Cards = append(s.Cards, Card{
			Title: fmt.Sprintf("up to %s: %s", text.Duration(a.SavesNs), term.ShortenMiddle(a.Subject, 80)),
			Lines: []string{a.Advice},
		})
	}
	// What cannot be judged may hide the greatest gain of all.
	if 4*k.Steady.Budget[steps.Unjudged] > k.Steady.MeanNs {
		at := slices.IndexFunc(k.Uses, func(u steps.Use) bool { return u.Part == steps.Unjudged })
		for i := 0; at >= 0 && i < len(r.KernelsByName); i++ {
			if e := &r.KernelsByName[i]; e.Name == k.Uses[at].Name {
				why := slices.Concat(diagnosis(e).Advice, diagnosis(e).Evidence, []string{""})[0]
				s.notef("Kernels with no verdict may have more to gain, above all %s. %s", shortName(r, e.Name), why)
			}
		}
	}
	if 10*k.Steady.Budget[steps.Untraced] > k.Steady.MeanNs {
		s.notef("What the untraced work has to gain cannot be told. Trace all the kernels to find out.")
	}
	for part, cure := range map[ledger.Verdict]string{
		ledger.VerdictBandwidth: "fewer bytes will help, by fusion or narrower types",
		ledger.VerdictMatrix:    "less work or a narrower type will help",
	} {
		if nearLimit(k, steps.Part(part)) {
			s.notef("The %s kernels are near their limit: only %s.", partTitle(steps.Part(part)), cure)
		}
	}
	if s.Cards == nil && s.Notes == nil {
		s.Lead = "The counters show nothing to gain by tuning: only less work or narrower types will help."
		if 4*k.Steady.Budget[steps.Part(ledger.VerdictTooShort)] > k.Steady.MeanNs {
			s.Lead = "Many kernels are too short to judge: fuse them, or use a shorter --interval."
		}
	}
	return []Section{s}
}

// nearLimit reports whether a part takes over half of a step, and tuning has little to gain in it.
func nearLimit(k *job.StepKind, part steps.Part) bool {
	ns, savedNs := k.Steady.Budget[part], int64(0)
	for _, a := range k.Actions {
		if a.Part == part {
			savedNs += a.SavesNs
		}
	}
	return 2*ns > k.Steady.MeanNs && 10*savedNs < ns
}

// slowSection has a line for each reason for which steps were slow.
func slowSection(r *Report, k *job.StepKind, most int) []Section {
	type pooled struct {
		steps.Cause
		slowest *steps.Pattern
	}
	var causes []pooled
	var count int64
	for _, p := range k.Patterns {
		for _, c := range p.Causes {
			count += c.Count
			at := slices.IndexFunc(causes, func(o pooled) bool { return o.Part == c.Part && o.Kernel == c.Kernel })
			if at < 0 {
				causes = append(causes, pooled{c, p})
				continue
			}
			sum := &causes[at]
			if c.Count, c.ExcessNs = c.Count+sum.Count, c.ExcessNs+sum.ExcessNs; c.SlowestNs > sum.SlowestNs {
				*sum = pooled{c, p}
			}
			sum.Count, sum.ExcessNs = c.Count, c.ExcessNs
		}
	}
	if count == 0 {
		return nil
	}
	slices.SortStableFunc(causes, func(a, b pooled) int { return cmp.Compare(b.ExcessNs, a.ExcessNs) })
	s := Section{Title: text.Plural(int(count), "slow step")}
	if len(k.Patterns) > 1 {
		s.Title += ", counted on each GPU"
	}
	if len(causes) > most {
		s.Title += fmt.Sprintf(", with %d causes", len(causes))
	}
	for _, c := range causes[:min(len(causes), most)] {
		g := r.GPUOf(c.slowest)
		when := moment(c.SlowestBeginNs-g.Capture.StartNs, c.SlowestNs)
		if len(r.GPUs) > 1 {
			when += " on " + g.Label
		}
		s.Items = append(s.Items, fmt.Sprintf("%s x +%s: %s (worst at %s)",
			text.Count(c.Count), text.Duration(c.ExcessNs/c.Count), causeWords(r, &c.Cause), when))
	}
	return []Section{s}
}

func causeWords(r *Report, c *steps.Cause) string {
	kernel := term.ShortenMiddle(r.ShortName(c.Kernel), nameWidth-8)
	switch {
	case c.Kernel == "" && c.Part == steps.HostWait:
		return "the host was late at many launches"
	case c.Kernel == "":
		return "more time went to: " + partTitle(c.Part)
	case c.Part == steps.HostWait:
		return "the host was late before " + kernel
	case c.Part == steps.DispatchGap:
		return kernel + " waited in its queue"
	}
	return kernel + " took longer"
}

// otherKindsSection has a line for each of the kinds of step after the first.
func otherKindsSection(r *Report, most int) []Section {
	others := r.StepKinds[1:]
	if len(others) == 0 {
		return nil
	}
	s := Section{Title: "Other steps"}
	for _, k := range others[:min(len(others), most)] {
		var parts []string
		for _, part := range k.Steady.Budget.Sorted() {
			if share := float64(k.Steady.Budget[part]) / float64(k.Steady.MeanNs); share >= 0.2 && len(parts) < 2 {
				parts = append(parts, partTitle(part)+" "+text.WholePercent(share))
			}
		}
		item := strings.TrimSuffix(kindTitle(r, k)+": "+strings.Join(parts, ", "), ": ") + "."
		if len(k.Actions) > 0 && most > 1 {
			a := &k.Actions[0]
			item += fmt.Sprintf(" Most to gain, up to %s: %s.", text.Duration(a.SavesNs),
				term.ShortenMiddle(a.Subject, 80))
		}
		s.Items = append(s.Items, item)
	}
	if len(others) > most {
		s.Title += fmt.Sprintf(", of %d kinds", len(others))
	}
	return []Section{s}
}
