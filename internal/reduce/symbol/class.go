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

// classWords lists the words that suggest each class. The first entry with a word in the name decides.
var classWords = []struct {
	class string
	words []string
}{
	{ClassCollective, []string{
		"nccl", "rccl", "msccl", "cross_device_reduce", "allreduce", "all_reduce", "allgather", "all_gather",
		"reduce_scatter",
	}},
	// Inductor's names list operators such as addmm, whose main work runs in another kernel.
	{ClassElementwise, []string{"triton_poi_"}},
	{ClassReduction, []string{"triton_red_", "triton_per_"}},
	{ClassAttention, []string{"attn", "attention", "fmha", "sage_fwd", "bwd_kernel_fuse"}},
	// Most convolutions have "gemm" in their names.
	{ClassConvolution, []string{"igemm_", "conv_fwd", "conv_bwd", "bwd_weight", "im2d2col", "im3d2col"}},
	{ClassGEMM, []string{"cijk_", "gemm", "gemv", "matmul", "mul_mat", "wvsplitk"}},
	{ClassCopy, []string{
		"__amd_rocclr_copy", "__amd_rocclr_fill", "copy_kernel", "catarraybatchedcopy", "fillfunctor", "transpose",
		"reshape_and_cache",
	}},
	// What an elementwise wrapper runs is elementwise, even if it serves a norm or draws from a normal distribution.
	{ClassElementwise, []string{"elementwise"}},
	{ClassReduction, []string{"reduce", "norm", "softmax"}},
	{ClassElementwise, []string{"multi_tensor_apply", "act_and_mul", "silu_and_mul", "rotary", "bin_bcast", "unary_"}},
}

// ClassOf returns the kind of work that a kernel's name, mangled or not, suggests.
func ClassOf(name string) string {
	function, operation := splitName(name)
	lower := strings.ToLower(function + " " + operation)
	for _, c := range classWords {
		if slices.ContainsFunc(c.words, func(word string) bool { return strings.Contains(lower, word) }) {
			return c.class
		}
	}
	return ClassOther
}
