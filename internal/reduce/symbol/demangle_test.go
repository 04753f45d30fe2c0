package symbol

import (
	"strconv"
	"strings"
	"testing"
)

func TestDemangle(t *testing.T) {
	for mangled, want := range map[string]string{
		"_Z10scale_rowsPfi":          "scale_rows(float*, int)",
		"_ZN2ck4gemmILi128EEEvPKf":   "void ck::gemm<128>(float const*)",
		"Cijk_Alik_Bljk_HHS_MT64x64": "Cijk_Alik_Bljk_HHS_MT64x64",
		"_ZL4stepPf.intern.5f3a9c01": "step(float*)",
		"_fwd_kernel":                "_fwd_kernel",
		"_Z99cut":                    "_Z99cut",
		"":                           "",
	} {
		if got := Demangle(mangled); got != want {
			t.Errorf("%q is %q, want %q", mangled, got, want)
		}
	}
}

// doubling returns a name in which each parameter is a pair of the one before.
func doubling(start string, first, levels int) string {
	back := func(i int) string { return "S" + strings.ToUpper(strconv.FormatInt(int64(i), 36)) + "_" }
	name := start + "1PIiiE"
	for level := range levels {
		name += map[int]string{0: "S_", 1: "S0_"}[first] + "I" + back(first+level) + back(first+level) + "E"
	}
	return name
}

func TestHostileNamesStayAsTheyAre(t *testing.T) {
	if got, want := Demangle(doubling("_Z1f", 0, 1)), "f(P<int, int>, P<P<int, int>, P<int, int> >)"; got != want {
		t.Fatalf("one level is %q, want %q", got, want)
	}
	for _, name := range []string{
		doubling("_Z1f", 0, 60),
		doubling("_Z1fIiEv", 1, 60),
		doubling("_Z1fIJiiEEv", 1, 60) + "DpS1M_",
		doubling("_Z1fIJ", 1, 60) + "EEvDpT_",
		"_Z1f" + strings.Repeat("P", maxMangled) + "i",
	} {
		if got := Demangle(name); got != name {
			t.Errorf("%.30s... became %d bytes", name, len(got))
		}
	}
}

func FuzzDemangle(f *testing.F) {
	f.Add("_ZN2ck4gemmILi128EEEvPKf")
	f.Add(doubling("_Z1fIiEv", 1, 8))
	f.Fuzz(func(t *testing.T, name string) {
		if got := Demangle(name); got != name && (got == "" || len(got) >= 1<<maxPrintBits) {
			t.Errorf("%q became %d bytes", name, len(got))
		}
	})
}
