package jsonout

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// layout is what writing a value needs to know of its type.
type layout struct {
	nilable bool
	foreign bool    // it has a marshaler, or needs a rule that is left to encoding/json
	element *layout // of a pointer, list or map
	fields  []field
}

// field is a member of a struct, or of one that it embeds.
type field struct {
	label               string // the name as it is written, up to the value
	index               []int
	omitEmpty, omitZero bool
	layout              *layout
}

type layouts map[reflect.Type]*layout

func (all layouts) of(t reflect.Type) *layout {
	if l := all[t]; l != nil {
		return l
	}
	kind := t.Kind()
	l := &layout{nilable: kind == reflect.Pointer || kind == reflect.Interface}
	all[t] = l // before its parts, which may lead back to it
	switch zero := reflect.Zero(t); {
	case kind == reflect.Interface:
	case kind == reflect.Pointer:
		l.element = all.of(t.Elem())
	case marshals(t) || t == reflect.TypeFor[json.Number]():
		l.foreign = true
	case kind == reflect.Struct:
		l.foreign = !all.addFields(l, t, nil)
	case kind == reflect.Array, kind == reflect.Slice && t.Elem().Kind() != reflect.Uint8,
		kind == reflect.Map && t.Key().Kind() == reflect.String:
		l.element, l.nilable = all.of(t.Elem()), kind != reflect.Array
	default:
		l.foreign = !zero.CanInt() && !zero.CanUint() && kind != reflect.Bool && kind != reflect.String
	}
	return l
}

func marshals(t reflect.Type) bool {
	return offers[json.Marshaler](t) || offers[encoding.TextMarshaler](t)
}

// offers reports whether t, or a pointer to it, has the methods of I.
func offers[I any](t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[I]()) || reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

// maxEmbedding ends the search in a struct that embeds itself.
const maxEmbedding = 8

// addFields adds those of a struct that lies at path in l's type. It returns false
// if one needs a rare rule, such as that for two fields with one name.
func (all layouts) addFields(l *layout, t reflect.Type, path []int) bool {
	for i := range t.NumField() {
		member := t.Field(i)
		tag, index, inner := member.Tag.Get("json"), append(slices.Clip(path), i), member.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch {
		case tag == "-" || !member.IsExported() && !member.Anonymous:
		case member.Anonymous && tag == "" && inner.Kind() == reflect.Struct:
			if len(index) > maxEmbedding || !all.addFields(l, inner, index) {
				return false
			}
		default:
			f, plain := fieldOf(member, tag)
			if !plain || slices.ContainsFunc(l.fields, func(other field) bool { return other.label == f.label }) {
				return false
			}
			f.index, f.layout = index, all.of(member.Type)
			l.fields = append(l.fields, f)
		}
	}
	return true
}

func fieldOf(member reflect.StructField, tag string) (f field, plain bool) {
	name, options, _ := strings.Cut(tag, ",")
	name = cmp.Or(name, member.Name)
	f = field{label: `"` + name + `": `, omitEmpty: options == "omitempty", omitZero: options == "omitzero"}
	const nameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
	return f, member.IsExported() && strings.Trim(name, nameLetters) == "" &&
		(options == "" || f.omitEmpty || f.omitZero && !offers[interface{ IsZero() bool }](member.Type))
}

// of returns the field's value in a struct, and whether it is written.
func (f *field) of(v reflect.Value) (member reflect.Value, shown bool) {
	for _, i := range f.index {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() {
				return v, false
			}
			v = v.Elem()
		}
		v = v.Field(i)
	}
	omitted := f.omitZero && v.IsZero() || f.omitEmpty && isEmpty(v)
	return v, !omitted
}

func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Array, reflect.Map, reflect.Slice:
		return v.Len() == 0
	case reflect.Struct, reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128:
		return false
	default:
		return v.IsZero()
	}
}
