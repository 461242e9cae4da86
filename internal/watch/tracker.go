package watch

import (
	"strings"
	"time"

	"github.com/roce-pcap/roce-pcap/internal/finding"
)

// Tracked is a finding, and when it last happened.
type Tracked struct {
	finding.Finding
	// Latest is the time of the last update at which it was new or had changed.
	Latest time.Time
	key    findingKey
	shown  bool
}

// State says what became of a finding.
type State string

// The states. A finding is withdrawn when later frames explain it another way.
const (
	New       State = "new"
	Changed   State = "changed"
	Withdrawn State = "withdrawn"
)

// Change is news of one finding.
type Change struct {
	State   State
	Finding finding.Finding
}

// findingKey stays the same while a finding's numbers grow.
type findingKey struct {
	id, hosts string
	ordinal   int // among those that are alike in the rest
}

// tracker turns each list of findings into news. It holds only the latest list.
type tracker struct{ standing []Tracked }

// follow returns the findings to show, and the changes among them. An update
// cuts through exchanges that are under way, which raises notes that the next
// frame settles. So a note waits for a second update, unless this is the last.
func (t *tracker) follow(findings []finding.Finding, now time.Time, final bool) (shown []Tracked, changes []Change) {
	before := make(map[findingKey]Tracked, len(t.standing))
	for _, f := range t.standing {
		before[f.key] = f
	}
	standing := make([]Tracked, len(findings))
	alike := map[findingKey]int{}
	for i, f := range findings {
		kind := findingKey{id: f.ID, hosts: strings.Join(f.Hosts, " ")}
		key := kind
		key.ordinal = alike[kind]
		alike[kind]++
		old, known := before[key]
		delete(before, key)

		isNote := f.Severity == finding.Info
		current := Tracked{Finding: f, Latest: now, key: key, shown: known || final || !isNote}
		switch {
		case current.shown && !old.shown:
			changes = append(changes, Change{New, f})
		case known && (f.Severity != old.Severity || f.Count != old.Count && !isNote): // a note's count may rise with every frame
			changes = append(changes, Change{Changed, f})
		case known && f.Count == old.Count:
			current.Latest = old.Latest
		}
		if standing[i] = current; current.shown {
			shown = append(shown, current)
		}
	}
	for _, f := range t.standing {
		if _, gone := before[f.key]; gone && f.shown {
			changes = append(changes, Change{Withdrawn, f.Finding})
		}
	}
	t.standing = standing
	return shown, changes
}
