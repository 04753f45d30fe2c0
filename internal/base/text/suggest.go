package text

import "strings"

// Nearest returns the candidate that is fewest edits away from word, letter case aside, or "" if
// none is close. A candidate that contains the word counts as close. Ties go to the earliest.
func Nearest(word string, candidates []string) string {
	const longest = 100 // bounds the work; no name comes near it
	if word == "" || len(word) > longest {
		return ""
	}
	word = strings.ToLower(word)
	best, least := "", max(2, len(word)/2)+1
	for _, candidate := range candidates {
		lower := strings.ToLower(candidate)
		d := distance(word, lower)
		if d > 2 && len(word) >= 3 && strings.Contains(lower, word) {
			d = 2
		}
		if d < least && d < len(word) {
			best, least = candidate, d
		}
	}
	return best
}

// distance returns the edit distance between two words. An edit is an insertion, a deletion, a substitution, or
// a swap of two neighbouring letters.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range old {
		old[j] = j
	}
	for i := range len(a) {
		row[0] = i + 1
		for j := range len(b) {
			d := old[j]
			if a[i] != b[j] {
				d = 1 + min(d, old[j+1], row[j])
			}
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				d = min(d, older[j-1]+1)
			}
			row[j+1] = d
		}
		older, old, row = old, row, older
	}
	return old[len(b)]
}
