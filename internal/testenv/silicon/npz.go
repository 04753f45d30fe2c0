package silicon

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"io/fs"
	"math"
	"regexp"
)

var le = binary.LittleEndian

// itemType finds the kind and the size of an array's items in the header of a .npy file.
var itemType = regexp.MustCompile(`'descr': '[<|]([a-zA-Z]\d+)'`)

// archive is a NumPy .npz file. After a failure its methods return nothing, and err has the cause.
type archive struct {
	*zip.Reader
	err error
}

// array returns the type of an array's items, such as "u2", and their bytes.
func (a *archive) array(name string) (kind string, data []byte) {
	if a.err == nil {
		data, a.err = fs.ReadFile(a, name+".npy")
	}
	if a.err != nil {
		return "", nil
	}
	header, data, _ := bytes.Cut(data[min(len(data), 10):], []byte("\n"))
	found := itemType.FindSubmatch(header)
	if found == nil {
		a.err = fmt.Errorf("%s is not a little-endian array", name)
		return "", nil
	}
	return string(found[1]), data
}

func (a *archive) numbers(name string) (all []float64) {
	kind, data := a.array(name)
	for len(data) > 0 {
		var value float64
		switch kind {
		case "u1":
			value = float64(data[0])
		case "u2":
			value = float64(le.Uint16(data))
		case "u4":
			value = float64(le.Uint32(data))
		case "i4":
			value = float64(int32(le.Uint32(data)))
		case "i8":
			value = float64(int64(le.Uint64(data)))
		case "f4":
			value = float64(math.Float32frombits(le.Uint32(data)))
		default:
			a.err = fmt.Errorf("%s has items of type %s", name, kind)
			return nil
		}
		all, data = append(all, value), data[kind[1]-'0':]
	}
	return all
}

// text returns a string, which NumPy stores in UTF-32.
func (a *archive) text(name string) string {
	var runes []rune
	for _, data := a.array(name); len(data) >= 4; data = data[4:] {
		runes = append(runes, rune(le.Uint32(data)))
	}
	return string(runes)
}
