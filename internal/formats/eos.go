package formats

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// eos is Arista's "show interfaces", where a number stands before its name, and "show priority-flow-control counters | json".
var eos = &Format{
	Name: "EOS interfaces", Kind: Counters,
	Detect: matching("line protocol is", eosTitle),
	Parse:  (*parser).eosInterfaces,
	JSON:   (*parser).eosObject,
}

var (
	eosTitle = regexp.MustCompile(`^(\S+) is .*line protocol is`)
	// eosTail matches what a terminal wrapped off a line of counters.
	eosTail    = regexp.MustCompile(`^[A-Za-z ]*, \d+ [A-Za-z]|^[a-z]+(?: discards)?$`)
	eosCounter = regexp.MustCompile(`^(?:Received |Sent )?(\d+) +([A-Za-z][A-Za-z ]*?)(?: since last clear)?$`)
)

func (p *parser) eosInterfaces() reader {
	device, direction := "", ""
	return func(text string) bool {
		if m := eosTitle.FindStringSubmatch(text); m != nil {
			device, direction = m[1], "rx"
			p.linkState(device, strings.HasPrefix(squeezed(text), device+" is down"))
			return true
		}
		if !eosCounter.MatchString(strings.Split(text, ",")[0]) || strings.Contains(text, " rate ") {
			if last := p.lastReading(); last != nil && last.Line == p.line().number-1 && eosTail.MatchString(text) {
				p.unread()
			}
			return false
		}
		if strings.Contains(text, "packets output") {
			direction = "tx"
		}
		for cell := range strings.SplitSeq(text, ",") {
			m := eosCounter.FindStringSubmatch(squeezed(cell))
			if m == nil {
				p.unread()
				continue
			}
			key := counters.Key{Device: device, Name: m[2]}
			if slices.Contains([]string{"bytes", "broadcasts", "multicast"}, key.Name) {
				key.Direction = direction
			}
			p.emit(key, counters.SwitchHome, m[1])
		}
		return true
	}
}

func (p *parser) eosObject(o object) bool {
	ports, _ := o["interfaceCounters"].(object)
	for _, port := range slices.Sorted(maps.Keys(ports)) {
		eachValue(ports[port], nil, func(path []string, cell string) {
			p.emit(counters.Key{Device: clip(port), Name: strings.Join(path, "/")}, counters.SwitchHome, cell)
		})
	}
	return len(ports) > 0
}
