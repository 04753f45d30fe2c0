package symbol

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/rocspm/rocspm/internal/base/text"
)

// A short name gets at most maxDetails words, of maxDetail characters each, to tell it from others.
const (
	maxDetails = 5
	maxDetail  = 14
)

// typeWords gives the short spelling of each type of data that kernels' names have.
var typeWords = map[string]string{
	"BFloat16": "bf16", "bfloat16": "bf16", "bf16": "bf16", "Half": "fp16", "half": "fp16", "Float16": "fp16",
	"float": "float", "double": "double", "long": "long", "int": "int", "bool": "bool",
}

// namesake is one of several kernels with the same short name.
type namesake struct {
	name string
	// words are those of the whole name, and types those that name a type of data.
	words, types []string
	// details are the words that tell it from the others.
	details []string
}

// ShortNames returns the short name of each kernel. Where those of different kernels are the same, each gets the
// words of its full name in which it differs, as in "CUDAFunctor_add [bf16]". Only kernels that a few words cannot
// tell apart are numbered.
func ShortNames(names []string) []string {
	given, groups := map[string]string{}, map[string][]*namesake{}
	var distinct []string
	for _, name := range names {
		if _, known := given[name]; !known {
			short := ShortName(name)
			given[name], groups[short] = short, append(groups[short], &namesake{name: name})
			distinct = append(distinct, name)
		}
	}
	for short, group := range groups {
		if len(group) == 1 {
			continue
		}
		for _, k := range group {
			k.readWords()
		}
		for _, same := range split(group, func(k *namesake) []string { return k.types }) {
			tellApart(same)
		}
		for _, k := range group {
			if k.words, k.types = nil, nil; len(k.details) > 0 {
				given[k.name] = short + " [" + strings.Join(k.details, " ") + "]"
			}
		}
	}
	number(distinct, given)
	shorts := make([]string, len(names))
	for i, name := range names {
		shorts[i] = given[name]
	}
	return shorts
}

func separates(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

func (k *namesake) readWords() {
	plain := noise.ReplaceAllString(Demangle(k.name), "")
	k.words = strings.FieldsFunc(plain, separates)
	// A kernel's own parameters, which come last, have types that say nothing of its data.
	end := strings.LastIndex(plain, ">(")
	for word := range strings.FieldsFuncSeq(plain[:end+1], separates) {
		if short, isType := typeWords[word]; isType {
			k.types = append(k.types, short)
		}
	}
}

// tellApart adds details until each kernel has its own.
func tellApart(group []*namesake) {
	if len(group) == 1 || len(group[0].details) == maxDetails {
		return
	}
	if parts := split(group, func(k *namesake) []string { return k.words }); len(parts) > 1 {
		for _, same := range parts {
			tellApart(same)
		}
	}
}

// split divides kernels by the first word in which they differ, and adds that to their details.
func split(group []*namesake, words func(*namesake) []string) (parts [][]*namesake) {
	first := words(group[0])
	if !slices.ContainsFunc(group, func(k *namesake) bool { return !slices.Equal(words(k), first) }) {
		return [][]*namesake{group}
	}
	at := len(first)
	for _, k := range group {
		same := 0
		for own := words(k); same < min(at, len(own)) && own[same] == first[same]; {
			same++
		}
		at = same
	}
	positions := map[string]int{}
	for _, k := range group {
		word := ""
		if own := words(k); at < len(own) {
			word = own[at]
			k.details = append(k.details, text.CutMiddle(word, maxDetail))
		}
		if _, known := positions[word]; !known {
			positions[word], parts = len(parts), append(parts, nil)
		}
		parts[positions[word]] = append(parts[positions[word]], k)
	}
	return parts
}

// number makes the labels of some kernels unique, by numbering the second and later ones that are the same.
func number(names []string, labels map[string]string) {
	uses := map[string]int{}
	for _, name := range names {
		base := labels[name]
		for uses[labels[name]] > 0 {
			uses[base]++
			labels[name] = fmt.Sprintf("%s #%d", base, uses[base])
		}
		uses[labels[name]]++
	}
}
