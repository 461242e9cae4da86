package rules

import (
	"reflect"
	"slices"
	"testing"
)

// A stage that is added to Facts and not to stages could be read, left unjudged, and still give CLEAN.
func TestEveryPartOfTheFactsIsAStage(t *testing.T) {
	var facts Facts
	for field := range reflect.TypeFor[Facts]().Fields() {
		listed := slices.ContainsFunc(facts.stages(), func(s Stage) bool { return reflect.TypeOf(s) == field.Type })
		if field.IsExported() && field.Name != "Expect" && !listed {
			t.Errorf("Facts.%s gives no account of its input", field.Name)
		}
	}
}

func TestNoRuleExplainsAnUnknownFinding(t *testing.T) {
	for _, rule := range Rules() {
		for _, id := range rule.Explains {
			if _, known := Lookup(id); !known || id == rule.ID {
				t.Errorf("%s explains %q", rule.ID, id)
			}
		}
	}
}
