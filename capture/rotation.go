package capture

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// When the clock is set back during a capture, a rotated file seems to begin before the one
// that it continues has ended. Merging them by time would shuffle one stream into false faults.

// findPredecessors gives each regular file the one whose name comes just before it, and differs only in its digits.
func findPredecessors(files []*file) map[*file]*file {
	withoutDigits := func(r rune) rune {
		if unicode.IsDigit(r) {
			return -1
		}
		return r
	}
	sorted := slices.SortedFunc(slices.Values(files), func(x, y *file) int {
		return cmp.Or(cmp.Compare(len(x.origin.name), len(y.origin.name)), cmp.Compare(x.origin.name, y.origin.name))
	})
	latest, predecessors := map[string]*file{}, map[*file]*file{}
	for _, f := range sorted {
		if series := strings.Map(withoutDigits, f.origin.name); f.origin.regular {
			predecessors[f], latest[series] = latest[series], f
		}
	}
	return predecessors
}

// endsAt reads the file apart from the merge, and reports whether a frame at
// that time could be its next: no earlier than its last, and not long after.
func (f *file) endsAt(time int64) bool {
	const mostGaps = 4 // as a multiple of the longest silence within the file
	scan := &file{origin: f.origin, shared: &shared{ctx: f.shared.ctx}}
	if scan.start() != nil {
		return false
	}
	defer scan.Close()
	var last, longest int64
	for r, err := scan.Next(); err == nil; r, err = scan.Next() {
		if scan.input.Frames > 1 {
			longest = max(longest, r.Time-last)
		}
		last = r.Time
	}
	return last <= time && (time-last)/mostGaps <= longest
}
