package spill

import (
	"encoding/binary"
	"strings"
)

// Text is a handle to a string in a Texts. The zero Text is the empty string.
type Text int64

// Texts stores strings, so that the values of a List or a Sorter can refer to them by a handle. A repeated
// string is usually stored once, but not always, so different handles may stand for equal strings. It must be
// closed.
type Texts struct {
	file File
	put  Cache[string, Text]
	got  Cache[Text, string]
}

// Put stores a string.
func (t *Texts) Put(s string) Text {
	if s == "" {
		return 0
	}
	text, known := t.put.Get(s)
	if known {
		return text
	}
	text = Text(t.file.Size() + 1)
	t.file.Append(append(binary.LittleEndian.AppendUint32(nil, uint32(len(s))), s...))
	t.put.Set(strings.Clone(s), text, len(s))
	return text
}

// Get returns a string that was stored.
func (t *Texts) Get(text Text) string {
	s, known := t.got.Get(text)
	if known || text == 0 {
		return s
	}
	var length [4]byte
	if !t.file.read(length[:], int64(text)-1) {
		return ""
	}
	b := make([]byte, binary.LittleEndian.Uint32(length[:]))
	if !t.file.read(b, int64(text)-1+int64(len(length))) {
		return ""
	}
	s = string(b)
	t.got.Set(text, s, len(s))
	return s
}

// Err returns the first failure to write or read.
func (t *Texts) Err() error { return t.file.Err() }

// Close frees the memory and the disk space. Err still works.
func (t *Texts) Close() { t.file.Close() }

// Cache is a map that forgets everything whenever it has grown to a few megabytes.
// The zero Cache is empty.
type Cache[K comparable, V any] struct {
	entries map[K]V
	size    int
}

// Get returns the value of a key, if it is remembered.
func (c *Cache[K, V]) Get(key K) (V, bool) {
	v, ok := c.entries[key]
	return v, ok
}

// Set remembers a value. size is the number of bytes that the key and the value point to.
func (c *Cache[K, V]) Set(key K, value V, size int) {
	const maxSize, entrySize = 4 << 20, 96
	if c.entries == nil || c.size > maxSize {
		c.entries, c.size = map[K]V{}, 0
	}
	c.entries[key] = value
	c.size += size + entrySize
}
