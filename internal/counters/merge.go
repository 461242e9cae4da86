package counters

import "slices"

// Merge joins the parties that have one point, and keeps their order. Of a counter that two
// pairs of dumps both hold the larger rise stands, unless nothing names its device.
func Merge(parties []*Party) []*Party {
	var merged []*Party
	byPoint := map[string]*Party{}
	nameStrangers(parties)
	for _, p := range parties {
		first := byPoint[p.Point]
		if first == nil {
			byPoint[p.Point] = p
			merged = append(merged, p)
			continue
		}
		taken := make(map[Key]int, len(first.Rows))
		for i, row := range first.Rows {
			taken[row.Key] = i + 1
		}
		for _, row := range p.Rows {
			for row.Device == "" && taken[row.Key] > 0 {
				row.Repeat++
			}
			if i := taken[row.Key]; i == 0 {
				first.Rows = append(first.Rows, row)
				taken[row.Key] = len(first.Rows)
			} else if row.Rise() > first.Rows[i-1].Rise() {
				first.Rows[i-1] = row
			}
		}
		first.Files, first.Notes = append(first.Files, p.Files...), append(first.Notes, p.Notes...)
		first.Bonds, first.Drops = slices.Concat(first.Bonds, p.Bonds), slices.Concat(first.Drops, p.Drops)
		first.Unread, first.Missing = first.Unread+p.Unread, slices.Concat(first.Missing, p.Missing)
		first.Ports, first.Settings = slices.Concat(first.Ports, p.Ports), slices.Concat(first.Settings, p.Settings)
		first.Switch, first.Swapped = first.Switch && p.Switch, first.Swapped || p.Swapped
		first.Reordered = first.Reordered || p.Reordered
		if !first.Interval.Known {
			first.Interval = p.Interval
		}
	}
	return merged
}

// nameStrangers names the parties that have no name after their files, unless they can all be one
// host. They cannot if some are switches and some not, or if two hold the same counter.
func nameStrangers(parties []*Party) {
	nameless := slices.DeleteFunc(slices.Clone(parties), func(p *Party) bool { return p.Point != "" })
	taken, apart := map[Key]bool{}, false
	for _, p := range nameless {
		apart = apart || p.Switch != nameless[0].Switch
		for _, row := range p.Rows {
			apart = apart || taken[row.Key]
			taken[row.Key] = true
		}
	}
	for _, p := range nameless {
		if apart {
			p.Rename(p.Files[0])
		}
	}
}
