package counters

import "slices"

// StoredNames reads from a stored report the names of the hosts and switches that its findings
// may hold in their sentences. Anonymising has to know them.
type StoredNames struct {
	Counted []struct {
		Point, Host string
		Files       []string
	}
	Counters []struct{ Point string }
}

// Compact returns the names without the repeats of each row.
func (n StoredNames) Compact() StoredNames {
	n.Counters = slices.Clone(slices.Compact(n.Counters))
	return n
}
