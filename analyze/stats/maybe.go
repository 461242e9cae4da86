// Package stats holds the small summaries that results are made of.
package stats

import (
	"encoding/json"
	"strconv"
)

// Maybe is a value that may be unknown, which JSON shows as null. The zero Maybe is unknown.
type Maybe[T any] struct {
	Value T
	Known bool
}

// Some returns a known value.
func Some[T any](value T) Maybe[T] { return Maybe[T]{Value: value, Known: true} }

// MarshalJSON writes the value, or null.
func (m Maybe[T]) MarshalJSON() ([]byte, error) {
	if !m.Known {
		return []byte("null"), nil
	}
	switch value := any(m.Value).(type) { // a report holds many thousands of these
	case int64:
		return strconv.AppendInt(nil, value, 10), nil
	case uint32:
		return strconv.AppendUint(nil, uint64(value), 10), nil
	}
	return json.Marshal(m.Value)
}

// UnmarshalJSON reads a value, or null.
func (m *Maybe[T]) UnmarshalJSON(data []byte) error {
	*m = Maybe[T]{Known: string(data) != "null"}
	return json.Unmarshal(data, &m.Value)
}

// Text writes a known value with format, and an unknown one as a dash.
func (m Maybe[T]) Text(format func(T) string) string {
	if !m.Known {
		return "-"
	}
	return format(m.Value)
}
