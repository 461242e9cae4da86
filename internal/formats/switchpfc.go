package formats

import (
	"regexp"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// eosPFCStatus is EOS's "show priority-flow-control". "Global PFC : Enabled" says nothing of a port.
var eosPFCStatus = &Format{
	Name: "EOS PFC status", Kind: Settings,
	Detect: opening("Global PFC", "Port Status Priorities"),
	Parse:  (*parser).eosPFCStatus,
}

// sonicPFCPriority is SONiC's "show pfc priority".
var sonicPFCPriority = &Format{
	Name: "SONiC PFC priorities", Kind: Settings,
	Detect: opening("Interface Lossless priorities"),
	Parse:  func(p *parser) reader { return p.sonicLossless },
}

var (
	// eosPFCRow matches a port, whether PFC is enabled, active and watched, and the priorities, each under its own column.
	eosPFCRow    = regexp.MustCompile(`^([A-Z][a-z]+[\d/]+) ([ED]) [A-](?: [W-])?((?: [0-7][0-7,]*)*)(?: |$)`)
	sonicPFCRow  = regexp.MustCompile(`^(Ethernet[\d/]+|etp\d+[a-z]?)(?: (N/A|[0-7](?:, ?[0-7])*))?$`)
	priorityRuns = regexp.MustCompile(`[0-7]`)
)

func (p *parser) eosPFCStatus() reader {
	globallyOff := false
	return func(text string) bool {
		text = squeezed(text)
		if strings.HasPrefix(text, "Global PFC") {
			globallyOff = strings.HasSuffix(text, "Disabled")
			return true
		}
		m := eosPFCRow.FindStringSubmatch(text)
		if m == nil {
			return strings.HasPrefix(text, "Port Status")
		}
		s := settings.Setting{Device: m[1], Switch: true, Name: settings.PFC}
		if m[2] == "E" && !globallyOff {
			if s.Values, _ = numbersBelow(8, strings.Join(priorityRuns.FindAllString(m[3], 8), " ")); s.Values == nil {
				return true // on, for priorities that are not shown
			}
		}
		p.setting(s)
		return true
	}
}

func (p *parser) sonicLossless(text string) bool {
	m := sonicPFCRow.FindStringSubmatch(squeezed(text))
	if m == nil {
		return opensWith(text, "Interface Lossless priorities")
	}
	on, _ := numbersBelow(8, m[2]) // none, if it is N/A
	p.setting(settings.Setting{Device: m[1], Switch: true, Name: settings.PFC, Values: on})
	return true
}
