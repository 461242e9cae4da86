package counters

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/stats"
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
		if name != "" {
			p.Rename(name)
		}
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
	for host := range later {
		alone = append(alone, host)
	}
	if slices.Sort(alone); len(alone) > 0 {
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

func diffHost(before, after Dump) (*Party, error) {
	p := &Party{Host: after.Host, Files: []string{before.File, after.File}, Ports: after.Ports, Switch: true}
	if p.Host == "" {
		p.Host = before.Host
	} else if before.Host != "" && before.Host != after.Host {
		p.Notes = append(p.Notes, fmt.Sprintf("%s seems to be from %s and %s from %s; deltas across two hosts mean nothing",
			before.File, before.Host, after.File, after.Host))
	}
	if len(p.Ports) == 0 {
		p.Ports = before.Ports
	}
	for _, d := range []Dump{before, after} {
		for _, note := range d.Notes {
			p.Notes = append(p.Notes, d.File+": "+note)
		}
	}
	pairs := pairReadings(before.Readings, after.Readings)
	kinds := deviceKinds(pairs, p.Ports)
	p.Rows = make([]Row, 0, len(pairs))
	shared := 0
	for _, pair := range pairs {
		row := pair.row(kinds[pair.key().Device])
		p.Rows = append(p.Rows, row)
		p.Switch = p.Switch && pair.home() == SwitchHome
		if pair.before == nil || pair.after == nil {
			continue
		}
		shared++
		if row.Interval.Value > p.Interval.Value {
			p.Interval = row.Interval
		}
		p.Swapped = p.Swapped || pair.elapsed() < 0
		if before.Recorded {
			p.Start = pair.before.Time
		}
	}
	if shared == 0 {
		return nil, fmt.Errorf("%s and %s have no counter in common (the first starts with %s, the second with %s); save the same command for the same device in both",
			before.File, after.File, sample(before), sample(after))
	}
	if lone := len(pairs) - shared; lone > 0 {
		p.Notes = append(p.Notes, fmt.Sprintf("no delta for %s that only one of %s and %s holds", human.Count(lone, "counter"), before.File, after.File))
	}
	p.Rename(p.Host)
	return p, nil
}

func sample(d Dump) string {
	if len(d.Readings) == 0 {
		return "nothing"
	}
	return words(d.Readings[0].Place(), d.Readings[0].Label())
}

// pair is one counter's two readings. One of them may be nil.
type pair struct{ before, after *Reading }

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
		pairs = append(pairs, pair{b, a})
	}
	for i := range after {
		if exact[after[i].Key] != nil {
			pairs = append(pairs, pair{nil, &after[i]})
		}
	}
	return pairs
}

func mayBeSame(a, b Key) bool {
	return (a.Device == b.Device || a.Device == "" || b.Device == "") && (a.Port == b.Port || a.Port == 0 || b.Port == 0)
}

// key returns the fuller of the two keys.
func (p pair) key() Key {
	if p.before == nil {
		return p.after.Key
	}
	key := p.before.Key
	if p.after != nil {
		key.Device, key.Port = max(key.Device, p.after.Device), max(key.Port, p.after.Port)
	}
	return key
}

func (p pair) home() Home {
	home := AnyHome
	for _, r := range []*Reading{p.before, p.after} {
		if r != nil {
			home = max(home, r.Home)
		}
	}
	return home
}

// elapsed returns the nanoseconds between the readings; 0 if unknown.
func (p pair) elapsed() int64 {
	if p.before.Time.IsZero() || p.after.Time.IsZero() {
		return 0
	}
	return int64(p.after.Time.Sub(p.before.Time))
}

// deviceKind is what a device's name and its other counters say of it.
type deviceKind struct {
	rdma bool // though the dump is a bare list
	wide bool // not mlx5, so that mlx5's names have 64 bits here
}

var notMLX5 = regexp.MustCompile(`^(rxe|siw|bnxt|ionic|irdma|hns|erdma)`)

func deviceKinds(pairs []pair, ports []Port) map[string]deviceKind {
	kinds := map[string]deviceKind{}
	for _, p := range pairs {
		key := p.key()
		kind, seen := kinds[key.Device]
		if !seen {
			kind.wide = notMLX5.MatchString(key.Device)
		}
		switch key.Name {
		case "sent_pkts", "rnr_naks_rcvd", "max_retry_exceeded", "cnpHandled", "rx_rc_pkt":
			kind = deviceKind{rdma: true, wide: true}
		}
		kinds[key.Device] = kind
	}
	for _, port := range ports {
		if notMLX5.MatchString(port.Driver) {
			kinds[port.Device] = deviceKind{wide: true}
		}
	}
	return kinds
}

func (p pair) row(kind deviceKind) Row {
	row := Row{Key: p.key(), Group: Other, Before: valueOf(p.before), After: valueOf(p.after)}
	home := p.home()
	if home == AnyHome && kind.rdma {
		home = RDMAHome
	}
	s, known := lookup(row.Key, home)
	if known {
		row.Group, row.Event, row.Meaning, row.Role = s.group, s.event, s.text, s.role
		if class, err := strconv.ParseUint(s.class, 10, 8); err == nil && s.group != Traffic {
			row.Priority = stats.Some(uint8(class))
		}
	}
	row.State, row.Delta = p.change(s.narrow && !kind.wide)
	if p.before != nil && p.after != nil && p.elapsed() > 0 {
		row.Interval = stats.Some(p.elapsed())
		if row.Delta.Known {
			row.PerSecond = stats.Some(float64(row.Delta.Value) * 1e9 / float64(p.elapsed()))
		}
	}
	if (row.Event == WordsSent || row.Event == WordsReceived) && row.Delta.Known && row.Delta.Value <= math.MaxUint64/4 {
		row.Bytes = stats.Some(4 * row.Delta.Value)
	}
	return row
}

func valueOf(r *Reading) stats.Maybe[uint64] {
	if r == nil || r.Quality == Unreadable {
		return stats.Maybe[uint64]{}
	}
	return stats.Some(r.Value)
}

// change works out the delta. narrow says that the counter is known to have 32 bits.
func (p pair) change(narrow bool) (State, stats.Maybe[uint64]) {
	const quarter = 1 << 30
	var none stats.Maybe[uint64]
	switch {
	case p.after == nil:
		return OnlyBefore, none
	case p.before == nil:
		return OnlyAfter, none
	}
	before, after := p.before.Value, p.after.Value
	quality := max(p.before.Quality, p.after.Quality)
	if quality == Low32 {
		narrow, before, after = true, uint64(uint32(before)), uint64(uint32(after))
	}
	switch {
	case quality == Unreadable:
		return NotReadable, none
	case isGauge(p.after.Name):
		return Gauge, none
	case quality == Rounded:
		return RoundedOff, none
	case p.after.Cleared != "" && p.before.Cleared != p.after.Cleared:
		return Reset, none
	case before == after && before != 0 && before == ceiling(p.after.Name):
		return Saturated, none
	case after >= before:
		return Counted, stats.Some(after - before)
	case narrow && before >= 3*quarter && before < 4*quarter && after < quarter:
		return Wrapped, stats.Some(after + 4*quarter - before)
	}
	return Reset, none
}

// Merge joins the parties that have one point, and keeps their order. Of a counter that two
// pairs of dumps both hold the first reading stands, unless nothing names its device.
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
		taken := make(map[Key]bool, len(first.Rows))
		for _, row := range first.Rows {
			taken[row.Key] = true
		}
		for _, row := range p.Rows {
			for row.Device == "" && taken[row.Key] {
				row.Repeat++
			}
			if !taken[row.Key] {
				taken[row.Key] = true
				first.Rows = append(first.Rows, row)
			}
		}
		first.Files, first.Notes = append(first.Files, p.Files...), append(first.Notes, p.Notes...)
		first.Ports = slices.Concat(first.Ports, p.Ports)
		first.Switch, first.Swapped = first.Switch && p.Switch, first.Swapped || p.Swapped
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
