package anonymize

import (
	"net/netip"
	"reflect"
	"strings"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// place is a value in memory. Facts share parts, and nothing may be replaced twice.
type place struct {
	at   uintptr
	kind reflect.Type
}

// walker visits values. Without a Map it leaves addresses alone.
type walker struct {
	*Map
	seen   map[place]bool
	text   func(owner, field, s string) string
	copies []reflect.Value
}

func (w *walker) isNew(at uintptr, kind reflect.Type) bool {
	known := w.seen[place{at, kind}]
	w.seen[place{at, kind}] = true
	return !known
}

func (w *walker) walk(v reflect.Value, owner, field string) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() && w.isNew(v.Pointer(), v.Type()) {
			w.walk(v.Elem(), owner, field)
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() * count(v.Type().Elem().Kind() >= reflect.Array) {
			w.walk(v.Index(i), owner, field)
		}
	case reflect.Map:
		w.walkMap(v, owner, field)
	case reflect.String:
		if v.Type() == reflect.TypeFor[string]() && v.Len() > 0 && w.isNew(v.Addr().Pointer(), v.Type()) {
			v.SetString(w.text(owner, field, v.String()))
		}
	case reflect.Struct:
		w.walkStruct(v)
	default:
	}
}

func (w *walker) walkStruct(v reflect.Value) {
	switch value := v.Addr().Interface().(type) {
	case *netip.Addr:
		if w.Map != nil && w.isNew(v.Addr().Pointer(), v.Type()) {
			*value = w.Address(*value)
		}
	case *counters.Row:
		// Any line that ends in a number may have been taken for a counter of unknown meaning.
		if w.Map != nil && value.Event == "" && strings.Contains(value.Name, " ") && w.isNew(v.Addr().Pointer(), v.Type()) {
			value.Name = w.tag("counter_", value.Name) + strings.Repeat("_errors", count(value.MayBeError()))
		}
		w.walkFields(v)
	case *netip.AddrPort:
		if w.Map != nil && w.isNew(v.Addr().Pointer(), v.Type()) {
			*value = netip.AddrPortFrom(w.Address(value.Addr()), value.Port())
		}
	case *netip.Prefix:
		if w.Map != nil && w.isNew(v.Addr().Pointer(), v.Type()) {
			*value = w.Network(*value)
		}
	case *capture.Input:
		if w.Map != nil && w.isNew(reflect.ValueOf(value.Attachments).Pointer(), v.Type()) {
			for name, data := range value.Attachments {
				value.Attachments[name] = w.Attachment(name, data)
			}
		}
		w.walkFields(v)
	default:
		w.walkFields(v)
	}
}

func (w *walker) walkFields(v reflect.Value) {
	for field, inner := range v.Fields() {
		if field.IsExported() {
			w.walk(inner, v.Type().Name(), field.Name)
		}
	}
}

// walkMap makes the entries anew, since a key may be an address or a name.
func (w *walker) walkMap(v reflect.Value, owner, field string) {
	if v.Len() == 0 || !w.isNew(v.Pointer(), v.Type()) {
		return
	}
	// The copies are kept to the end, so that none takes the place of one that was seen.
	keys, values := reflect.MakeSlice(reflect.SliceOf(v.Type().Key()), 0, v.Len()), reflect.MakeSlice(reflect.SliceOf(v.Type().Elem()), 0, v.Len())
	for key, value := range v.Seq2() {
		keys, values = reflect.Append(keys, key), reflect.Append(values, value)
	}
	w.copies = append(w.copies, keys, values)
	w.walk(keys, "", "")
	w.walk(values, owner, field)
	v.Clear()
	for i := range keys.Len() {
		v.SetMapIndex(keys.Index(i), values.Index(i))
	}
}
