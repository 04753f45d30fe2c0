package events

import (
	"encoding/binary"

	"github.com/rocspm/rocspm/internal/base/spill"
	"github.com/rocspm/rocspm/internal/capture"
	"github.com/rocspm/rocspm/internal/reduce/symbol"
)

// KernelRow is a dispatch with all that the trace said of it. Unlike a Key, it is exact whatever the limits.
type KernelRow struct {
	// Kernel has the mangled name. Its LaunchNs is 0 unless that time was measured.
	capture.Kernel
	Demangled string
	// Key is what the dispatch is counted under. It is nil if the GPU was not recorded.
	Key *Key
	// Overlapped and Short are as in a Dispatch.
	Overlapped, Short bool
	// Range is the innermost range that launched the dispatch, or empty.
	Range string
}

// Describe sets row from a dispatch. The table must have been built with Options.Rows.
func (t *Table) Describe(row *KernelRow, d *Dispatch) {
	s, known := t.described.Get(d.signature)
	if !known {
		s = &description{signature: loadSignature(&t.texts, d.signature)}
		name, size := t.kernelName(s.name)
		s.name, s.demangled = name.mangled, name.demangled
		t.described.Set(d.signature, s, size+len(s.operator))
	}
	var key *Key
	if d.ID != NoID {
		key = &t.Keys[d.ID]
	}
	launch := &s.launchDetails
	if s.inKey {
		launch = &launchDetails{key.Operator, key.GPU, key.Shape}
	}
	*row = KernelRow{
		Kernel: capture.Kernel{
			Name: s.name, GPU: launch.gpu, PID: int(d.PID), TID: int(d.TID), Queue: d.Queue,
			Grid: launch.shape.Grid, Workgroup: launch.shape.Workgroup,
			Resources: capture.Resources(launch.shape.Resources),
			LaunchNs:  d.LaunchNs, BeginNs: d.BeginNs, EndNs: d.EndNs, Operator: launch.operator,
		},
		Demangled: s.demangled, Overlapped: d.Overlapped, Short: d.Short, Range: t.texts.Get(d.innermost),
		Key: key,
	}
}

// kernelName is a kernel's name in both forms, and whether it fails Options.Filter.
type kernelName struct {
	mangled, demangled string
	hidden             bool
}

// kernelName looks a symbol up in a cache. size is the memory of the names if they were not in it, and
// otherwise 0, so that another cache can count them once however many of its items share them.
func (t *Table) kernelName(mangled string) (name kernelName, size int) {
	name, known := t.kernelNames.Get(mangled)
	if !known {
		name = kernelName{mangled: mangled, demangled: symbol.Demangle(mangled)}
		name.hidden = t.Options.Filter != nil && !t.Options.Filter.MatchString(name.demangled)
		size = len(mangled) + len(name.demangled)
		t.kernelNames.Set(mangled, name, size)
	}
	return name, size
}

// signature is the fields that many dispatches have in common. It is stored once, so that the sorts
// move one word in its place.
type signature struct {
	// name is mangled.
	name string
	launchDetails
	// inKey says that the launchDetails are left out, because the dispatch's Key has them exactly.
	inKey bool
}

type launchDetails struct {
	operator string
	gpu      int
	shape    Shape
}

type description struct {
	signature
	demangled string
}

// storedSignature is a signature of fixed size.
type storedSignature struct {
	Name, Operator spill.Text
	GPU            int64
	Shape          Shape
	InKey          bool
}

func (s *signature) store(texts *spill.Texts) spill.Text {
	stored := storedSignature{texts.Put(s.name), texts.Put(s.operator), int64(s.gpu), s.shape, s.inKey}
	data, _ := binary.Append(nil, binary.LittleEndian, &stored) // It fails only for a type of no fixed size.
	return texts.Put(string(data))
}

func loadSignature(texts *spill.Texts, text spill.Text) signature {
	var s storedSignature
	_, _ = binary.Decode([]byte(texts.Get(text)), binary.LittleEndian, &s) // texts.Err reports a failure to read.
	return signature{texts.Get(s.Name), launchDetails{texts.Get(s.Operator), int(s.GPU), s.Shape}, s.InKey}
}
