package counters

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
)

// Role is the part that a dump plays in its party.
type Role string

// The roles.
const (
	Before  Role = "before"
	After   Role = "after"
	Between Role = "between" // neither the first nor the last, and so not used
	Single  Role = "alone"
)

// Placement says what one dump was taken for.
type Placement struct {
	File  string
	Party *Party
	Role  Role
}

// Pair works out which dumps are of one host and in what order, and diffs them. It goes by their
// content first and their files' names second. A dump that has no partner is judged alone.
func Pair(dumps []Dump) ([]*Party, []Placement) {
	var parties []*Party
	var placements []Placement
	for _, s := range pairStrays(gatherSeries(nameDumps(dumps))) {
		slices.SortStableFunc(s, order)
		first, last := s[0], s[len(s)-1]
		var party *Party
		if len(s) > 1 && (order(first, last) != 0 || first.fallsTo(last)) {
			party, _ = diffHost(first.Dump, last.Dump) // a series has counters in common
		}
		roles := slices.Repeat([]Role{Between}, len(s))
		if party == nil {
			party, roles[len(s)-1] = Alone(last.Dump), Single
			if last.stage != 0 && len(dumps) > 1 {
				party.Missing = append(party.Missing, cmp.Or(last.Host, last.owner, last.File))
			}
		} else {
			roles[0], roles[len(s)-1] = Before, After
			party.Reordered = first.stage > last.stage && last.stage != 0 && !party.Interval.Known
			if first.stem != last.stem && first.stage == last.stage && (first.Host == "" || last.Host == "") {
				party.Notes = append(party.Notes, fmt.Sprintf("%s and %s were taken for one host's, since no counter fell between them; "+
					"if they are of two hosts, name each file after its host", first.File, last.File))
			}
		}
		party.Drops = nil
		for _, d := range s { // each poll of a drop log holds drops of its own
			party.Drops = append(party.Drops, newDrops(party.Drops, d.Drops)...)
		}
		if len(dumps) == 1 && !hostLike.MatchString(first.owner) {
			first.owner = "" // a name such as "paste" is no host's, and has nothing to tell apart
		}
		party.Rename(cmp.Or(party.Host, first.owner, last.owner))
		parties = append(parties, party)
		for i, d := range s {
			placements = append(placements, Placement{d.File, party, roles[i]})
		}
	}
	merged := Merge(parties)
	byPoint := map[string]*Party{}
	for _, p := range merged {
		byPoint[p.Point] = p
	}
	for i := range placements {
		placements[i].Party = byPoint[placements[i].Party.Point]
	}
	return merged, placements
}

// namedDump is a dump with what its file's name says of it.
type namedDump struct {
	Dump
	// stem is the name without the words that say when, and owner without those that say what either.
	stem, owner string
	// device is the netdev, RDMA device or switch port that it names.
	device string
	// stage is -1 for a name that says "before", 1 for "after", and otherwise 0.
	stage int
}

var (
	nameWord      = regexp.MustCompile(`[^/\\._ -]+`)
	nameTime      = regexp.MustCompile(`20\d\d-?\d\d-?\d\d(?:[T_-]?\d\d[:.-]?\d\d(?:[:.-]?\d\d)?Z?)?|\d\d:\d\d(?::\d\d)?|1[5-9]\d{8}`)
	portWord      = regexp.MustCompile(`^(?:eth|en[ops]|bond|rxe|swp|ethernet)\d`)
	deviceInFile  = regexp.MustCompile(`\b(?:mlx[45]|ionic)_\d+|bnxt_re\d+`)
	beforeWord    = regexp.MustCompile(`^(?:before|pre|start|begin|old|first|baseline|initial|t0)$`)
	afterWord     = regexp.MustCompile(`^(?:after|post|end|stop|new|second|last|later|final|t[1-9])$`)
	fillerWord    = regexp.MustCompile(`^(?:txt|log|out|json|prom|gz|zst|xz|bz2|tar|tgz|zip)$`)
	trailingWords = regexp.MustCompile(`(?:-[A-Za-z]{3,})+$`)
	// topicWord matches the words that say what a dump holds, and not whose it is.
	topicWord = regexp.MustCompile(`^(?:s|ethtool|rdma|roce|stat(?:s|istics?)?|counters?|hw|sysfs|dump|snap(?:shot)?|sample|run|show|pfc|pfcwd|queues?|` +
		`interfaces?|ip|link|nstat|mlxlink|perfquery|metrics|scrape|input|output|file|wjh|qos|drops?|(?:eth|en[ops]|bond|rxe|swp|ethernet)\d\w*)\d*$`)
)

func nameDumps(dumps []Dump) []*namedDump {
	named := make([]*namedDump, len(dumps))
	shared := 0 // bytes of the folders that all the files are in
	if len(dumps) > 0 {
		folder := dumps[0].File[:strings.LastIndexAny(dumps[0].File, `/\`)+1]
		for _, d := range dumps {
			for !strings.HasPrefix(d.File, folder) {
				folder = folder[:strings.LastIndexAny(folder[:len(folder)-1], `/\`)+1]
			}
		}
		shared = len(folder)
	}
	hosts := map[string]string{}
	for _, d := range dumps {
		hosts[strings.ToLower(strings.Join(nameWord.FindAllString(d.Host, -1), "-"))] = d.Host
	}
	for i, d := range dumps {
		n := &namedDump{Dump: d}
		name := nameTime.ReplaceAllString(d.File[shared:], "")
		n.readName(name)
		n.owner = cmp.Or(hosts[strings.ToLower(n.owner)], asInPath(n.owner, name))
		named[i] = n
	}
	return named
}

// asInPath returns a name as a path has it: 10.0.0.1 for 10-0-0-1.
func asInPath(name, path string) string {
	if at := strings.Index(strings.NewReplacer(".", "-", "_", "-").Replace(path), name); at >= 0 {
		return path[at : at+len(name)]
	}
	return name
}

// readName takes a path apart. The owner is the last part of it that is named as a host is, or else all that is left of it.
func (d *namedDump) readName(path string) {
	stem := deviceInFile.FindAllString(path, -1)
	d.device = strings.Join(stem, "")
	var all []string
	for part := range strings.SplitSeq(strings.ReplaceAll(deviceInFile.ReplaceAllString(path, ""), `\`, "/"), "/") {
		var words []string
		for _, word := range nameWord.FindAllString(part, -1) {
			switch lower := strings.ToLower(word); {
			case beforeWord.MatchString(lower):
				d.stage = -1
			case afterWord.MatchString(lower):
				d.stage = 1
			case fillerWord.MatchString(lower):
			case topicWord.MatchString(lower):
				if stem = append(stem, lower); portWord.MatchString(lower) {
					d.device += lower
				}
			default:
				stem, words = append(stem, lower), append(words, word)
			}
		}
		all = append(all, words...)
		if name := trailingWords.ReplaceAllString(strings.Join(words, "-"), ""); hostLike.MatchString(name) && strings.ContainsAny(name, "0123456789") {
			d.owner = name
		}
	}
	d.stem, d.owner = strings.Join(stem, "-"), cmp.Or(d.owner, strings.Join(all, "-"))
}

// series is the dumps of one command on one host.
type series []*namedDump

// gatherSeries groups the dumps that hold the same counters, and that name one host or whose files differ only in when.
func gatherSeries(dumps []*namedDump) []series {
	var all []series
	byIdentity := map[string][]int{}
	for _, d := range dumps {
		identity := "file " + d.stem
		if d.Host != "" {
			identity = "host " + d.Host
		}
		// Where a list does not name its device, the file's name has to.
		fits := func(i int) bool {
			other := all[i][0]
			return d.overlaps(other) && (d.stem == other.stem || d.namesDevices())
		}
		if i := slices.IndexFunc(byIdentity[identity], fits); i >= 0 {
			all[byIdentity[identity][i]] = append(all[byIdentity[identity][i]], d)
		} else {
			byIdentity[identity] = append(byIdentity[identity], len(all))
			all = append(all, series{d})
		}
	}
	return all
}

// maxStrays bounds the dumps without a partner that are each compared with every other.
const maxStrays = 64

// pairStrays joins two dumps that neither host nor name ties together, if each is the other's best and only match.
func pairStrays(all []series) []series {
	var strays []int
	for i, s := range all {
		if len(s) == 1 {
			strays = append(strays, i)
		}
	}
	if len(strays) > maxStrays {
		return all
	}
	samples := map[int]*namedDump{}
	for _, i := range strays {
		samples[i] = all[i][0].sample()
	}
	best := map[int]int{}
	for _, i := range strays {
		most := 0
		best[i] = -1
		for _, j := range strays {
			if i == j {
				continue
			}
			if score := samples[i].kinship(samples[j]); score > most {
				best[i], most = j, score
			} else if score == most {
				best[i] = -1
			}
		}
	}
	for _, i := range strays {
		if j := best[i]; j > i && best[j] == i {
			a, b := all[i][0], all[j][0]
			if a.owner != b.owner {
				a.owner, b.owner = "", ""
			}
			all[i], all[j] = series{a, b}, nil
		}
	}
	return slices.DeleteFunc(all, func(s series) bool { return s == nil })
}

// sampleSize is how many counters stand for a stray when it is compared with every other.
const sampleSize = 128

// sample returns the dump with few readings: those of known meaning first.
func (d *namedDump) sample() *namedDump {
	if len(d.Readings) <= sampleSize {
		return d
	}
	var known, others []Reading
	for _, r := range d.Readings {
		if _, ok := lookup(r.Key, r.As, r.Home); ok {
			known = append(known, r)
		} else {
			others = append(others, r)
		}
	}
	small := *d
	small.Readings = append(known, others...)[:sampleSize]
	return &small
}

// hostLike matches the owners that are named as hosts are.
var hostLike = regexp.MustCompile(`(?i)^(?:.*(?:gpu|node|host|server|client|srv|dgx|worker|compute|leaf|spine|tor|sw|switch|sender|receiver|rank).*|[a-z]{1,3}[-_]?\d{2,}|(?:r\d+[-_]?)?[nh]\d|\d{1,3}(?:[-.]\d{1,3}){3})$`)

// kinship is above 0 if two dumps may be of one host, and larger the more that shows it.
func (d *namedDump) kinship(other *namedDump) int {
	if d.Host != "" && other.Host != "" && d.Host != other.Host || !d.overlaps(other) || d.stage != 0 && d.stage == other.stage {
		return 0
	}
	if d.device != other.device && d.device != "" && other.device != "" {
		return 0
	}
	rose, fell, kept := compareReadings(d.Readings, other.Readings)
	oneWay := (rose == 0) != (fell == 0) || (len(d.Readings) == 0) != (len(other.Readings) == 0) // a table that was empty
	named := d.stem == other.stem || d.Host != "" && d.Host == other.owner || other.Host != "" && other.Host == d.owner
	apart := d.owner != other.owner && hostLike.MatchString(d.owner) && hostLike.MatchString(other.owner)
	switch {
	case oneWay && kept > 0: // two hosts would hardly share a large count
		return 2 + kept
	case named:
		return 2
	case !apart && (oneWay || d.stage*other.stage < 0):
		return 1
	}
	return 0
}

// overlaps reports whether most counters of the smaller dump are in the other.
func (d *namedDump) overlaps(other *namedDump) bool {
	if slices.ContainsFunc(d.Sparse, func(table string) bool { return table != LinkStates && slices.Contains(other.Sparse, table) }) {
		return true
	}
	shared := slices.DeleteFunc(pairReadings(d.Readings, other.Readings), pair.lone)
	return 2*len(shared) > min(len(d.Readings), len(other.Readings))
}

func (d *namedDump) namesDevices() bool {
	return !slices.ContainsFunc(d.Readings, func(r Reading) bool { return r.Device == "" })
}

func (d *namedDump) fallsTo(other *namedDump) bool {
	_, fell, _ := compareReadings(d.Readings, other.Readings)
	return fell > 0
}

// order compares two dumps of a series by their times, then by which way the counters moved, then by their names.
func order(a, b *namedDump) int {
	if len(a.Readings) > 0 && len(b.Readings) > 0 {
		if first, second := a.Readings[0].Time, b.Readings[0].Time; !first.IsZero() && !second.IsZero() && !first.Equal(second) {
			return first.Compare(second)
		}
	}
	rose, fell, kept := compareReadings(a.Readings, b.Readings)
	// After a reboot every counter has fallen. A large count that stayed shows that there was none.
	if (rose == 0) != (fell == 0) && (kept > 0 || a.stage*b.stage >= 0) {
		return cmp.Compare(fell, rose)
	}
	return cmp.Or(cmp.Compare(a.stage, b.stage), cmp.Compare(fell, rose), cmp.Compare(len(a.Readings), len(b.Readings)))
}

// largeCount is the least that two hosts' counters are unlikely to hold by chance.
const largeCount = 100

// compareReadings counts the counters that rose, that fell, and that kept a large value. A wrap is a rise.
func compareReadings(before, after []Reading) (rose, fell, kept int) {
	if len(before) == 0 {
		return 0, 0, 0
	}
	for _, p := range pairReadings(before, after) {
		if p.lone() || p.after.Relative {
			continue
		}
		if p.before.Value == p.after.Value && p.after.Value < largeCount {
			continue
		}
		forward := p.row(deviceKind{})
		switch {
		case forward.State == Reset, forward.Delta.Value > math.MaxInt32 && pair{before: p.after, after: p.before}.row(deviceKind{}).State == Wrapped:
			fell++
		case forward.Moved():
			rose++
		case forward.State == Counted && (forward.Event != "" || forward.MayBeError()):
			kept++
		}
	}
	return rose, fell, kept
}
