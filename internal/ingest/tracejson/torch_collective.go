package tracejson

import (
	"cmp"
	"strings"
	"unique"

	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/ingest/trace"
)

// maxCollectives is how many collectives of a file keep their names and sizes.
const maxCollectives = 1 << 19

// elementBytes gives the size of each of PyTorch's types, apart from its 8-bit floating-point ones.
var elementBytes = map[string]int64{
	"Bool": 1, "Byte": 1, "Char": 1, "Short": 2, "Half": 2, "BFloat16": 2, "Int": 4, "Float": 4,
	"Long": 8, "Double": 8, "ComplexFloat": 8, "ComplexDouble": 16,
}

// collectiveArguments is what PyTorch says of a collective. It is on the operator
// record_param_comms, and in some versions on the kernel too.
type collectiveArguments struct {
	capture.Exchange
	elements, elementBytes int64
}

// readCollective reads an argument of an event if it describes a collective, and otherwise skips it.
func (t *torchTrace) readCollective(key []byte) {
	switch c := &t.collective; string(key) {
	case "Collective name":
		c.Name = t.word()
	case "In msg nelems", "Out msg nelems":
		c.elements = max(c.elements, min(t.number(), 1<<48))
	case "dtype":
		name := t.word()
		if c.elementBytes = elementBytes[name]; strings.HasPrefix(name, "Float8") {
			c.elementBytes = 1
		}
	case "Group size":
		c.Ranks = int(t.number())
	case "Process Group Ranks":
		c.Group = t.word()
	default:
		t.Skip()
	}
}

// word returns "" for an array or an object.
func (t *torchTrace) word() string {
	if !t.AtScalar() {
		t.Skip()
		return ""
	}
	return t.Word()
}

// keepCollective files what the event that was just read says of a collective. An operator's goes under its external
// id, and a kernel's under the negative of its correlation id.
func (t *torchTrace) keepCollective(e *torchEvent) {
	c, id := t.collective, e.external
	t.collective = collectiveArguments{}
	if e.category == kernel {
		id = -e.correlation
	}
	if c.Name == "" || id == 0 || len(t.collectives) == maxCollectives {
		return
	}
	if t.collectives == nil {
		t.collectives = map[int64]unique.Handle[capture.Exchange]{}
	}
	c.Bytes = c.elements * c.elementBytes
	t.collectives[id] = unique.Make(c.Exchange)
}

// passCollective describes a kernel, if it is a collective.
func (t *torchTrace) passCollective(e *torchEvent, d *trace.Dispatch) {
	var none unique.Handle[capture.Exchange]
	if x := cmp.Or(t.collectives[-e.correlation], t.collectives[e.external]); x != none {
		t.file.AddCollective(d, x.Value())
	}
}
