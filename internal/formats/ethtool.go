package formats

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// ethtool is a list of names and values under a title, as "ethtool -S" and show_counters print it.
var ethtool = &Format{
	Name: "ethtool -S", Kind: Counters,
	Detect: func(_ *parser, text string) bool { return listTitle.MatchString(text) || ethtoolFailed(text) },
	Parse:  func(p *parser) reader { return func(text string) bool { return p.title(text) || p.listEntry(text) } },
}

var listTitle = regexp.MustCompile(`^(?:(NIC|PHY) statistics|Standard stats for (\S+)|Port (\d{1,3}) (?:hw )?counters) ?:?$`)

func ethtoolFailed(text string) bool {
	return strings.HasPrefix(text, "Cannot get stats") || strings.HasPrefix(text, "no stats available")
}

// title reads the line that starts a list.
func (p *parser) title(text string) bool {
	if ethtoolFailed(text) {
		p.out.Failed++
		p.netdevs = p.netdevs[min(1, len(p.netdevs)):]
		return true
	}
	m := listTitle.FindStringSubmatch(text)
	if m == nil {
		return false
	}
	p.block++
	next := scope{typed: p.typed, netdevs: p.netdevs, titled: true, home: counters.NetdevHome}
	switch {
	case m[3] != "":
		next.home, next.port = counters.RDMAHome, atoi(m[3])
		if p.labelled || p.home == counters.RDMAHome {
			next.device = p.device
		}
	case len(p.netdevs) > 0:
		next.device, next.netdevs = cmp.Or(m[2], p.netdevs[0]), p.netdevs[1:]
	case p.labelled:
		next.device = cmp.Or(m[2], p.device)
	default:
		next.device = m[2]
	}
	p.scope = next
	return true
}
