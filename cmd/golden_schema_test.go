package cmd_test

import (
	"encoding"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rocspm/rocspm/internal/testenv"
	"github.com/rocspm/rocspm/internal/write/report"
)

// The name lets 'make golden' write the schema again. TestReportsKeepToTheSchema holds real reports to it.
func TestGoldenSchemaFollowsTheTypes(t *testing.T) {
	defs := definitions{t, map[string]schema{}}
	made := string(must(json.MarshalIndent(schema{
		"$schema":     "https://json-schema.org/draft/2020-12/schema",
		"title":       "rocspm report --format json",
		"description": "Written by 'make golden'. report.md explains the keys. Later releases may add more.",
		"allOf":       []schema{{"properties": schema{"schema": schema{"const": report.New().Schema}}}},
		"if":          schema{"required": []string{"brief"}},
		"then":        defs.of(reflect.TypeFor[report.Brief]()),
		"else":        defs.of(reflect.TypeFor[report.Report]()),
		"$defs":       defs.structs,
	}, "", " "))) + "\n"
	path := filepath.Join(testenv.Root(), "docs", "report.schema.json")
	if *update {
		must(0, os.WriteFile(path, []byte(made), 0o644))
	}
	if committed := string(must(os.ReadFile(path))); committed != made {
		t.Errorf("%s%s\nRun 'make golden'. If a key has gone or has changed its type, raise the report's schema too.",
			path, firstDifference(made, committed))
	}
}

type schema map[string]any

// definitions describes what encoding/json makes of Go types. Each named struct is described once, so one may
// contain itself.
type definitions struct {
	t       *testing.T
	structs map[string]schema
}

func orNull(s schema) schema {
	if name, simple := s["type"].(string); simple {
		s["type"] = []string{name, "null"}
		return s
	}
	return schema{"anyOf": []schema{s, {"type": "null"}}}
}

// of describes the values of a type other than nil.
func (d definitions) of(typ reflect.Type) schema {
	// Our types encode themselves only to write null for a missing value, or a name for a number.
	encodes := reflect.PointerTo(typ).Implements(reflect.TypeFor[json.Marshaler]())
	switch kind := typ.Kind(); {
	case kind == reflect.Pointer:
		return d.of(typ.Elem())
	case kind == reflect.Interface:
		return schema{}
	case !encodes && reflect.PointerTo(typ).Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return schema{"type": "string"}
	case kind == reflect.Slice || kind == reflect.Array:
		return schema{"type": "array", "items": d.element(typ.Elem(), encodes)}
	case kind == reflect.Map:
		return schema{"type": "object", "additionalProperties": d.element(typ.Elem(), encodes)}
	case kind == reflect.Struct && !encodes:
		return d.object(typ)
	case kind == reflect.Struct:
		d.t.Fatalf("%v writes its own JSON: add a case for it here", typ)
	}
	names := map[reflect.Kind]string{
		reflect.Bool: "boolean", reflect.String: "string", reflect.Float32: "number", reflect.Float64: "number",
	}
	s := schema{"type": "integer"}
	if name := names[typ.Kind()]; name != "" {
		s["type"] = name
	}
	if encodes {
		return orNull(s)
	}
	return s
}

// element describes a value that is written even if it is nil.
func (d definitions) element(typ reflect.Type, mayBeMissing bool) schema {
	if mayBeMissing || slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, typ.Kind()) {
		return orNull(d.of(typ))
	}
	return d.of(typ)
}

func (d definitions) object(typ reflect.Type) schema {
	if typ.Name() == "" {
		return d.fields(typ)
	}
	name := strings.ReplaceAll(typ.String(), "/", ".")
	if _, begun := d.structs[name]; !begun {
		d.structs[name] = nil
		d.structs[name] = d.fields(typ)
	}
	return schema{"$ref": "#/$defs/" + name}
}

// fields describes the keys of a struct. Those of embedded structs come last, because the outer ones hide them.
func (d definitions) fields(outer reflect.Type) schema {
	type part struct {
		reflect.Type
		mayBeNil bool
	}
	properties, required := schema{}, []string{}
	for parts := []part{{Type: outer}}; len(parts) > 0; parts = parts[1:] {
		for f := range parts[0].Fields() {
			key, options, _ := strings.Cut(f.Tag.Get("json"), ",")
			switch {
			case f.Anonymous && key == "" && f.Type.Kind() == reflect.Pointer:
				parts = append(parts, part{f.Type.Elem(), outer != reflect.TypeFor[report.Report]()})
			case f.Anonymous && key == "":
				parts = append(parts, part{f.Type, parts[0].mayBeNil})
			case key == "-" || !f.IsExported() || properties[key] != nil:
			case key == "":
				d.t.Errorf("the field %s of %v needs a json tag", f.Name, parts[0].Type)
			case strings.Contains(options, "omit"):
				properties[key] = d.of(f.Type)
			default:
				properties[key] = d.element(f.Type, false)
				if !parts[0].mayBeNil {
					required = append(required, key)
				}
			}
		}
	}
	return schema{"type": "object", "properties": properties, "required": required}
}
