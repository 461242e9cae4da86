package counters

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// spelling is one vendor's name for a meaning.
type spelling struct {
	*meaning
	name   string
	narrow bool
	// class is the digit that stood for "#" in the name.
	class string
}

var spellings = sync.OnceValue(func() map[string]spelling {
	index := map[string]spelling{}
	for i := range meanings {
		for name := range strings.SplitSeq(meanings[i].names, ", ") {
			name, narrow := strings.CutSuffix(strings.ToLower(name), "@32")
			if !strings.Contains(name, "#") {
				index[name] = spelling{&meanings[i], strings.TrimPrefix(name, "rdma:"), narrow, ""}
				continue
			}
			for _, digit := range strings.Split("01234567", "") {
				name := strings.Replace(name, "#", digit, 1)
				index[name] = spelling{&meanings[i], name, narrow, digit}
			}
		}
	}
	return index
})

// lookup finds a counter's meaning. A path is known by its end, and a switchdev representor's names by what follows "vport_".
func lookup(key Key, as string, home Home) (spelling, bool) {
	name := strings.TrimPrefix(strings.ToLower(cmp.Or(as, key.Label())), "vport_")
	if s, ok := spellings()["rdma:"+name]; ok && home == RDMAHome {
		return s, true
	}
	if s, ok := spellings()[name]; ok {
		return s, true
	}
	last := strings.LastIndexByte(name, '/')
	if last < 0 {
		return spelling{}, false
	}
	if s, ok := spellings()[name[strings.LastIndexByte(name[:last], '/')+1:]]; ok {
		return s, true
	}
	s, ok := spellings()[name[last+1:]]
	return s, ok
}

// EventOf returns what the RDMA device counter of that name counts, or "" if it is not known.
func EventOf(name string) Event {
	if s, ok := lookup(Key{Name: name}, "", RDMAHome); ok {
		return s.event
	}
	return ""
}

var (
	// gaugeEnds are the last words in the names of levels and settings, which rise and fall.
	gaugeEnds = strings.Fields("usage occupancy watermark inuse inflight temperature utilization status status.nic speed mtu ifindex queue-len last-change last-clear")
	// gaugeName matches the rest.
	gaugeName = regexp.MustCompile(`^(lifespan|active_.*|watermark_.*|outbound_pci_stalled_(rd|wr)|storm status|[rt]x last (ok|drop)|[rt]x_(bps|pps|util))$`)
)

// isGauge is given a name in lower case.
func isGauge(name string) bool {
	return gaugeName.MatchString(name) || slices.ContainsFunc(gaugeEnds, func(end string) bool {
		rest, ok := strings.CutSuffix(name, end)
		return ok && (rest == "" || strings.ContainsAny(rest[len(rest)-1:], "-_/"))
	})
}

var (
	// humps finds where one word of a CamelCase name ends and the next begins.
	humps = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)
	// errorStems start the words by which drivers name what should not happen.
	errorStems = strings.Fields("err drop drp disc fail fault crc icrc fcs loss lost miss bad illegal inval corrupt abort reset " +
		"overrun overflow oversize ovr oflow underrun undersize jabber fragments runt giant collision collsn timeout time_out retra retry retri retx " +
		"nak oos out_of outo storm stall exceed viol denied mismatch unsup uncorr down nobuf no_buf no_ports no_perm")
	// hostOnly matches the counters of the host's own Ethernet and TCP work, which RDMA does not pass through.
	hostOnly = regexp.MustCompile(`xdp|xsk|tls|irq|tpa_|steer|^(?:tcp|mptcp|icmp)`)
)

// MayBeError reports whether a rise of the counter may be a fault. One of unknown meaning is judged by its name.
func (r Row) MayBeError() bool {
	if r.Event != "" {
		return r.Event.isError(r.Group)
	}
	name := strings.ToLower(r.Name)
	if name != r.Name {
		name = strings.ToLower(humps.ReplaceAllString(r.Name, "${1}${3}_${2}${4}"))
	}
	words := "_" + strings.Map(func(c rune) rune {
		if c < 'a' || c > 'z' {
			return '_'
		}
		return c
	}, name)
	return r.State != Gauge && slices.ContainsFunc(errorStems, func(stem string) bool { return strings.Contains(words, "_"+stem) }) && !hostOnly.MatchString(name)
}

// ceiling returns the value at which a narrow InfiniBand port counter sticks, or 0 for any other counter.
// The widths are those of PortCounters in the InfiniBand specification, section 16.1.3.5.
func ceiling(name string) uint64 {
	switch name {
	case "local_link_integrity_errors", "excessive_buffer_overrun_errors":
		return 1<<4 - 1
	case "link_downed", "link_error_recovery", "port_xmit_constraint_errors", "port_rcv_constraint_errors":
		return 1<<8 - 1
	case "symbol_error", "port_rcv_errors", "port_xmit_discards", "port_rcv_remote_physical_errors", "vl15_dropped":
		return 1<<16 - 1
	case "port_xmit_wait", "port_xmit_data", "port_rcv_data", "port_xmit_packets", "port_rcv_packets":
		return 1<<32 - 1
	}
	return 0
}
