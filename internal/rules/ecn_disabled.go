package rules

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// ECNDisabled is the ID of this finding.
const ECNDisabled = "ecn-disabled"

func ecnDisabledRule() Rule {
	return Rule{
		ID:    ECNDisabled,
		Title: "Congestion control is turned off",
		Meaning: `DCQCN needs a switch that marks, a receiver that answers marks with CNPs, and a sender that slows down for them.
With any of the three off, queues grow until PFC or loss stops them.`,
		Test: `A card's roce_np or roce_rp switch is 0, its firmware's priority mask lacks the bit, or a switch marks on no such class,
for the priority that RoCE has there. Where that priority is not known, only a setting that is off for all is a warning.`,
		Next:     `Turn ECN on for RoCE's priority on every card and switch.`,
		Explains: []string{CEWithoutCNP, CNPIgnored, PFCWithoutECN},
		Checks:   []Check{perPort(ECNDisabled, setNotToReact), perPort(ECNDisabled, setOffInFirmware), perPort(ECNDisabled, setNotToMark)},
	}
}

// offFor returns the priorities of RoCE for which a setting is off. Where they are not known, it is sure only if all are.
func (s *setup) offFor(port *settings.Port, isOff func(priority int) bool) (off []int, severity finding.Severity) {
	priorities := s.priorities(port)
	isKnown := len(priorities) > 0
	if !isKnown {
		priorities = []int{0, 1, 2, 3, 4, 5, 6, 7} // those of 802.1Q
	}
	off = where(priorities, isOff)
	return off, severityIf(isKnown || len(off) == len(priorities), finding.Warning, finding.Info)
}

const unknownPriority = "Nothing shows which priority RoCE has there. --profile says which is meant."

func setNotToReact(s *setup, port *settings.Port) []misset {
	var found []misset
	for _, side := range []struct {
		name         settings.Name
		what, folder string
	}{
		{settings.Notify, "the card sends no CNPs for marks on", "roce_np"},
		{settings.React, "the card ignores CNPs on", "roce_rp"},
	} {
		off, severity := s.offFor(port, func(p int) bool { return port.Own(side.name, p) != nil && port.Own(side.name, p).Value() == 0 })
		if len(off) == 0 {
			continue
		}
		m := misset{
			port: port, severity: severity, what: side.what + " " + prioritiesText(off), proof: []*settings.Setting{port.Own(side.name, off[0])},
			next: fmt.Sprintf("Write 1 to /sys/class/net/NETDEV/ecn/%s/enable/PRIORITY, and have that done at each boot.", side.folder),
		}
		if severity == finding.Info {
			m.detail = unknownPriority
		} else if s.mayBeIdle(port, m.proof[0]) && len(s.facts.Expect.PCP) == 0 {
			m.severity, m.detail = finding.Info, "Nothing shows that RoCE passes there."
		}
		found = append(found, m)
	}
	return found
}

func setOffInFirmware(s *setup, port *settings.Port) []misset {
	next, current := port.Own(settings.Firmware, 0), port.Own(settings.Firmware, 1)
	for _, mask := range []*settings.Setting{current, next} {
		if mask == nil {
			continue
		}
		off, severity := s.offFor(port, func(p int) bool { return !slices.Contains(mask.Values, p) })
		if len(off) == 0 {
			continue
		}
		m := misset{
			port: port, severity: severity, what: "the firmware has congestion control off for " + prioritiesText(off), proof: []*settings.Setting{mask},
			next: "Set ROCE_CC_PRIO_MASK for that port to 255 with mlxconfig, and reset the card.",
		}
		if mask == next {
			m.what += " from the next boot"
		}
		switch {
		case severity == finding.Info:
			m.detail = unknownPriority
		case mask == next && current == nil:
			m.detail = "What runs now is not shown; 'mlxconfig -e q' adds it, and sysfs may override both."
		}
		return []misset{m}
	}
	return nil
}

func setNotToMark(s *setup, port *settings.Port) []misset {
	marks := port.Own(settings.Marking, 0)
	if marks == nil {
		return nil
	}
	m := misset{port: port, severity: finding.Warning, what: "ECN marking is off on every traffic class", proof: []*settings.Setting{marks}}
	if len(marks.Values) == 0 {
		return []misset{m}
	}
	for _, priority := range s.priorities(port) {
		switch class := port.Get(settings.ClassMap, priority); {
		case class != nil && !slices.Contains(marks.Values, class.Value()):
			m.what = fmt.Sprintf("RoCE's priority %d has traffic class %d, on which ECN marking is off", priority, class.Value())
			m.proof = append(m.proof, class)
		case class == nil && !slices.Contains(marks.Values, priority):
			m.severity = severityIf(len(s.facts.Expect.PCP) > 0, finding.Warning, finding.Info)
			m.what = fmt.Sprintf("ECN marking is off on traffic class %d, which by default is that of RoCE's priority", priority)
			m.detail = "The map from priority to traffic class is not shown."
		default:
			continue
		}
		return []misset{m}
	}
	return nil
}
