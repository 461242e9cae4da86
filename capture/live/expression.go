package live

import "strings"

// CheckFilter returns why this build cannot capture with a libpcap expression, if it cannot.
func CheckFilter(expression string) error {
	_, err := userFilter(Options{Filter: expression})
	return err
}

// misplacesVLAN reports whether a libpcap expression has an alternative to the
// right of a "vlan" that does not govern it, as in "(vlan and udp) or udp".
// libpcap reads that alternative four bytes too far into an untagged frame.
func misplacesVLAN(expression string) bool {
	spaced := strings.NewReplacer("(", " ( ", ")", " ) ", "||", " or ", "&&", " and ", "!", " ").Replace(expression)
	depth, seen := 0, false
	lowest := 0 // the least depth since the last "vlan"
	for word := range strings.FieldsSeq(spaced) {
		switch word {
		case "(":
			depth++
		case ")":
			depth--
			lowest = min(lowest, depth)
		case "vlan":
			seen, lowest = true, depth
		case "or":
			if seen && depth == lowest {
				return true
			}
		}
	}
	return false
}
