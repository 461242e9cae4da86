package formats

import (
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// niccliQoS is Broadcom's "niccli getqos" and "niccli qos --ets --show".
var niccliQoS = &Format{
	Name: "niccli", Kind: Settings,
	Detect: opening("IEEE 8021QAZ "),
	Parse:  (*parser).niccli,
}

func (p *parser) niccli() reader {
	o := p.outputs()
	priority, known, selector := 0, false, ""
	return func(text string) bool {
		name, value, _ := strings.Cut(squeezed(text), ":")
		value = strings.TrimSpace(value)
		switch {
		case strings.HasPrefix(name, "IEEE 8021QAZ "):
			o.once(name)
		case strings.HasPrefix(name, "APP#"):
			known, selector = false, ""
		case name == "PFC enabled": // a list of priorities, of which 0 is one
			if on, ok := numbersBelow(8, strings.TrimPrefix(strings.ToLower(value), "none")); ok {
				o.set(settings.Setting{Name: settings.PFC, Values: on})
			}
		case name == "Priority":
			priority, known = numberBelow(8, value)
		case name == "Sel":
			selector = value
		case name == "DSCP":
			if dscp, ok := numberBelow(64, value); ok && known && selector == "5" {
				o.set(settings.Setting{Name: settings.DSCPMap, Key: priority, Values: []int{dscp}})
			}
		case strings.Contains(name, "UDP"):
			if value == "4791" && known && selector == "3" {
				o.set(settings.Setting{Name: settings.RoCEPriority, Values: []int{priority}})
			}
		default:
			return name == "PRIO_MAP" || name == "TSA_MAP" || strings.HasPrefix(name, "TC ")
		}
		return true
	}
}
