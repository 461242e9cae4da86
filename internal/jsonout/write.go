// Package jsonout writes large values as indented JSON, byte for byte as encoding/json would.
//
// That package builds the whole text in memory and then parses it again to indent it, which for
// a report of a thousand connections takes as long as analysing half a million frames. This one writes
// structs, lists and plain values in one pass, and hands it everything else. BenchmarkWrite shows the gain.
package jsonout

import (
	"bytes"
	"encoding"
	"encoding/json"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

const (
	indent = "  "
	// chunkSize is how many bytes gather before they are written.
	chunkSize = 64 << 10
)

// Write is Encode of a [json.Encoder] that indents by two spaces and does not escape HTML. value must hold
// no cycle, and its MarshalJSON methods must return compact JSON. After an error, a part may have been written.
func Write(to io.Writer, value any) error {
	w := writer{to: to, margin: []byte("\n"), layouts: layouts{}}
	w.value(reflect.ValueOf(&value).Elem(), w.layouts.of(reflect.TypeFor[any]()))
	w.out = append(w.out, '\n')
	w.flush()
	return w.err
}

type writer struct {
	to      io.Writer
	out     []byte
	margin  []byte // a line break and the present indentation
	layouts layouts
	err     error // the first
}

func (w *writer) flush() {
	if w.err == nil {
		_, w.err = w.to.Write(w.out)
	}
	w.out = w.out[:0]
}

func (w *writer) value(v reflect.Value, l *layout) {
	switch kind := v.Kind(); {
	case l.nilable && v.IsNil():
		w.out = append(w.out, "null"...)
	case l.foreign:
		w.foreign(v)
	case v.CanUint():
		w.out = strconv.AppendUint(w.out, v.Uint(), 10)
	case v.CanInt():
		w.out = strconv.AppendInt(w.out, v.Int(), 10)
	case kind == reflect.Bool:
		w.out = strconv.AppendBool(w.out, v.Bool())
	case kind == reflect.String:
		w.text(v.String())
	case kind == reflect.Pointer:
		w.value(v.Elem(), l.element)
	case kind == reflect.Interface:
		w.value(v.Elem(), w.layouts.of(v.Elem().Type()))
	case kind == reflect.Struct:
		w.fields(v, l.fields)
	case kind == reflect.Map:
		w.entries(v, l.element)
	default:
		w.list(v, l.element)
	}
}

func (w *writer) open(bracket byte) {
	w.out, w.margin = append(w.out, bracket), append(w.margin, indent...)
}

// next starts the line of a member that has so many before it.
func (w *writer) next(before int) {
	if len(w.out) >= chunkSize {
		w.flush()
	}
	if before > 0 {
		w.out = append(w.out, ',')
	}
	w.out = append(w.out, w.margin...)
}

func (w *writer) close(bracket byte, members int) {
	if w.margin = w.margin[:len(w.margin)-len(indent)]; members > 0 {
		w.out = append(w.out, w.margin...)
	}
	w.out = append(w.out, bracket)
}

func (w *writer) list(v reflect.Value, element *layout) {
	w.open('[')
	for i := range v.Len() {
		w.next(i)
		w.value(v.Index(i), element)
	}
	w.close(']', v.Len())
}

func (w *writer) fields(v reflect.Value, fields []field) {
	w.open('{')
	written := 0
	for i := range fields {
		if member, shown := fields[i].of(v); shown {
			w.next(written)
			w.out = append(w.out, fields[i].label...)
			w.value(member, fields[i].layout)
			written++
		}
	}
	w.close('}', written)
}

func (w *writer) entries(v reflect.Value, element *layout) {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(x, y reflect.Value) int { return strings.Compare(x.String(), y.String()) })
	w.open('{')
	for i, key := range keys {
		w.next(i)
		w.text(key.String())
		w.out = append(w.out, ": "...)
		w.value(v.MapIndex(key), element)
	}
	w.close('}', len(keys))
}

func (w *writer) text(s string) {
	if !isLiteral(s) {
		w.standard(s)
		return
	}
	w.out = append(append(append(w.out, '"'), s...), '"')
}

// isLiteral reports whether s is ASCII that needs no escape.
func isLiteral(s string) bool {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			return false
		}
	}
	return true
}

// foreign writes a value that has a form of its own, or one that only encoding/json knows.
func (w *writer) foreign(v reflect.Value) {
	if v.CanAddr() && v.Kind() != reflect.Interface {
		v = v.Addr()
	}
	switch value := v.Interface().(type) {
	case json.Marshaler:
		if data, err := value.MarshalJSON(); err == nil && len(data) > 0 {
			w.compact(data)
			return
		}
	case encoding.TextMarshaler:
		if text, err := value.MarshalText(); err == nil {
			w.text(string(text))
			return
		}
	}
	w.standard(v.Interface()) // which also words a marshaler's error
}

func (w *writer) standard(value any) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	if w.keep(encoder.Encode(value)); data.Len() > 0 {
		w.compact(bytes.TrimSuffix(data.Bytes(), []byte("\n")))
	}
}

// compact adds a value that is already JSON.
func (w *writer) compact(data []byte) {
	if data[0] != '{' && data[0] != '[' {
		w.out = append(w.out, data...)
		return
	}
	out := bytes.NewBuffer(w.out)
	w.keep(json.Indent(out, data, string(w.margin[1:]), indent))
	w.out = out.Bytes()
}

func (w *writer) keep(err error) {
	if w.err == nil {
		w.err = err
	}
}
