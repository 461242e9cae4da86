package counters

import (
	"cmp"
	"regexp"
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

// gaugeName matches levels and settings, which rise and fall. It is given lower-case names.
var gaugeName = regexp.MustCompile(`^(lifespan|active_.*|watermark_.*|outbound_pci_stalled_(rd|wr)|storm status|.* last (ok|drop)|[rt]x_(bps|pps|util))$` +
	`|([-_/]|^)(usage|occupancy|watermark|inuse|inflight|temperature|utilization|status(\.nic)?|speed|mtu|ifindex|queue-len|last-change|last-clear)$`)

func isGauge(name string) bool { return gaugeName.MatchString(strings.ToLower(name)) }

var (
	// humps finds where one word of a CamelCase name ends and the next begins.
	humps = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z])`)
	// errorWord matches, in lower case, the words by which drivers name what should not happen.
	errorWord = regexp.MustCompile(`(?:^|[^a-z])(?:err|dro?p|disc|fail|fault|i?crc|fcs|los[st]|miss|bad|illegal|inval|corrupt|abort|reset|` +
		`over(?:run|flow|size)|ovr|oflow|under(?:run|size)|jabber|fragments|runt|giant|collision|collsn|time_?out|retr[ayi]|retx|nak|oos|out_?o|` +
		`storm|stall|exceed|viol|denied|mismatch|unsup|uncorr|down|no_?(?:buf|ports|perm))|errors?$|drops?$`)
	// hostOnly matches the counters of the host's own Ethernet and TCP work, which RDMA does not pass through.
	hostOnly = regexp.MustCompile(`xdp|xsk|tls|irq|tpa_|steer|^(?:tcp|mptcp|icmp)`)
)

// MayBeError reports whether a rise of the counter may be a fault. One of unknown meaning is judged by its name.
func (r Row) MayBeError() bool {
	if r.Event != "" {
		return r.Event.isError(r.Group)
	}
	name := strings.ToLower(humps.ReplaceAllString(r.Name, "${1}${3}_${2}${4}"))
	return r.State != Gauge && errorWord.MatchString(name) && !hostOnly.MatchString(name)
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
