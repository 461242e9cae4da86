package formats

import (
	"regexp"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// mlnxQoS is "mlnx_qos -i NETDEV". Its buffer and tc rows look like the row of PFC, and are not.
var mlnxQoS = &Format{
	Name: "mlnx_qos", Kind: Settings,
	Detect: opening("DCBX mode:", "Priority trust state:", "PFC configuration:", "dscp2prio mapping:"),
	Parse:  (*parser).mlnxQoS,
}

var (
	mlnxDSCPRow = regexp.MustCompile(`^prio: ?([0-7]) dscp:([\d, ]*)$`)
	mlnxOther   = regexp.MustCompile(`^(?:DCBX mode|PFC configuration|dscp2prio|default priority|Receive buffer|Cable len|priority|buffer|tc:)`)
)

func (p *parser) mlnxQoS() reader {
	o := p.outputs()
	return func(text string) bool {
		text = squeezed(text)
		if trust, ok := strings.CutPrefix(text, "Priority trust state:"); ok {
			o.once("trust")
			o.set(settings.Setting{Name: settings.Trust, Text: strings.TrimSpace(trust)})
			return true
		}
		if m := mlnxDSCPRow.FindStringSubmatch(text); m != nil {
			dscps, ok := numbersBelow(64, m[2])
			if ok {
				o.set(settings.Setting{Name: settings.DSCPMap, Key: atoi(m[1]), Values: dscps})
			}
			return ok
		}
		if row, ok := strings.CutPrefix(text, "enabled "); ok {
			bits, ok := numbersBelow(2, row)
			if !ok || len(bits) != 8 {
				return false
			}
			on := prioritiesWhere(func(priority int) bool { return bits[priority] == 1 })
			o.once("pfc")
			o.set(settings.Setting{Name: settings.PFC, Values: on})
			return true
		}
		return mlnxOther.MatchString(text)
	}
}
