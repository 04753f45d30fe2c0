package steps

import (
	"slices"
	"strings"

	"github.com/rocspm/rocspm/internal/reduce/events"
	"github.com/rocspm/rocspm/internal/reduce/symbol"
)

// name is what is known of the kernels of one name.
type name struct {
	text string
	// position is its own in Log.names. stem is the same for names with one Stem. family is too, and also for all GEMMs
	// and for all convolutions, any of which a program may choose by size.
	position, stem, family int32
	class                  string
	optimizer, sampler     bool
	// calls counts its dispatches, and graphCalls those that shared their launch with the one before.
	calls, graphCalls int64
}

// IsLibraryGEMM reports whether a kernel is one of those among which rocBLAS, hipBLASLt or cuBLAS chooses.
func IsLibraryGEMM(name string) bool {
	prefixes := []string{"Cijk_", "Custom_Cijk_", "nvjet_", "void cublasLt::"}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// An optimizer ends a step of training, and a sampler, which chooses a token, ends one of decoding.
var (
	optimizerWords = []string{"multi_tensor_apply", "adam", "optimizer", "sgd"}
	samplerWords   = []string{"argmax", "sampling", "sampler"}
)

func (n *name) inGraph() bool   { return n.calls > 0 && 2*n.graphCalls >= n.calls }
func (n *name) optimizes() bool { return n.optimizer }
func (n *name) samples() bool   { return n.sampler }
func (n *name) multiplies() bool {
	return n.class == symbol.ClassGEMM || n.class == symbol.ClassConvolution
}
func (n *name) normalizes() bool {
	return n.class == symbol.ClassAttention || n.class == symbol.ClassReduction
}

// Stem returns what the variants of one kernel have in common: its name without digits, or one word for all the GEMMs
// of a library.
func Stem(name string) string {
	if IsLibraryGEMM(name) {
		return "library GEMM"
	}
	stem := make([]byte, 0, len(name))
	for _, c := range []byte(name) {
		if c < '0' || c > '9' {
			stem = append(stem, c)
		}
	}
	return string(stem)
}

// nameOf returns the position of a kernel's name.
func (l *Log) nameOf(text string) int32 {
	if l.positions == nil {
		l.positions, l.groups, l.admitted.Kind = map[string]int32{}, map[string]int32{}, events.Kernel
	}
	text = l.admitted.Admit(text)
	position, known := l.positions[text]
	if known {
		return position
	}
	n := &name{text: text, position: int32(len(l.names)), class: symbol.ClassOf(text)}
	if IsLibraryGEMM(text) {
		n.class = symbol.ClassGEMM
	}
	lower := strings.ToLower(text)
	has := func(word string) bool { return strings.Contains(lower, word) }
	n.optimizer, n.sampler = slices.ContainsFunc(optimizerWords, has), slices.ContainsFunc(samplerWords, has)
	group := func(key string) int32 {
		if _, known := l.groups[key]; !known {
			l.groups[key] = n.position
		}
		return l.groups[key]
	}
	n.stem = group("stem " + Stem(text))
	if n.family = n.stem; n.multiplies() {
		n.family = group("class " + n.class)
	}
	l.names, l.positions[text] = append(l.names, n), n.position
	return n.position
}
