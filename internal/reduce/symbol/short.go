package symbol

import (
	"regexp"
	"strings"

	"github.com/rocspm/rocspm/internal/base/text"
	"github.com/rocspm/rocspm/internal/capture"
)

// maxShortName is the most characters of a short name, not counting the words that ShortNames may add.
const maxShortName = 48

var (
	// noise is the namespaces that tell no kernel from another.
	noise = regexp.MustCompile(`^(\(anonymous namespace\)|at::native|ROCPRIM_\d+_NS|detail|tensor_operation::device)::`)
	// tensile picks the layout with the types, and the tile, from the name of a rocBLAS or hipBLASLt kernel.
	tensile = regexp.MustCompile(`^(\w*?Cijk_A[a-z]+_B[a-z]+_[A-Z0-9]+(?:_[BHS]S)?)_(?:\w*?_)?(MT\d+x\d+x\d+)`)
	// wrapper matches the kernels that only run an operation, which is among their template arguments.
	wrapper = regexp.MustCompile(`elementwise_(grid_stride_)?kernel|(^|::)(reduce_kernel|multi_tensor_apply_kernel|` +
		`kentry|trampoline_kernel|k_bin_bcast|unary_(gated_)?op_kernel)$`)
	// identifier matches a name with its namespaces.
	identifier = regexp.MustCompile(`\b[A-Za-z_]\w*(::[A-Za-z_]\w*)*`)
	// adaptor matches the helper types that stand between a wrapper and its operation.
	adaptor = regexp.MustCompile(`^(true|false|bool|char|short|int|long|float|double|signed|unsigned|const|void|` +
		`_*(Float16|bf16|half)|c10::.*|(.*::)?(array|Array|OpaqueType|gfx\w+_t|apply|gpu_kernel_impl\w*|` +
		`gpu_index_kernel|\w+_launcher|([AB]?Unary|Binary|Ternary|Pointwise)(Op\w*)?Functor|ReduceOp|func_wrapper_t|` +
		`Tensor\w*Metadata|\w+_config(_selector)?|\w+_subalgo|empty_type|target_arch))$`)
)

// ShortName returns a name to show for a kernel, mangled or not. Several kernels may have the same.
func ShortName(name string) string {
	function, operation := splitName(name)
	switch {
	case operation == "":
	case strings.HasSuffix(function, "multi_tensor_apply_kernel"): // "plus" alone would pass for one tensor's
		function = "multi_tensor_apply " + operation
	default:
		function = operation
	}
	return text.CutMiddle(function, maxShortName)
}

// splitName returns a kernel's function without its arguments and, if that is a wrapper, its operation.
func splitName(name string) (function, operation string) {
	plain := Demangle(capture.TrimSymbol(name))
	plain = plain[:min(len(plain), 1<<maxPrintBits)] // so that the cost of a name has a bound
	if strings.Contains(plain, "Cijk_") {
		if m := tensile.FindStringSubmatch(plain); m != nil {
			return m[1] + " " + m[2], ""
		}
	}
	if function := outerName(plain); function != "" {
		return function, ""
	}
	plain = withoutNoise(strings.TrimPrefix(plain, "void "))
	function = withoutBrackets(plain)
	if function == "" {
		return name, ""
	}
	if _, arguments, templated := strings.Cut(plain, "<"); templated && wrapper.MatchString(function) {
		operation = operationIn(arguments)
	}
	return function, operation
}

// withoutNoise tries the expression only where a word begins as one of its namespaces does, which is many times faster
// than a search.
func withoutNoise(name string) string {
	var b strings.Builder
	kept := 0
	for at := 0; at < len(name); at++ {
		if at < kept || !strings.Contains("(aRdt", name[at:at+1]) || at > 0 && name[at] != '(' && inWord(name[at-1]) {
			continue
		}
		if found := noise.FindString(name[at:min(at+maxShortName, len(name))]); found != "" {
			b.WriteString(name[kept:at])
			kept = at + len(found)
		}
	}
	return b.String() + name[kept:]
}

func inWord(c byte) bool { return c == '_' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }

// withoutBrackets drops all lists of parameters and template arguments, which lambdas nest.
func withoutBrackets(name string) string {
	var b strings.Builder
	depth := 0
	for _, r := range name {
		switch {
		case r == '<' || r == '(' || r == '{':
			depth++
		case (r == '>' || r == ')' || r == '}') && depth > 0:
			depth--
		case depth == 0:
			b.WriteRune(r)
		}
	}
	return strings.TrimSpace(b.String())
}

// operationIn returns the first of a wrapper's template arguments that says what it does, or "".
func operationIn(arguments string) string {
	const most = 32 // an operation comes early
	for _, name := range identifier.FindAllString(arguments, most) {
		if !adaptor.MatchString(name) {
			return name[strings.LastIndexByte(name, ':')+1:]
		}
	}
	return ""
}
