package main

import (
	"strings"

	"github.com/spf13/pflag"
)

// parsedValue is a flag whose text a function takes. It keeps the text, so that the flag can be passed on.
type parsedValue struct {
	texts []string
	list  bool
	set   func(string) error
}

func (v *parsedValue) Type() string   { return "value" }
func (v *parsedValue) String() string { return strings.Join(v.texts, ",") }

func (v *parsedValue) Set(text string) error {
	if !v.list {
		v.texts = nil
	}
	v.texts = append(v.texts, text)
	return v.set(text)
}

func singleValue[T any](target *T, parse func(string) (T, error)) pflag.Value {
	return &parsedValue{set: func(text string) (err error) {
		*target, err = parse(strings.TrimSpace(text))
		return err
	}}
}

// listValue is a flag that may repeat, and takes items apart by commas.
func listValue[T any](target *[]T, parse func(string) (T, error)) pflag.Value {
	return &parsedValue{list: true, set: func(text string) error {
		for item := range strings.SplitSeq(text, ",") {
			value, err := parse(strings.TrimSpace(item))
			if err != nil {
				return err
			}
			*target = append(*target, value)
		}
		return nil
	}}
}
