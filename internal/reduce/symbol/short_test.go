package symbol

import (
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rocspm/rocspm/internal/testenv"
)

func TestShortNamesAndClasses(t *testing.T) {
	const native = "void at::native::"
	for _, c := range []struct{ name, short, class string }{
		{"_Z10scale_rowsPfi.kd", "scale_rows", "other"},
		{"gemv(float*) [clone .kd]", "gemv", "gemm"},
		{"void vllm::cross_device_reduce_1stage<half, 8>(int) (.kd)", "vllm::cross_device_reduce_1stage", "collective"},
		{"Cijk_Alik_Bljk_BBS_BH_Bias_MT128x64x128_MI16x16x1", "Cijk_Alik_Bljk_BBS MT128x64x128", "gemm"},
		{"Cijk_Ailk_Bljk_B_BS_BH_MT16x16x256_SN", "Cijk_Ailk_Bljk_B_BS MT16x16x256", "gemm"},
		{"Cijk_Ailk_Bljk_SB_MT16x16x8_SN", "Cijk_Ailk_Bljk_SB MT16x16x8", "gemm"},
		{native + "elementwise_kernel<4, at::native::CUDAFunctor_add<float> >(int)", "CUDAFunctor_add", "elementwise"},
		{"elementwise_kernel<2ul, BinaryFunctor<c10::Half, x::MulFunctor<int> > >()", "MulFunctor", "elementwise"},
		{
			native + "elementwise_kernel<8, gpu_kernel_impl<direct_copy_kernel_cuda(It&)::{lambda()#3}> >(int)",
			"direct_copy_kernel_cuda", "copy",
		},
		{native + "reduce_kernel<512, 1, ReduceOp<float, MeanOps<float> > >(int)", "MeanOps", "reduction"},
		{"void ck_tile::kentry<1, ck_tile::Rmsnorm2dFwd<int> >(int)", "Rmsnorm2dFwd", "reduction"},
		{"void paged_attention_reduce_kernel<half, X>(int)", "paged_attention_reduce_kernel", "attention"},
		{"void (anonymous namespace)::Foo<int>::run(int)", "Foo::run", "other"},
		{"triton_poi_fused_addmm_gelu_17", "triton_poi_fused_addmm_gelu_17", "elementwise"},
		{"igemm_fwd_gtcx3", "igemm_fwd_gtcx3", "convolution"},
		{"reshape_and_cache_flash", "reshape_and_cache_flash", "copy"},
		{"void mori::moe::EpCombineIntraNodeKernel<float>(int)", "mori::moe::EpCombineIntraNodeKernel", "collective"},
		{"void deep_ep::intranode::combine<float, 8>(int)", "deep_ep::intranode::combine", "collective"},
		{"deep_ep::layout::get_dispatch_layout<256>(int)", "deep_ep::layout::get_dispatch_layout", "other"},
		{"triton_poi_fused_all_reduce_3", "triton_poi_fused_all_reduce_3", "elementwise"},
		{"_ZN5aiter12_GLOBAL__N_19topk_rowsIDF16bLi6", "aiter::topk_rows", "reduction"},
		{"(other)", "(other)", "other"},
	} {
		if short, class := ShortName(c.name), ClassOf(c.name); short != c.short || class != c.class {
			t.Errorf("%s is %q of class %s, want %q of class %s", c.name, short, class, c.short, c.class)
		}
	}
}

func TestNamesakesAreToldApartByWhatDiffers(t *testing.T) {
	got := ShortNames([]string{
		"f<1, float>()", "f<2, c10::Half>()", "f<1, float>()", "g", "f<3, float>()", "h(int)", "h #2", "h(int*)",
	})
	want := []string{"f [float 1]", "f [fp16]", "f [float 1]", "g", "f [float 3]", "h", "h #2", "h #3"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRealNames(t *testing.T) {
	data, err := os.ReadFile(testenv.Reference(t, "public", "kernel_names.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	// The operator that PyTorch says launched a kernel is a label that owes nothing to the kernel's name.
	classes := map[string]string{
		"aten::mm": "gemm", "aten::bmm": "gemm", "aten::mul": "elementwise", "aten::add": "elementwise",
		"aten::mean": "reduction", "aten::_softmax": "reduction", "aten::cat": "copy", "aten::fill_": "copy",
	}
	var names []string
	tiles := map[string]bool{}
	labelled := 0
	for _, line := range strings.Split(strings.TrimSpace(string(data)), "\n")[1:] {
		fields := strings.Split(line, "\t")
		operator, name := fields[1], fields[2]
		names = append(names, name)
		short := ShortName(name)
		if short == "" || utf8.RuneCountInString(short) > 48 || strings.ContainsAny(short, "<>(){}") ||
			strings.HasPrefix(short, "_Z") || strings.Contains(short, "elementwise_kernel") {
			t.Errorf("%.200s is shown as %q", name, short)
		}
		if strings.HasPrefix(name, "Cijk_") {
			tiles[short] = true
		}
		if number := name[strings.LastIndex(name, "_")+1:]; strings.HasPrefix(name, "triton_") &&
			!strings.HasSuffix(short, number) {
			t.Errorf("%s lost its number: %s", name, short)
		}
		if want, known := classes[operator]; known {
			labelled++
			if got := ClassOf(name); got != want {
				t.Errorf("%s of %s has class %s, want %s", short, operator, got, want)
			}
		}
	}
	if len(tiles) < 94 || labelled < 20 {
		t.Errorf("%d Tensile kernels are told apart, and %d classes were checked", len(tiles), labelled)
	}
	distinct := func(all []string) int { return len(slices.Compact(slices.Sorted(slices.Values(all)))) }
	if got, want := distinct(ShortNames(names)), distinct(names); got != want {
		t.Errorf("%d names give %d labels", want, got)
	}
	others := 0
	for i, short := range ShortNames(names) {
		if strings.Contains(short, " #") {
			t.Errorf("only a number tells %s from another kernel", short)
		}
		if ClassOf(names[i]) == ClassOther {
			others++
		}
	}
	if 10*others >= len(names) {
		t.Errorf("%d of %d names have no class", others, len(names))
	}
}

func FuzzShortName(f *testing.F) {
	f.Add("void at::native::reduce_kernel<512, 1, ReduceOp<float, MeanOps<float> > >(int)")
	f.Add("Cijk_Alik_Bljk_BBS_BH_MT128x64x128.kd")
	f.Fuzz(func(t *testing.T, name string) {
		short := ShortName(name)
		if short == "" && name != "" || utf8.RuneCountInString(short) > maxShortName {
			t.Errorf("%q is shown as %q", name, short)
		}
	})
}
