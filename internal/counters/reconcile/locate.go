package reconcile

import (
	"cmp"
	"math"
	"net/netip"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

const (
	// A rival host is as likely as the best unless its misfit is larger by clearLead, or clearFactor times.
	// A misfit of 0.5 is one count wrong by a factor of two.
	clearLead   = 0.5
	clearFactor = 4
	// closeFit is the misfit of one count wrong by a tenth.
	closeFit = 0.01
	// maxRivals bounds the likely hosts that are looked at closely.
	maxRivals = 64
)

// misfit measures how unlike the counters a host's packets are. Squares of log ratios favour
// a host whose counts are all off by one factor, as they are when the capture is the shorter.
func (u *unit) misfit(t *tally) float64 {
	var sum float64
	for _, row := range u.rows {
		if observed, sight := t.observe(row); sight != unseen && row.Delta.Known && row.Set == "" && (observed > 0 || !row.CountsOverruns()) {
			ratio := math.Log((float64(u.count(row)) + 1) / (float64(observed) + 1))
			sum += ratio * ratio
		}
	}
	return sum
}

// guess is the host that a NIC's counters fit best.
type guess struct {
	comparison
	misfit float64
	// gain is how much better the host fits than no traffic at all.
	gain float64
	// rivals fit about as well, and alike says that they would all give the same verdicts.
	rivals []*tally
	alike  bool
}

// bestFit guesses among hosts, which is not empty. hints are the capturing host's addresses, which break a tie.
func (u *unit) bestFit(hosts []*tally, hints []netip.Addr, partial bool) guess {
	guesses := make([]guess, len(hosts))
	for i, t := range hosts {
		guesses[i] = guess{comparison: comparison{u, t, partial}, misfit: u.misfit(t)}
	}
	slices.SortStableFunc(guesses, func(a, b guess) int { return cmp.Compare(a.misfit, b.misfit) })
	least := guesses[0].misfit
	likely := slices.DeleteFunc(guesses[:min(len(guesses), maxRivals)], func(g guess) bool {
		return g.misfit > least+clearLead || g.misfit > least*clearFactor
	})
	likely = prefer(likely, func(g guess) bool {
		return slices.ContainsFunc(g.addresses, func(a netip.Addr) bool { return slices.Contains(hints, a) })
	})
	likely = prefer(likely, func(g guess) bool { return !g.disagrees() })

	best := likely[0]
	best.gain, best.alike = u.misfit(&tally{result: best.result})-best.misfit, true
	for _, rival := range likely[1:] {
		best.rivals = append(best.rivals, rival.tally)
		best.alike = best.alike && !slices.ContainsFunc(u.rows, func(row *counters.Row) bool { return best.judge(row) != rival.judge(row) })
	}
	// If the likeliest hosts all disagree, it does not matter which of them it is.
	best.alike = best.alike || best.disagrees()
	return best
}

// prefer keeps the guesses that pass the test, if any do.
func prefer(guesses []guess, test func(guess) bool) []guess {
	if kept := slices.DeleteFunc(slices.Clone(guesses), func(g guess) bool { return !test(g) }); len(kept) > 0 {
		return kept
	}
	return guesses
}

// unitsOf groups the rows that packets can show by NIC, and marks the others as not seen.
func unitsOf(party *counters.Party, blank *tally) []*unit {
	owner := map[string]counters.Port{}
	for _, port := range party.Ports {
		owner[port.Netdev] = port
	}
	delete(owner, "")
	var units []*unit
	byDevice := map[string]*unit{}
	for i := range party.Rows {
		row := &party.Rows[i]
		if row.Delta.Known {
			row.Verdict = counters.NotSeen
		}
		if _, sight := blank.observe(row); sight == unseen && row.Event != counters.BadICRC && row.Event != counters.SlowRestartCNP {
			continue
		}
		device, port := cmp.Or(owner[row.Device].Device, row.Device), cmp.Or(owner[row.Device].Port, row.Port)
		key := counters.Key{Device: device, Port: port, Repeat: row.Repeat}.Place()
		if byDevice[key] == nil {
			byDevice[key] = &unit{}
			units = append(units, byDevice[key])
			if i := slices.IndexFunc(party.Ports, func(p counters.Port) bool { return p.Device == device && max(p.Port, 1) == max(port, 1) }); i >= 0 {
				byDevice[key].port = &party.Ports[i]
			}
		}
		byDevice[key].rows = append(byDevice[key].rows, row)
	}
	// One RDMA device and one netdev, dumped together, are one NIC.
	if len(units) == 2 && len(owner) == 0 && units[0].isNetdev() != units[1].isNetdev() {
		units = []*unit{{rows: slices.Concat(units[0].rows, units[1].rows)}}
	}
	for _, u := range units {
		u.total()
	}
	return units
}

func (u *unit) isNetdev() bool {
	return !slices.ContainsFunc(u.rows, func(row *counters.Row) bool {
		return row.Group != counters.Pause && row.Event != counters.VportSent && row.Event != counters.VportReceived
	})
}

func (u *unit) total() {
	byEvent := map[counters.Event][]counters.Row{}
	for _, row := range u.rows {
		if row.Set == "" && row.Delta.Known {
			byEvent[row.Event] = append(byEvent[row.Event], *row)
		}
	}
	u.counted = map[counters.Event]uint64{}
	for event, rows := range byEvent {
		u.counted[event] = counters.Sum(rows, event).Count
	}
}
