package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// meantLossless reports whether the profile or any input shows that the fabric is to have PFC.
func (s *setup) meantLossless() bool {
	return !s.facts.Expect.lossy() && (len(s.facts.Expect.PCP) > 0 || s.pausing != nil || s.paused)
}

// setLossy follows RoCE's DSCP to its priority, and that to PFC.
func setLossy(s *setup, port *settings.Port) []misset {
	pfc := port.Own(settings.PFC, 0)
	if pfc == nil && (port.Own(settings.Trust, 0) == nil || port.Get(settings.PFC, 0) != nil) || s.facts.Expect.lossy() {
		return nil
	}
	if pfc != nil && len(pfc.Values) == 0 {
		return []misset{withoutPFC(s, port, pfc)}
	}
	var found []misset
	markings := s.markings(port)
	for _, m := range markings {
		priority, by, known := s.priorityOf(port, m)
		wrong := misset{port: port, severity: finding.Warning, proof: []*settings.Setting{m.proof, by, pfc}, frames: m.frames}
		switch {
		case !known && port.IgnoresDSCP() != nil:
			if !s.meantLossless() {
				continue
			}
			// A design that runs on VLAN priorities is sound, and a host's capture may not show its tags.
			if x := s.facts.Expect; len(x.DSCP) == 0 && (len(x.PCP) > 0 || m.dscp == 0 || m.proof == nil && by.Line == 0) {
				wrong.severity = finding.Info
			}
			wrong.what = fmt.Sprintf("the port trusts %s, so %s is ignored", by.Text, m)
			wrong.detail = "RoCE is then lossless only if its frames are VLAN-tagged with a priority that has PFC, which this output cannot show."
			wrong.next = "Make the port trust DSCP (mlnx_qos -i NETDEV --trust dscp), or check that RoCE runs on a VLAN with that priority."
		case pfc == nil, known && slices.Contains(pfc.Values, priority):
			continue
		case known:
			wrong.what = fmt.Sprintf("%s has priority %d, and PFC is on for %s only", m, priority, prioritiesText(pfc.Values))
			if by == nil {
				wrong.detail = "The port's DSCP map is not shown, so that priority is the expected one."
			}
			wrong.next = "Give RoCE a DSCP that maps to the priority with PFC, or turn PFC on for its priority, alike at every hop."
		case slices.Contains(pfc.Values, m.dscp/8):
			continue // as the usual default map has it
		default:
			wrong.severity = finding.Info
			wrong.what = fmt.Sprintf("nothing shows the priority of %s and PFC is on for %s only", m, prioritiesText(pfc.Values))
			wrong.detail = fmt.Sprintf("By the usual default it has priority %d, which is lossy.", m.dscp/8)
			wrong.next = "Add the port's DSCP map: mlnx_qos, 'dcb app show' or the switch's own command."
		}
		if !port.Host.Switch && s.mayBeIdle(port, cmp.Or(pfc, by)) && len(s.facts.Expect.PCP) == 0 {
			wrong.severity = finding.Info
		}
		found = append(found, wrong)
	}
	hasPFC := func(priority int) bool { return slices.Contains(pfc.Values, priority) }
	if expected := s.facts.Expect.PCP; len(markings) == 0 && pfc != nil && len(expected) > 0 && !slices.ContainsFunc(expected, hasPFC) {
		found = append(found, misset{
			port: port, severity: finding.Warning, proof: []*settings.Setting{pfc},
			what: fmt.Sprintf("PFC is on for %s only, and RoCE is expected on %s", prioritiesText(pfc.Values), prioritiesText(expected)),
		})
	}
	return found
}

func withoutPFC(s *setup, port *settings.Port, pfc *settings.Setting) misset {
	m := misset{
		port: port, severity: finding.Warning, what: "PFC is off on every priority", proof: []*settings.Setting{pfc},
		next: "Turn PFC on for RoCE's priority at both ends of the link. If the fabric is meant to be lossy, pass --profile lossy.",
	}
	switch {
	case !s.meantLossless():
		m.severity, m.detail = finding.Info, "That is right in a fabric that is meant to be lossy. --profile says which this is."
	case s.mayBeIdle(port, pfc) && (s.lossless[port.Host] || len(s.facts.Expect.PCP) == 0):
		m.severity, m.detail = finding.Info, "Nothing shows that RoCE passes there."
	case len(s.facts.Expect.PCP) == 0 && s.pausing != nil:
		m.detail, m.proof = "Another port has it on, and traffic is lossless only if every hop does.", append(m.proof, s.pausing)
	}
	return m
}

// setApart finds a host and a switch that both have PFC, but not for the same traffic.
func setApart(s *setup, port *settings.Port) []misset {
	pfc := port.Own(settings.PFC, 0)
	if pfc == nil || len(pfc.Values) == 0 || port.Host.Switch || len(s.switchPorts) == 0 || s.facts.Expect.lossy() {
		return nil
	}
	far := s.switchPorts[0]
	wrong := misset{port: port, severity: finding.Warning, next: "Use one DSCP map and one set of PFC priorities on hosts and switches."}
	markings := s.markings(port)
	for _, m := range markings {
		own, by := port.Priority(m.dscp)
		agrees := func(other *settings.Port) bool {
			theirs, stated := other.Priority(m.dscp)
			return stated == nil && slices.Contains(other.Own(settings.PFC, 0).Values, own) || stated != nil && theirs == own
		}
		if by == nil || !slices.Contains(pfc.Values, own) || slices.ContainsFunc(s.switchPorts, agrees) {
			continue
		}
		theirs, stated := far.Priority(m.dscp)
		wrong.what = fmt.Sprintf("%s has priority %d, which %s does not pause", m, own, far.Host.Label())
		if wrong.proof = []*settings.Setting{m.proof, by, stated, far.Own(settings.PFC, 0)}; stated != nil {
			wrong.what = fmt.Sprintf("%s has priority %d, but %s gives it priority %d, so each pauses the wrong traffic", m, own, far.Host.Label(), theirs)
		}
		return []misset{wrong}
	}
	shares := func(other *settings.Port) bool {
		return slices.ContainsFunc(other.Own(settings.PFC, 0).Values, func(p int) bool { return slices.Contains(pfc.Values, p) })
	}
	if len(markings) > 0 || slices.ContainsFunc(s.switchPorts, shares) {
		return nil
	}
	theirs := far.Own(settings.PFC, 0)
	wrong.what = fmt.Sprintf("PFC is on for %s, but %s has it on for %s, so no priority is lossless across the link",
		prioritiesText(pfc.Values), far.Host.Label(), prioritiesText(theirs.Values))
	wrong.proof = []*settings.Setting{pfc, theirs}
	return []misset{wrong}
}

// setGlobalPause is a warning only where PFC is meant to be used and is not: a card that has PFC on ignores this setting.
func setGlobalPause(s *setup, port *settings.Port) []misset {
	pause, pfc := port.Own(settings.GlobalPause, 0), port.Get(settings.PFC, 0)
	if pause == nil || pause.Value() != 1 || pause.Line == 0 && len(s.facts.Expect.PCP) == 0 {
		return nil
	}
	isFault := len(s.facts.Expect.PCP) > 0 && (pfc == nil || len(pfc.Values) == 0) && !s.mayBeIdle(port, pause)
	return []misset{{
		port: port, severity: severityIf(isFault, finding.Warning, finding.Info), proof: []*settings.Setting{pause},
		what: "802.3x pause is on, which stops every priority at once", next: "Turn it off where PFC is used: ethtool -A NETDEV rx off tx off.",
	}}
}
