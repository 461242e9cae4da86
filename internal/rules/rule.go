// Package rules judges facts. Each cause is one [Rule], in a file of its own, and [Rules] lists them.
package rules

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// Rule is one finding ID, with the text that `explain` prints and the checks that look for it.
type Rule struct {
	ID    string
	Title string // one line
	// Meaning says what happened and why it matters; Test how the rule decides
	// and what it will not claim; Next what to check, where a finding has
	// nothing more specific.
	Meaning, Test, Next string
	// Live says that it can appear while one point is being watched.
	Live bool
	// Explains lists the findings that are its symptoms, between the same hosts.
	Explains []string
	// Checks has one function for each kind of input that can show it.
	Checks []Check
}

// Check looks for one rule's findings. It returns none where its kind of input is absent.
type Check func(*Facts) []finding.Finding

// Lookup returns the rule with that ID.
func Lookup(id string) (Rule, bool) {
	for _, rule := range Rules() {
		if rule.ID == id {
			return rule, true
		}
	}
	return Rule{}, false
}

// LiveIDs lists, sorted, the findings that can appear while one point is being watched.
func LiveIDs() []string {
	var ids []string
	for _, rule := range Rules() {
		if rule.Live {
			ids = append(ids, rule.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

// Judge runs every rule on the facts, and merges what they find.
func Judge(facts *Facts) []finding.Finding {
	facts.prepare()
	var found []finding.Finding
	byID := map[string]Rule{}
	for _, rule := range Rules() {
		byID[rule.ID] = rule
		for _, check := range rule.Checks {
			found = append(found, check(facts)...)
		}
	}
	found = append(found, fromFleet(reportedCauses)(facts)...)
	for i := range found {
		if found[i].Next == "" {
			found[i].Next = oneLine(byID[found[i].ID].Next)
		}
	}
	return finding.Merge(found, func(cause, symptom string) bool { return slices.Contains(byID[cause].Explains, symptom) })
}

// checkEach runs a check on each item. One that finds nothing returns nil.
func checkEach[T any](items []T, check func(*T) *finding.Finding) (found []finding.Finding) {
	for i := range items {
		if f := check(&items[i]); f != nil {
			found = append(found, *f)
		}
	}
	return found
}

// from marks findings with their source.
func from(source finding.Source, found []finding.Finding) []finding.Finding {
	for i := range found {
		found[i].Source = source
	}
	return found
}

// severityIf picks between two severities.
func severityIf(condition bool, then, otherwise finding.Severity) finding.Severity {
	if condition {
		return then
	}
	return otherwise
}
