package capture

import "strings"

// TrimSymbol drops from a kernel's name the mark of a kernel descriptor, however a tool spells it.
func TrimSymbol(name string) string {
	for _, suffix := range [...]string{" [clone .kd]", " (.kd)", ".kd"} {
		name = strings.TrimSuffix(name, suffix)
	}
	return name
}
