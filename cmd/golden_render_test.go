package cmd_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v15/arrow/ipc"
)

// render turns an output into paragraphs of text that can be read, and that do not depend on how it was encoded.
func render(name string, data []byte) []string {
	switch extension := filepath.Ext(name); {
	case extension == ".spm":
		return []string{"a capture\n"} // a later command shows what it holds
	case extension == ".html":
		return pageText(string(data))
	case extension == ".json":
		return traceText(data)
	case extension == ".csv":
		return readCSV(data).paragraphs()
	case bytes.HasPrefix(data, []byte("PAR1")):
		return readParquet(data).paragraphs()
	case bytes.HasPrefix(data, []byte("ARROW1")):
		reader := must(ipc.NewFileReader(bytes.NewReader(data)))
		return readArrow(reader.Schema(), reader).paragraphs()
	case bytes.HasPrefix(data, []byte("\xff\xff\xff\xff")):
		reader := must(ipc.NewReader(bytes.NewReader(data)))
		return readArrow(reader.Schema(), reader).paragraphs()
	case json.Valid(data):
		return []string{foldJSON(data)}
	case !bytes.HasSuffix(data, []byte("\n")):
		return []string{string(data) + "\n[no final newline]\n"}
	}
	return []string{string(data)}
}

// longFloat matches a number with more digits than every processor would compute alike.
var longFloat = regexp.MustCompile(`\d+\.\d{7,}(e[-+]?\d+)?|\d{4,}\.\d{4,}`)

func roundFloats(text string) string {
	return longFloat.ReplaceAllStringFunc(text, func(number string) string {
		return fmt.Sprintf("%.6g", must(strconv.ParseFloat(number, 64)))
	})
}

// foldJSON puts each value that fits on a line of its own, and fills the lines of a longer one. It keeps the order
// of keys. Of a long list it gives the first items and the last.
func foldJSON(data []byte) string {
	if !json.Valid(data) {
		return string(data) + "\n"
	}
	return roundFloats(foldValue(data, "")) + "\n"
}

func foldValue(data []byte, indent string) string {
	const width, fewItems = 150, 4
	var compact bytes.Buffer
	_ = json.Compact(&compact, data)
	whole := roundFloats(compact.String())
	if len(indent)+len(whole) <= width || whole[0] != '{' && whole[0] != '[' {
		return whole
	}
	var items []string
	decoder := json.NewDecoder(&compact)
	must(decoder.Token())
	for decoder.More() {
		var key string
		if whole[0] == '{' {
			key = fmt.Sprint(must(decoder.Token()), ": ")
		}
		var value json.RawMessage
		must(0, decoder.Decode(&value))
		items = append(items, key+foldValue(value, indent+"  "))
	}
	if n := len(items); whole[0] == '[' && n > fewItems {
		items = append(items[:fewItems-2], fmt.Sprintf("(%d more)", n-fewItems+1), items[n-1])
	}
	lines := []string{items[0]}
	for _, item := range items[1:] {
		if last := &lines[len(lines)-1]; len(indent+*last+item) < width && !strings.Contains(*last+item, "\n") {
			*last += ", " + item
		} else {
			lines = append(lines, item)
		}
	}
	return whole[:1] + "\n  " + indent + strings.Join(lines, "\n  "+indent) + whole[len(whole)-1:]
}

// traceText gives, for each kind of event in a JSON trace, how many there are and the first of them.
func traceText(data []byte) []string {
	var trace struct {
		TraceEvents []json.RawMessage
		OtherData   json.RawMessage
	}
	must(0, json.Unmarshal(data, &trace))
	var kinds []string
	ofKind := map[string][]json.RawMessage{}
	for _, raw := range trace.TraceEvents {
		var event struct{ Ph, Cat, Name string }
		must(0, json.Unmarshal(raw, &event))
		kind := fmt.Sprint(event)
		if ofKind[kind] == nil {
			kinds = append(kinds, kind)
		}
		ofKind[kind] = append(ofKind[kind], raw)
	}
	var events strings.Builder
	for _, kind := range kinds {
		fmt.Fprintf(&events, "%d like %s\n", len(ofKind[kind]), roundFloats(string(ofKind[kind][0])))
	}
	return []string{events.String(), foldJSON(trace.OtherData)}
}

var (
	// pageCode matches a page's script, its deflated data, its style and its drawings.
	pageCode = regexp.MustCompile(`(?s)<script.*</script>|<style>.*?</style>|<svg.*?</svg>`)
	lineTag  = regexp.MustCompile(`</(?:p|tr|li|h\d|title|summary|dd)>`)
	anyTag   = regexp.MustCompile(`<[^>]*>`)
)

// pageText gives the words of a page, with a paragraph for each section.
func pageText(page string) (sections []string) {
	page = strings.NewReplacer("\n", " ", "</td>", " |", "</th>", " |").Replace(pageCode.ReplaceAllString(page, ""))
	for section := range strings.SplitSeq(page, "</section>") {
		var text string
		for _, line := range lineTag.Split(section, -1) {
			if words := strings.Fields(html.UnescapeString(anyTag.ReplaceAllString(line, " "))); len(words) > 0 {
				text += strings.Join(words, " ") + "\n"
			}
		}
		sections = append(sections, text)
	}
	return sections
}
