package fleet

import (
	"cmp"
	"slices"
	"strings"
)

// compareNames orders names as people do: node2 comes before node10.
func compareNames(a, b string) int {
	x, y := a, b
	for x != "" && y != "" {
		i, j := digitsAt(x), digitsAt(y)
		order := 0
		if i > 0 && j > 0 {
			m, n := strings.TrimLeft(x[:i], "0"), strings.TrimLeft(y[:j], "0")
			order = cmp.Or(cmp.Compare(len(m), len(n)), cmp.Compare(m, n))
		} else {
			i, j, order = 1, 1, cmp.Compare(x[0], y[0])
		}
		if order != 0 {
			return order
		}
		x, y = x[i:], y[j:]
	}
	return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(a, b))
}

func digitsAt(s string) int {
	n := 0
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	return n
}

// sortedNames sorts names in place, and drops repeats.
func sortedNames(names []string) []string {
	slices.SortFunc(names, compareNames)
	return slices.Compact(names)
}
