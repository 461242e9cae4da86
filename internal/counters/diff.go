package counters

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/human"
)

// Diff compares the dumps of two files, and returns a party for each host that both hold.
// name may be empty. Where there are several hosts, each party is named after its own.
func Diff(name string, before, after []Dump) ([]*Party, error) {
	b, a := before[0], after[0]
	if len(before) == 1 && len(after) == 1 {
		if b.Recorded && a.Recorded && b.Host != a.Host {
			return nil, fmt.Errorf("%s is a snapshot of %s and %s one of %s; take both on one host", b.File, b.Host, a.File, a.Host)
		}
		p, err := diffHost(b, a)
		if err != nil {
			return nil, err
		}
		p.Rename(cmp.Or(name, p.Host))
		return []*Party{p}, nil
	}
	later := map[string]Dump{}
	for _, d := range after {
		later[d.Host] = d
	}
	var parties []*Party
	var alone []string
	for _, d := range before {
		twin, ok := later[d.Host]
		if !ok {
			alone = append(alone, d.Host)
			continue
		}
		delete(later, d.Host)
		p, err := diffHost(d, twin)
		if err != nil {
			return nil, err
		}
		if name != "" {
			p.Rename(name + "/" + d.Host)
		}
		parties = append(parties, p)
	}
	if len(parties) == 0 {
		return nil, fmt.Errorf("%s and %s have no host in common", b.File, a.File)
	}
	alone = slices.AppendSeq(alone, maps.Keys(later))
	if slices.Sort(alone); len(alone) > 0 {
		parties[0].Missing = append(parties[0].Missing, alone...)
		parties[0].Notes = append(parties[0].Notes, fmt.Sprintf("left out, since only one of %s and %s holds them: %s", b.File, a.File, human.List(alone, 5)))
	}
	return parties, nil
}

// Rename sets the point of the party and its rows.
func (p *Party) Rename(point string) {
	p.Point = point
	for i := range p.Rows {
		p.Rows[i].Point = point
	}
}

// newParty describes the host of one dump, or of an earlier and a later one.
func newParty(dumps ...Dump) *Party {
	p := &Party{Switch: true}
	for _, d := range dumps {
		p.Host, p.Unread, p.Missing = cmp.Or(d.Host, p.Host), p.Unread+d.Unread, append(p.Missing, d.Silent...)
		if len(d.Ports) > 0 {
			p.Ports = d.Ports
		}
		if len(d.Settings) > 0 {
			p.Settings = d.Settings
		}
		if len(d.Bonds) > 0 {
			p.Bonds = d.Bonds
		}
		if !slices.Contains(p.Files, d.File) {
			p.Files = append(p.Files, d.File)
		}
		for _, note := range d.Notes {
			p.Notes = append(p.Notes, d.File+": "+note)
		}
	}
	return p
}

// addRows makes a row of each pair. The files are those of the earlier and the later readings.
func (p *Party) addRows(pairs []pair, earlier, later string) {
	kinds := deviceKinds(pairs, p.Ports)
	p.Rows = make([]Row, 0, len(pairs))
	for _, pair := range pairs {
		row := pair.row(kinds[pair.key().Device])
		if row.File = later; pair.after == nil {
			row.File = earlier
		}
		p.Rows = append(p.Rows, row)
		p.Switch = p.Switch && pair.home() == SwitchHome
		if row.Interval.Value > p.Interval.Value {
			p.Interval = row.Interval
		}
		p.Swapped = p.Swapped || !pair.lone() && pair.elapsed() < 0
	}
	discountSwitchdev(p.Rows)
	p.Rename(p.Host)
}

// Alone makes a party of one dump. Its counters are totals since boot, but for those that the file holds twice.
func Alone(d Dump) *Party {
	p := newParty(d)
	p.Drops = d.Drops
	earlier := d.Earlier
	if rose, fell, _ := compareReadings(earlier, d.Readings); rose == 0 || fell > 0 {
		earlier = nil // they may be another host's
	}
	pairs := pairReadings(earlier, d.Readings)
	for i := range pairs {
		pairs[i].alone = pairs[i].before == nil
	}
	p.addRows(pairs, d.File, d.File)
	return p
}

func diffHost(before, after Dump) (*Party, error) {
	p := newParty(before, after)
	p.Files = []string{before.File, after.File}
	if before.Host != "" && after.Host != "" && before.Host != after.Host {
		p.Notes = append(p.Notes, fmt.Sprintf("%s seems to be from %s and %s from %s; deltas across two hosts mean nothing",
			before.File, before.Host, after.File, after.Host))
	}
	if n := replaced(before) + replaced(after); n > 0 {
		p.Notes = append(p.Notes, human.Count(n, "value")+" gave way to a later reading of the same counter; "+
			"if a file holds several hosts, save each apart")
		p.Unread += n
	}
	p.Drops = newDrops(before.Drops, after.Drops)
	pairs := pairReadings(before.Readings, after.Readings)
	fillZeros(pairs, before.Sparse, after.Sparse)
	distrustCut(pairs, before, after)
	if unpair(pairs, before.Failed != after.Failed) {
		p.Notes = append(p.Notes, fmt.Sprintf("%s and %s do not hold as many unnamed lists, so they cannot be paired; print each device's name before its list",
			before.File, after.File))
	}
	p.addRows(pairs, before.File, after.File)
	all := len(pairs)
	shared := slices.DeleteFunc(pairs, pair.lone)
	if len(shared) > 0 && before.Recorded {
		p.Start = shared[len(shared)-1].before.Time
	}
	if len(shared) == 0 && all > 0 && len(p.Drops) == 0 {
		return nil, fmt.Errorf("%s and %s have no counter in common (the first starts with %s, the second with %s); save the same command for the same device in both",
			before.File, after.File, sample(before), sample(after))
	}
	if lone := all - len(shared); lone > 0 {
		p.Notes = append(p.Notes, fmt.Sprintf("no delta for %s that only one of %s and %s holds", human.Count(lone, "counter"), before.File, after.File))
	}
	return p, nil
}

// replaced counts the values that a later one in the same file hides. A switch's telemetry is a stream, whose latest sample is the one meant.
func replaced(d Dump) (n int) {
	if len(d.Earlier) == 0 {
		return 0
	}
	for _, p := range pairReadings(d.Earlier, d.Readings) {
		if !p.lone() && p.before.Value != p.after.Value && (p.after.Home != SwitchHome || p.elapsed() == 0) {
			n++
		}
	}
	return n
}

// newDrops returns the rows of a later log that an earlier one does not hold too.
func newDrops(before, after []Drop) []Drop {
	content := func(d Drop) Drop {
		d.File, d.Line = "", 0
		return d
	}
	old := map[Drop]bool{}
	for _, d := range before {
		old[content(d)] = d.When != ""
	}
	return slices.DeleteFunc(slices.Clone(after), func(d Drop) bool { return old[content(d)] })
}

// fillZeros supplies the readings that a table left out as zero, and the zero from which a relative value counts.
func fillZeros(pairs []pair, before, after []string) {
	zero := func(like *Reading) *Reading {
		return &Reading{Key: like.Key, As: like.As, Home: like.Home, Gauge: like.Gauge, Relative: like.Relative, Cleared: like.Cleared}
	}
	for i := range pairs {
		p := &pairs[i]
		if p.after == nil && slices.Contains(after, p.before.Sparse) {
			p.after = zero(p.before)
		}
		if p.after != nil && (p.after.Relative || p.before == nil && slices.Contains(before, p.after.Sparse)) {
			p.before = zero(p.after)
		}
	}
}

// distrustCut gives up the last value of a file that stops in mid-line where the other goes on.
func distrustCut(pairs []pair, before, after Dump) {
	distrust := func(d Dump, other int, side func(*pair) **Reading) {
		if !d.Unterminated || len(d.Readings) == 0 || len(d.Readings) >= other {
			return
		}
		for i := range pairs {
			if r := side(&pairs[i]); *r == &d.Readings[len(d.Readings)-1] {
				cut := **r
				cut.Quality, *r = Unreadable, &cut
			}
		}
	}
	distrust(before, len(after.Readings), func(p *pair) **Reading { return &p.before })
	distrust(after, len(before.Readings), func(p *pair) **Reading { return &p.after })
}

// unpair takes apart the pairs that rest on position alone, if a device has come or gone and so shifted the rest.
func unpair(pairs []pair, shifted bool) bool {
	repeated, uneven := map[Key]bool{}, map[Key]bool{}
	base := func(p pair) Key {
		key := p.key()
		key.Repeat = 0
		return key
	}
	for _, p := range pairs {
		if p.key().Repeat > 0 {
			repeated[base(p)] = true
			uneven[base(p)] = uneven[base(p)] || p.lone()
		}
	}
	found := false
	for i, p := range pairs {
		if key := base(p); key.Device == "" && (uneven[key] || shifted && repeated[key]) {
			pairs[i].unpaired, found = true, true
		}
	}
	return found
}

func sample(d Dump) string {
	if len(d.Readings) == 0 {
		return "nothing"
	}
	return words(d.Readings[0].Place(), d.Readings[0].Label())
}

// pair is one counter's two readings. One of them may be nil.
type pair struct {
	before, after *Reading
	// alone says that there is no earlier dump, and unpaired that the two may be of different devices.
	alone, unpaired bool
}

// pairReadings matches readings by key. A dump that does not name its device
// or port is matched to one that does wherever there is only one choice.
func pairReadings(before, after []Reading) []pair {
	loose := func(k Key) Key {
		k.Device, k.Port = "", 0
		return k
	}
	exact, alike := make(map[Key]*Reading, len(after)), map[Key][]*Reading{}
	for i := range after {
		exact[after[i].Key] = &after[i]
		alike[loose(after[i].Key)] = append(alike[loose(after[i].Key)], &after[i])
	}
	rivals := map[Key]int{}
	for _, r := range before {
		rivals[loose(r.Key)]++
	}
	pairs := make([]pair, 0, len(before))
	for i := range before {
		b := &before[i]
		a := exact[b.Key]
		if choices := alike[loose(b.Key)]; a == nil && len(choices) == 1 && rivals[loose(b.Key)] == 1 && mayBeSame(b.Key, choices[0].Key) {
			a = choices[0]
		}
		if a != nil {
			delete(exact, a.Key)
		}
		pairs = append(pairs, pair{before: b, after: a})
	}
	for i := range after {
		if exact[after[i].Key] != nil {
			pairs = append(pairs, pair{after: &after[i]})
		}
	}
	return pairs
}

func mayBeSame(a, b Key) bool {
	return (a.Device == b.Device || a.Device == "" || b.Device == "") && (a.Port == b.Port || a.Port == 0 || b.Port == 0)
}

// lone reports whether one of the readings is missing.
func (p pair) lone() bool { return p.before == nil || p.after == nil }

// first and last return the earliest and the latest reading that there is.
func (p pair) first() *Reading { return cmp.Or(p.before, p.after) }
func (p pair) last() *Reading  { return cmp.Or(p.after, p.before) }

// key returns the fuller of the two keys.
func (p pair) key() Key {
	key := p.first().Key
	key.Device, key.Port = max(key.Device, p.last().Device), max(key.Port, p.last().Port)
	return key
}

func (p pair) home() Home { return max(p.first().Home, p.last().Home) }

// elapsed returns the nanoseconds between the readings; 0 if unknown.
func (p pair) elapsed() int64 {
	if p.before.Time.IsZero() || p.after.Time.IsZero() {
		return int64(max(p.after.Age-p.before.Age, 0))
	}
	return int64(p.after.Time.Sub(p.before.Time))
}
