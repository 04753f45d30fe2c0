package plan

import (
	"errors"
	"path"
	"regexp"
	"strings"
)

// Matcher reads a pattern as a regular expression, a wildcard or plain text, by the signs in it.
func Matcher(pattern string) (func(string) bool, error) {
	upper := strings.ToUpper(pattern)
	switch {
	case strings.ContainsAny(pattern, `^$|(+\.`):
		re, err := regexp.Compile("(?i)" + pattern)
		if err != nil {
			return nil, errors.New(strings.Replace(err.Error(), "(?i)", "", 1))
		}
		return re.MatchString, nil
	case strings.ContainsAny(pattern, "*?["):
		_, err := path.Match(upper, "")
		return func(s string) bool {
			matched, _ := path.Match(upper, strings.ToUpper(s))
			return matched
		}, err
	}
	return func(s string) bool { return strings.Contains(strings.ToUpper(s), upper) }, nil
}
