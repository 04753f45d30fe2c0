package html

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/reduce/job"
	"github.com/rocspm/rocspm/internal/reduce/steps"
	"github.com/rocspm/rocspm/internal/write/report"
)

// maxSlow is how many slow steps of a kind are explained.
const maxSlow = 400

// stepCard is what the template shows of one kind of step.
type stepCard struct {
	report.Steps
	// Parts has the pieces of the budget's bar, the longest first.
	Parts []part
	// ActionIDs has that of the row of each of Actions.Cards.
	ActionIDs []string
	// Repeats is false if the whole run stands in place of steps.
	Repeats bool
}

type part struct {
	ID, Title, Time, Share string
	Part                   steps.Part
	Percent                float64
}

// stepKind is what the script has of one kind of step.
type stepKind struct {
	Series []stepSeries `json:"series"`
	// Choices has the rows of its actions, and of the parts of its budget.
	Choices []row `json:"choices"`
}

// stepSeries is the steps of one steps.Pattern.
type stepSeries struct {
	// GPU is a position among the page's.
	GPU int `json:"gpu"`
	// Steps has three numbers for each: its distance on the page's axis from the end of the one before, its length,
	// and its number, less that of the one before.
	Steps []int64 `json:"steps"`
	// Count is more than Steps has, if those are an even sample.
	Count  int64      `json:"count"`
	Warmup int64      `json:"warmup"`
	Median int64      `json:"median"`
	Slow   []slowStep `json:"slow"`
}

type slowStep struct {
	Number int64 `json:"number"`
	Begin  int64 `json:"begin"`
	End    int64 `json:"end"`
	// Usual has the beginning and end of the nearest step of a usual length, or nothing.
	Usual []int64 `json:"usual"`
	Cause string  `json:"cause"`
	// Kernel is the ID of the one that Cause names, or empty.
	Kernel string `json:"kernel"`
	// Excess has the title of each part that took longer than in the median step, and by how much.
	Excess [][2]string `json:"excess"`
}

func (m *model) addSteps(p *Page, offsets []int64, b budget) {
	for i, words := range report.StepsOf(p.Report) {
		k := p.Report.StepKinds[i]
		card := stepCard{Steps: words, Repeats: k.Name != steps.WholeRun}
		kind := stepKind{Series: []stepSeries{}, Choices: []row{}}
		for _, name := range k.Steady.Budget.Sorted() {
			ns, id := k.Steady.Budget[name], fmt.Sprintf("part-%d-%s", i, name)
			share := float64(ns) / float64(k.Steady.MeanNs)
			piece := part{
				id, report.PartTitle(name), text.Duration(ns), text.WholePercent(share), name,
				float64(int(1000*share+0.5)) / 10,
			}
			card.Parts, kind.Choices = append(card.Parts, piece), append(kind.Choices, partRow(p.Report, k, piece))
		}
		for n, words := range words.Actions.Cards {
			choice := actionRow(p.Report, k, fmt.Sprintf("action-%d-%d", i, n), words, k.Actions[n].Kernels)
			card.ActionIDs, kind.Choices = append(card.ActionIDs, choice.ID), append(kind.Choices, choice)
		}
		for _, pattern := range k.Patterns {
			if at := p.position(p.Report.GPUOf(pattern)); at >= 0 && card.Repeats {
				slow := min(maxSlow, b.detailed) / len(k.Patterns)
				shiftNs := offsets[at] - p.GPUs[at].StartNs
				kind.Series = append(kind.Series, newSeries(p.Report, pattern, at, shiftNs, b.join, slow+1))
			}
		}
		m.cards, m.Steps = append(m.cards, card), append(m.Steps, kind)
	}
}

// partRow chooses the kernels that count under a part of the budget or, for waits, those that are waited for.
func partRow(r *report.Report, k *job.StepKind, p part) row {
	card := report.Card{Title: p.Title, Lines: []string{fmt.Sprintf("%s, or %s of the time.", p.Time, p.Share)}}
	var kernels []string
	for _, u := range k.Uses {
		if u.Part == p.Part && u.Ns > 0 {
			kernels = append(kernels, u.Name)
		}
	}
	for _, a := range k.Actions {
		if a.Part != p.Part {
			continue
		}
		card.Lines = append(card.Lines, fmt.Sprintf("Up to %s to gain, in %s. %s",
			text.Duration(a.SavesNs), a.Subject, a.Advice))
		if kernels == nil {
			kernels = a.Kernels
		}
	}
	return actionRow(r, k, p.ID, card, kernels)
}

func actionRow(r *report.Report, k *job.StepKind, id string, card report.Card, kernels []string) row {
	title := text.Line(card.Title)
	out := row{ID: id, Span: id, Of: []string{}, Cells: []any{title}, Card: append([]string{""}, card.Lines...)}
	out.Members = &members{Header: []string{"its kernels", "time in a step"}, Rows: [][]string{}}
	if k.Name == steps.WholeRun {
		out.Members.Header[1] = "time"
	}
	uses := map[string]int64{}
	for _, u := range k.Uses {
		uses[u.Name] = u.Ns
	}
	for _, name := range kernels {
		out.Members.add(r, name, text.Duration(uses[name]))
	}
	for _, member := range out.Members.Rows {
		out.Of = append(out.Of, member[0])
	}
	return out
}

// newSeries keeps one step in so many, and up to so many slow ones. shiftNs takes a time to the page's axis.
func newSeries(r *report.Report, p *steps.Pattern, gpu int, shiftNs int64, stride, mostSlow int) stepSeries {
	s := stepSeries{GPU: gpu, Steps: []int64{}, Count: p.Count, Warmup: p.Warmup, Median: p.P50Ns, Slow: []slowStep{}}
	var end, number int64
	for i := 0; i < len(p.Series); i += stride {
		step := &p.Series[i]
		s.Steps = append(s.Steps, step.BeginNs+shiftNs-end, step.DurationNs, step.Number-number)
		end, number = step.BeginNs+shiftNs+step.DurationNs, step.Number
	}
	slowest := slices.SortedStableFunc(slices.Values(p.Slow), func(a, b steps.Slow) int {
		return cmp.Compare(b.DurationNs, a.DurationNs)
	})
	for _, slow := range slowest[:min(len(slowest), mostSlow)] {
		begin := slow.BeginNs + shiftNs
		to := slowStep{
			Number: slow.Number, Begin: begin, End: begin + slow.DurationNs, Cause: report.SlowCause(r, &slow),
			Usual: []int64{}, Excess: [][2]string{},
		}
		if usual := usualBeside(p, slow.Number); usual != nil {
			to.Usual = []int64{usual.BeginNs + shiftNs, usual.BeginNs + shiftNs + usual.DurationNs}
		}
		if slow.Kernel != "" {
			to.Kernel = NameID(true, slow.Kernel)
		}
		for _, part := range slow.Excess.Sorted() {
			to.Excess = append(to.Excess, [2]string{report.PartTitle(part), "+" + text.Duration(slow.Excess[part])})
		}
		s.Slow = append(s.Slow, to)
	}
	return s
}

// usualBeside returns the nearest steady step to one of some number that is within a twentieth of the median, or nil.
func usualBeside(p *steps.Pattern, number int64) *steps.Point {
	at, _ := slices.BinarySearchFunc(p.Series, number, func(s steps.Point, n int64) int {
		return cmp.Compare(s.Number, n)
	})
	for distance := range len(p.Series) + 1 {
		for _, i := range [...]int{at - distance, at + distance} {
			if i < 0 || i >= len(p.Series) {
				continue
			}
			s := &p.Series[i]
			usual := 20*max(s.DurationNs-p.P50Ns, p.P50Ns-s.DurationNs) <= p.P50Ns
			if usual && s.Number >= p.Warmup && s.Number != number {
				return s
			}
		}
	}
	return nil
}
