package formats

import (
	"regexp"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// bnxtDebugfs is /sys/kernel/debug/bnxt_re/DEVICE/info. On a bond, P0 and P1 in a name are its two ports.
var bnxtDebugfs = &Format{
	Name: "bnxt_re debugfs", Kind: Counters,
	Detect: matching("IBDEV", bnxtTitle),
	Parse: func(p *parser) reader {
		device := ""
		return func(text string) bool {
			if m := bnxtTitle.FindStringSubmatch(text); m != nil {
				device = m[1]
				return true
			}
			name, cell, _ := strings.Cut(text, ":")
			name, cell = squeezed(name), strings.TrimSpace(cell)
			if _, _, isValue := parseValue(cell); !isValue || strings.Contains(name, "/") {
				return name == "link state"
			}
			r := counters.Reading{Key: counters.Key{Device: device, Name: name}, Home: counters.RDMAHome}
			if m := bnxtPort.FindStringSubmatchIndex(name); m != nil {
				r.Port, r.As = int(name[m[2]]-'0')+1, name[:m[0]]+name[m[3]:]
				p.bondMember(device, "", r.Place())
			}
			r.Gauge = bnxtGauge.MatchString(name)
			p.emitLike(r, cell)
			return true
		}
	},
}

var (
	bnxtTitle = regexp.MustCompile(`^=+\[ IBDEV (\S+) \]`)
	bnxtPort  = regexp.MustCompile(`[ _][Pp]([01])(?:[ _]|$)`)
	bnxtGauge = regexp.MustCompile(`^(?:Max|Active) |Watermark|^(?:latency_slab|fw_service|dbr_|Resize)`)
)
