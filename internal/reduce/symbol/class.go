package symbol

import (
	"slices"
	"strings"
)

// The classes of kernels.
const (
	ClassCollective  = "collective"
	ClassElementwise = "elementwise"
	ClassReduction   = "reduction"
	ClassAttention   = "attention"
	ClassConvolution = "convolution"
	ClassGEMM        = "gemm"
	ClassCopy        = "copy"
	ClassOther       = "other"
)

// collectiveWords are those of RCCL and MSCCL, of the all-reduces in vLLM and AITER, and of the exchanges between
// experts in MoRI and DeepEP.
var collectiveWords = []string{
	"nccl", "rccl", "msccl", "cross_device_reduce", "allreduce", "all_reduce", "allgather", "all_gather",
	"reduce_scatter", "reducescatter", "alltoall", "all_to_all", "epdispatch", "epcombine", "deep_ep::",
}

// classWords lists the words that suggest each class. The first entry with a word in the name decides.
var classWords = []struct {
	class string
	words []string
}{
	// Inductor's names list operators such as addmm and all_reduce, whose main work runs in another kernel.
	{ClassElementwise, []string{"triton_poi_"}},
	{ClassReduction, []string{"triton_red_", "triton_per_"}},
	// MoRI and DeepEP have kernels that only prepare or convert a rank's own data.
	{ClassOther, []string{"get_dispatch_layout", "epdispatchcopytostaging"}},
	{ClassCollective, collectiveWords},
	// The gated delta rule is a linear form of attention.
	{ClassAttention, []string{
		"attn", "attention", "fmha", "sage_fwd", "bwd_kernel_fuse", "flash_fwd", "flash_bwd", "gated_delta",
	}},
	// Most convolutions have "gemm" in their names.
	{ClassConvolution, []string{
		"igemm_", "conv_fwd", "conv_bwd", "bwd_weight", "im2d2col", "im3d2col", "im2col", "col2im", "asmconv",
		"miopenconv", "naive_conv", "winograd", "conv1d", "conv2d", "conv3d", "conv_depthwise", "ssm_conv",
	}},
	{ClassGEMM, []string{"cijk_", "gemm", "gemv", "matmul", "mul_mat", "wvsplitk"}},
	{ClassCopy, []string{
		"__amd_rocclr_copy", "__amd_rocclr_fill", "copy_kernel", "catarraybatchedcopy", "fillfunctor", "transpose",
		"reshape_and_cache", "subtensorop", "store_kvcache", "indexselect", "gather_kernel", "get_rows", "set_rows",
		"concat", "cpy_", "memset",
	}},
	// What an elementwise wrapper runs is elementwise, even if it serves a norm or draws from a normal distribution.
	{ClassElementwise, []string{"elementwise"}},
	{ClassReduction, []string{
		"reduce", "norm", "softmax", "gammabeta", "rowwisemoments", "fusedparams", "internalgradients", "_pool", "topk",
		"scan_", "sum_", "compute_grad_weight",
	}},
	{ClassElementwise, []string{
		"multi_tensor_apply", "act_and_mul", "silu_and_mul", "rotary", "rope_", "bin_bcast", "unary_",
		"quant", "dropout", "upsample", "scale_f", "transform_",
	}},
}

// ClassOf returns the kind of work that a kernel's name, mangled or not, suggests.
func ClassOf(name string) string {
	function, operation := splitName(name)
	lower := strings.ToLower(function + " " + operation)
	for _, c := range classWords {
		if hasAny(lower, c.words) {
			return c.class
		}
	}
	return ClassOther
}

// IsCollective reports whether a demangled name is of ClassCollective. It is quick for those that are not.
func IsCollective(name string) bool {
	return hasAny(strings.ToLower(name), collectiveWords) && ClassOf(name) == ClassCollective
}

func hasAny(name string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}
