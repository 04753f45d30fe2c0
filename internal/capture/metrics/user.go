package metrics

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rocspm/rocspm/internal/capture"
)

const maxUserMetrics = 256

var validName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,63}$`)

// define adds the user's metrics. One that has the name of a built-in metric takes its place.
func (s *scope) define(user []string, skipAbsent bool) error {
	if len(user) > maxUserMetrics {
		return fmt.Errorf("%d metrics are defined, and the limit is %d", len(user), maxUserMetrics)
	}
	defined := map[string]string{}
	for _, definition := range user {
		name, formula, ok := strings.Cut(definition, "=")
		name, formula = strings.TrimSpace(name), strings.TrimSpace(formula)
		if !ok {
			return fmt.Errorf("metric %.80q: write it as name=expression", definition)
		}
		if err := s.checkName(name); err != nil {
			return fmt.Errorf("metric %.80q: %w", name, err)
		}
		if earlier, ok := defined[strings.ToLower(name)]; ok && earlier == formula {
			continue
		} else if ok {
			return fmt.Errorf("metric %s is defined twice", name)
		}
		defined[strings.ToLower(name)] = formula

		m := Metric{Name: name, Title: name, Formula: formula, User: true}
		err := s.compile(&m)
		s.metrics = slices.DeleteFunc(s.metrics, func(old Metric) bool { return strings.EqualFold(old.Name, name) })
		if err == nil {
			s.metrics = append(s.metrics, m)
		} else if !skipAbsent || !errors.Is(err, errAbsent) {
			return locate(m, err)
		}
	}
	return nil
}

func (s *scope) checkName(name string) error {
	switch lower := strings.ToLower(name); {
	case !validName.MatchString(name):
		return errors.New("a name is up to 64 letters, digits and underscores, and does not begin with a digit")
	case slices.Contains(s.counters, strings.ToUpper(name)):
		return errors.New("that is the name of a counter; choose another")
	case capture.Reserved(name), slices.Contains(variables, lower):
		return errors.New("that name is reserved; choose another")
	}
	return nil
}

// locate shows where in its formula a metric is at fault.
func locate(m Metric, err error) error {
	const context = 40 // characters on each side
	var f formulaError
	errors.As(err, &f)
	offset := min(f.offset, len(m.Formula))
	before, after := []rune(m.Formula[:offset]), m.Formula[offset:]
	column := len(before) + 1
	shown := string(before[max(0, len(before)-context):])
	line := strings.NewReplacer("\n", " ", "\r", " ", "\t", " ").Replace(fmt.Sprintf("%s%.*s", shown, context, after))
	return fmt.Errorf("metric %s, column %d: %w\n  %s\n  %*s",
		m.Name, column, err, line, utf8.RuneCountInString(shown)+1, "^")
}
