package mockkfd

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/counters"
)

// KindZ is added to the number of a kernel's Activity to give the depth of its grid, in work-items.
const KindZ = 100

// Activity is what the counters of an MI300X do while one kind of kernel runs. It gives, by a counter's
// name, what each of its instances counts in a cycle. The others count nothing.
type Activity map[string]float64

// event returns the numbers by which the mock knows a counter.
func event(t testing.TB, name string) (block, id int) {
	t.Helper()
	product, err := counters.Lookup("mi300x")
	if err != nil {
		t.Fatal(err)
	}
	counter, err := product.Counter(name)
	if err != nil {
		t.Fatal(err)
	}
	return slices.Index(blocks, counter.Block), counter.ID
}

// rates returns the variable that testdata/activity.c reads.
func rates(t testing.TB, activities []Activity) string {
	var list []string
	for kind, activity := range activities {
		for name, rate := range activity {
			block, id := event(t, name)
			list = append(list, fmt.Sprintf("%d:%d:%d:%g", kind, block, id, rate))
		}
	}
	return "MOCKKFD_RATES=" + strings.Join(list, " ")
}

// Total returns the sum of every value that one instance of a counter was given, on all GPUs and XCCs, while
// the counts followed Config.Activities. The SE is -1 in a global block.
func (m *Mock) Total(counter string, se, instance int) (sum int64) {
	block, id := event(m.t, counter)
	for _, e := range m.Events("total") {
		if f := e.Fields; f["block"] == block && f["event"] == id && f["se"] == se && f["instance"] == instance {
			sum += int64(f["sum"])
		}
	}
	return sum
}
