package counters

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/stats"
)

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
	latest := p.last()
	row.As, row.Line = strings.ToLower(cmp.Or(latest.As, row.Name)), latest.Line
	s, known := lookup(row.Key, latest.As, home)
	if known {
		row.Group, row.Event, row.Meaning, row.Role, row.As = s.group, s.event, s.text, s.role, s.name
		// The digit in some names is an IP version or a lane.
		if class, err := strconv.ParseUint(s.class, 10, 8); err == nil && s.event != PacketsSent && s.event != PacketsReceived && s.event != Corrected {
			row.Priority = stats.Some(uint8(class))
		}
	}
	row.State, row.Delta = p.change(row.As, s.narrow && !kind.wide)
	if !p.lone() && p.elapsed() > 0 {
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
func (p pair) change(name string, narrow bool) (State, stats.Maybe[uint64]) {
	const quarter = 1 << 30
	var none stats.Maybe[uint64]
	switch {
	case p.after == nil:
		return OnlyBefore, none
	case p.after.Quality == Unreadable && (p.alone || p.before != nil):
		return NotReadable, none
	case p.alone && (p.after.Gauge || isGauge(name)):
		return Gauge, none
	case p.alone:
		return SinceBoot, none
	case p.unpaired:
		return Unpaired, none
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
	case p.after.Gauge || isGauge(name):
		return Gauge, none
	case quality == Rounded:
		return RoundedOff, none
	case p.after.Cleared != "" && p.before.Cleared != p.after.Cleared, p.after.Age < p.before.Age && p.after.Age > 0:
		return Reset, none
	case before == after && before != 0 && before == ceiling(name):
		return Saturated, none
	case after >= before:
		return Counted, stats.Some(after - before)
	case narrow && before >= 3*quarter && before < 4*quarter && after < quarter:
		return Wrapped, stats.Some(after + 4*quarter - before)
	}
	return Reset, none
}

// discountSwitchdev takes away the zeros of mlx5 in switchdev mode, which prove nothing. The driver asks the
// firmware for none of the uplink's "vport_" counters, and the device's own may not count the host's QPs.
func discountSwitchdev(rows []Row) {
	isVport := func(r *Row) bool { return strings.HasPrefix(r.Name, "vport_") }
	// Congestion and ICRC counters are read from the physical port, and do count.
	perQP := func(r *Row) bool { return r.Event != "" && r.Group != Congestion && r.Group != Physical }
	switchdev, live := map[string]bool{}, map[Key]bool{}
	for i := range rows {
		r := &rows[i]
		switchdev[r.Device] = switchdev[r.Device] || isVport(r) && r.Event != ""
		if isVport(r) && r.After.Value > 0 || r.Port == 0 && perQP(r) && r.Moved() {
			live[Key{Device: r.Device, Port: r.Port}] = true
		}
	}
	for i := range rows {
		r := &rows[i]
		if switchdev[r.Device] && r.State == Counted && !live[Key{Device: r.Device, Port: r.Port}] && (isVport(r) || r.Port == 0 && perQP(r)) {
			r.State, r.Delta, r.PerSecond = NotCounted, stats.Maybe[uint64]{}, stats.Maybe[float64]{}
		}
	}
}
