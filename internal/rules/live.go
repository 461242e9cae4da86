package rules

import "slices"

// LiveIDs lists, sorted, the findings that can appear while one point is being watched.
func LiveIDs() []string {
	var ids []string
	for _, rule := range slices.Concat(transportRules(), congestionRules(), captureRules()) {
		if rule.ID != NoRoCE && rule.ID != FileTruncated {
			ids = append(ids, rule.ID)
		}
	}
	slices.Sort(ids)
	return ids
}
