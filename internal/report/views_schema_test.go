package report_test

import (
	"bytes"
	"encoding"
	"encoding/json"
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/report"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

var updateSchema = flag.Bool("update-schema", false, "bring docs/report.schema.json up to date with the Go types")

const (
	schemaFile = "../../docs/report.schema.json"
	modulePath = "github.com/roce-pcap/roce-pcap/"
)

type object = map[string]any

// TestSchemaMatchesTypes fails when the published schema and the Go types part
// ways. The shape comes from the types. A description already in the file is
// kept, and a new one starts as the Go comment.
func TestSchemaMatchesTypes(t *testing.T) {
	stored, err := os.ReadFile(schemaFile)
	if err != nil {
		t.Fatal(err)
	}
	var published object
	if err := json.Unmarshal(stored, &published); err != nil {
		t.Fatal(err)
	}
	b := schemaBuilder{t: t, defs: object{}}
	root := b.object(reflect.TypeFor[report.Report]())
	root["$schema"] = "https://json-schema.org/draft/2020-12/schema"
	root["title"] = "roce-pcap report"
	root["$defs"] = b.defs
	root["properties"].(object)["schema"].(object)["const"] = report.Schema
	keepDescriptions(root, published)

	var built bytes.Buffer
	encoder := json.NewEncoder(&built)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(root); err != nil {
		t.Fatal(err)
	}
	if *updateSchema {
		if err := os.WriteFile(schemaFile, built.Bytes(), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(string(stored), built.String()); diff != "" {
		t.Errorf("the schema is out of date; run: go test ./internal/report -run Schema -update-schema\n%s", diff)
	}
}

func keepDescriptions(built, published object) {
	if text, ok := published["description"].(string); ok {
		built["description"] = text
	}
	for key, value := range built {
		child, isObject := value.(object)
		if old, existed := published[key].(object); isObject && existed {
			keepDescriptions(child, old)
		}
	}
}

type schemaBuilder struct {
	t    *testing.T
	defs object
}

// spread is the JSON form of stats.Spread.
func spread() object {
	field := func(text string) object { return object{"type": "integer", "description": text} }
	return object{
		"type": []string{"object", "null"}, "description": "Durations in brief; null if there is no sample.",
		"required": []string{"count", "min", "mean", "max"},
		"properties": object{
			"count": field("The number of samples."), "min": field("The least, in nanoseconds."),
			"mean": field("The average, in nanoseconds."), "max": field("The greatest, in nanoseconds."),
		},
	}
}

func (b schemaBuilder) schema(t reflect.Type) object {
	switch {
	case t == reflect.TypeFor[stats.Spread]():
		return b.define(t, spread)
	case t == reflect.TypeFor[finding.Severity]():
		return object{"enum": []finding.Severity{finding.Info, finding.Warning, finding.Critical}}
	case t.Kind() == reflect.Pointer:
		return orNull(b.schema(t.Elem()))
	case strings.HasPrefix(t.Name(), "Maybe["):
		return orNull(b.schema(t.Field(0).Type))
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return object{"type": "string"}
	case t.Implements(reflect.TypeFor[json.Marshaler]()):
		b.t.Fatalf("%v writes its own JSON: add a case for it here", t)
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Struct:
		return b.define(t, func() object { return b.object(t) })
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		return orNull(object{"type": "array", "items": b.schema(t.Elem())})
	case t.Kind() == reflect.Map:
		return orNull(object{"type": "object", "additionalProperties": b.schema(t.Elem())})
	case t.Kind() == reflect.Bool:
		return object{"type": "boolean"}
	case t.Kind() == reflect.String:
		return object{"type": "string"}
	case zero.CanInt(), zero.CanUint():
		return object{"type": "integer"}
	case zero.CanFloat():
		return object{"type": "number"}
	}
	b.t.Fatalf("no schema for %v", t)
	return nil
}

func orNull(s object) object {
	if name, simple := s["type"].(string); simple {
		s["type"] = []string{name, "null"}
		return s
	}
	return object{"anyOf": []object{s, {"type": "null"}}}
}

func (b schemaBuilder) define(t reflect.Type, build func() object) object {
	if t.Name() == "" {
		return build()
	}
	name := path.Base(t.PkgPath()) + "." + t.Name()
	if b.defs[name] == nil {
		b.defs[name] = object{} // ends the recursion of a type that holds itself
		b.defs[name] = build()
	}
	return object{"$ref": "#/$defs/" + name}
}

func (b schemaBuilder) object(t reflect.Type) object {
	s, properties, comments := object{"type": "object"}, object{}, b.comments(t)
	var required []string
	var parts []object
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "-", !field.IsExported() && !field.Anonymous:
		case field.Anonymous && name == "":
			parts = append(parts, b.embedded(field.Type)...)
		case name == "":
			b.t.Errorf("%v.%s has no JSON name", t, field.Name)
		default:
			property := b.schema(field.Type)
			if text := comments[field.Name]; text != "" {
				property["description"] = text
			}
			properties[name] = property
			if !strings.Contains(options, "omit") {
				required = append(required, name)
			}
		}
	}
	for key, value := range (object{"description": comments[""], "properties": properties, "required": required, "allOf": parts}) {
		if reflect.ValueOf(value).Len() > 0 {
			s[key] = value
		}
	}
	return s
}

// embedded describes fields that JSON flattens into their parent. Behind a
// pointer they are there all together or not at all.
func (b schemaBuilder) embedded(t reflect.Type) []object {
	if t == reflect.TypeFor[report.ViewsPart]() {
		return nil
	}
	if t.Kind() != reflect.Pointer {
		return []object{b.schema(t)}
	}
	required, _ := b.object(t.Elem())["required"].([]string)
	if len(required) == 0 {
		return []object{b.schema(t.Elem())}
	}
	return []object{{"if": object{"required": required[:1]}, "then": b.schema(t.Elem())}}
}

// comments returns the comment on each field of t, and its own under "", with JSON names for Go's.
func (b schemaBuilder) comments(t reflect.Type) map[string]string {
	found := map[string]string{}
	plain := func(groups ...*ast.CommentGroup) string {
		var text string
		for _, group := range groups {
			text += group.Text()
		}
		return regexp.MustCompile(`\w+`).ReplaceAllStringFunc(strings.Join(strings.Fields(text), " "), func(word string) string {
			field, _ := t.FieldByName(word)
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
				return "`" + name + "`"
			}
			return word
		})
	}
	doc, fields := b.declaration(t)
	found[""] = plain(doc)
	var above *ast.CommentGroup // one comment often speaks for the fields below it too
	for _, field := range fields {
		if field.Doc != nil {
			above = field.Doc
		}
		for _, name := range field.Names {
			found[name.Name] = plain(field.Doc, field.Comment)
			if found[name.Name] == "" && regexp.MustCompile(`\b`+name.Name+`\b`).MatchString(above.Text()) {
				found[name.Name] = plain(above)
			}
		}
	}
	return found
}

func (b schemaBuilder) declaration(t reflect.Type) (*ast.CommentGroup, []*ast.Field) {
	sources, _ := filepath.Glob(filepath.Join("../..", strings.TrimPrefix(t.PkgPath(), modulePath), "*.go"))
	for _, source := range sources {
		text, err := os.ReadFile(source)
		if err != nil || !bytes.Contains(text, []byte("type "+t.Name()+" struct")) {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), source, text, parser.ParseComments)
		if err != nil {
			b.t.Fatal(err)
		}
		for _, decl := range file.Decls {
			if d, ok := decl.(*ast.GenDecl); ok && d.Tok == token.TYPE {
				if spec := d.Specs[0].(*ast.TypeSpec); spec.Name.Name == t.Name() {
					return d.Doc, spec.Type.(*ast.StructType).Fields.List
				}
			}
		}
	}
	return nil, nil
}
