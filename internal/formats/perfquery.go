package formats

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
)

// perfquery is InfiniBand's port counters, plain or extended.
var perfquery = &Format{
	Name: "perfquery", Kind: Counters,
	Detect: matching("# Port", perfqueryTitle),
	Parse: func(p *parser) reader {
		var key counters.Key
		return func(text string) bool {
			if m := perfqueryTitle.FindStringSubmatch(text); m != nil {
				key = counters.Key{Device: cmp.Or(p.device, "Lid "+m[2]), Port: atoi(m[3]), Set: strings.TrimSpace(m[1])}
				return true
			}
			m := perfqueryRow.FindStringSubmatch(text)
			if m != nil && !strings.Contains(m[1], "Select") {
				key.Name = m[1]
				p.emitLike(counters.Reading{Key: key, As: perfqueryNames[m[1]], Home: counters.RDMAHome}, m[2])
			}
			return m != nil
		}
	},
}

var (
	perfqueryTitle = regexp.MustCompile(`^# Port (extended )?counters: +(?:Lid +(\d+))?.*?(?:port (\d{1,3})|$)`)
	perfqueryRow   = regexp.MustCompile(`^(\w+):\.+(.+)$`)
	// perfqueryNames gives the names that sysfs has for the same counters.
	perfqueryNames = map[string]string{
		"SymbolErrorCounter": "symbol_error", "LinkErrorRecoveryCounter": "link_error_recovery", "LinkDownedCounter": "link_downed",
		"PortRcvErrors": "port_rcv_errors", "PortRcvRemotePhysicalErrors": "port_rcv_remote_physical_errors",
		"PortXmitDiscards": "port_xmit_discards", "PortXmitWait": "port_xmit_wait", "VL15Dropped": "VL15_dropped",
		"LocalLinkIntegrityErrors": "local_link_integrity_errors", "ExcessiveBufferOverrunErrors": "excessive_buffer_overrun_errors",
		"PortXmitConstraintErrors": "port_xmit_constraint_errors", "PortRcvConstraintErrors": "port_rcv_constraint_errors",
		"PortXmitData": "port_xmit_data", "PortRcvData": "port_rcv_data", "PortXmitPkts": "port_xmit_packets", "PortRcvPkts": "port_rcv_packets",
	}
)
