package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
	"github.com/roce-pcap/roce-pcap/internal/settings"
)

// setToOtherClass compares what a port is set to give with what is expected.
func setToOtherClass(s *setup, port *settings.Port) []misset {
	x := s.facts.Expect
	var found []misset
	for _, m := range ownMarkings(port) {
		if len(x.DSCP) == 0 || slices.Contains(x.DSCP, m.dscp) {
			continue
		}
		wrong := misset{
			port: port, severity: finding.Warning, proof: []*settings.Setting{m.proof},
			what: fmt.Sprintf("RoCE is set to %s and DSCP %d is expected", m, x.DSCP[0]),
			next: fmt.Sprintf("Set it to %d, which is DSCP %d with ECT.", x.DSCP[0]<<2|2, x.DSCP[0]),
		}
		if slices.Contains(x.DSCP, m.proof.Value()) {
			wrong.detail = "That setting takes the whole ToS byte, and was given the DSCP."
		}
		found = append(found, wrong)
	}
	if cm := port.Own(settings.CMToS, 0); cm != nil && cm.Value() == 0 && cm.Line > 0 && (len(x.DSCP) > 0 || s.meantLossless()) && !slices.Contains(x.DSCP, 0) && !forcesClass(port) {
		found = append(found, misset{
			port: port, severity: finding.Info, proof: []*settings.Setting{cm},
			what:   "connections made by the RDMA CM get DSCP 0 unless their program asks for another",
			detail: "NVMe over Fabrics uses the CM. NCCL does not, and takes NCCL_IB_TC.",
		})
	}
	if cnp := port.Own(settings.CNPDSCP, 0); cnp != nil && len(x.CNPDSCP) > 0 && !slices.Contains(x.CNPDSCP, cnp.Value()) {
		found = append(found, misset{
			port: port, severity: finding.Warning, proof: []*settings.Setting{cnp},
			what: fmt.Sprintf("CNPs are set to DSCP %d, and %d is expected", cnp.Value(), x.CNPDSCP[0]),
		})
	}
	return found
}

// stated is one host's value of a setting on which hosts should agree.
type stated struct {
	host    *settings.Host
	value   int
	setting *settings.Setting
}

// disagreement returns a finding if the hosts' values differ. It names each value's hosts, the most usual first.
func disagreement(id string, severity finding.Severity, subject string, all []stated) *finding.Finding {
	groups := groupBy(all, func(s stated) int { return s.value })
	if len(groups) < 2 {
		return nil
	}
	slices.SortStableFunc(groups, func(a, b []stated) int { return len(b) - len(a) })
	f := &finding.Finding{ID: id, Severity: severity, Source: finding.Settings, Count: uint64(len(all) - len(groups[0]))}
	var parts []string
	for i, group := range groups[:min(len(groups), maxNamed)] {
		var labels []string
		for _, s := range group {
			if labels = append(labels, s.host.Label()); (i > 0 || len(group) == 1) && s.host.Name != "" && len(f.Hosts) < maxNamed {
				f.Hosts = append(f.Hosts, s.host.Name)
			}
		}
		parts = append(parts, strconv.Itoa(group[0].value)+" on "+human.List(labels, 3))
		f.Evidence.Lines = citeSettings(f.Evidence.Lines, group[0].setting)
	}
	f.Summary = subject + " is " + parts[0] + ", but " + human.List(parts[1:], maxNamed) + "."
	return f
}

// setToDifferentClasses is for when no DSCP is expected. DSCPs that share a default queue are no fault.
func setToDifferentClasses(facts *Facts) []finding.Finding {
	if len(facts.Expect.DSCP) > 0 {
		return nil
	}
	var all []stated
	for _, host := range facts.hostsConfigured() {
		var own []marking
		for _, port := range host.Ports {
			for _, m := range ownMarkings(port) {
				if port.CarriesRoCE() && m.proof.Name != settings.CMToS {
					own = withMarking(own, m)
				}
			}
		}
		if len(own) == 1 { // a host with several has them on purpose, for all that is known
			all = append(all, stated{host, own[0].dscp, own[0].proof})
		}
	}
	apart := slices.ContainsFunc(all, func(s stated) bool { return s.value/8 != all[0].value/8 })
	f := disagreement(QoSInconsistent, severityIf(apart, finding.Warning, finding.Info), "The DSCP that RoCE is set to", all)
	if f == nil {
		return nil
	}
	f.Headline, f.Next = "Hosts are set to mark RoCE differently", "Give every host the same traffic class."
	return []finding.Finding{*f}
}

// setToDifferentMTUs compares the hosts' largest MTUs, and then those of ports of one name. A host's own ports may be on different networks.
func setToDifferentMTUs(facts *Facts) []finding.Finding {
	var largest, each []stated
	for _, host := range facts.hostsConfigured() {
		first := len(each)
		for _, port := range host.Ports {
			if mtu := port.Own(settings.MTU, 0); mtu != nil && port.CarriesRoCE() {
				each = append(each, stated{host, mtu.Value(), mtu})
			}
		}
		if len(each) > first {
			largest = append(largest, slices.MaxFunc(each[first:], func(a, b stated) int { return a.value - b.value }))
		}
	}
	f := disagreement(MTUMismatch, finding.Info, "The active MTU", largest)
	for _, ports := range groupBy(each, func(s stated) string { return s.setting.Device + "/" + strconv.Itoa(s.setting.Port) }) {
		f = cmp.Or(f, disagreement(MTUMismatch, finding.Info, "The active MTU of "+ports[0].setting.Device, ports))
	}
	if f == nil {
		return nil
	}
	f.Details = []string{"NCCL and perftest take the smaller, which is slower. A program that does not may fail."}
	f.Next = "Give the interfaces one MTU: 4,200 or more yields an active MTU of 4,096, and 1,500 yields 1,024."
	return []finding.Finding{*f}
}

func setToSlowBus(_ *setup, port *settings.Port) []misset {
	var shortfalls []string
	var proof *settings.Setting
	for _, link := range []struct {
		name   settings.Name
		format string
		unit   float64
	}{{settings.PCIeWidth, "x%g", 1}, {settings.PCIeSpeed, "%g GT/s", 1000}} {
		s := port.Own(link.name, 0)
		text := func(i int) string { return fmt.Sprintf(link.format, float64(s.Values[i])/link.unit) }
		switch {
		case s == nil:
		case len(s.Values) == 2 && s.Values[0] < s.Values[1]:
			shortfalls, proof = append(shortfalls, text(0)+" of its "+text(1)), s
		case len(s.Values) == 1 && s.Text == settings.Downgraded:
			shortfalls, proof = append(shortfalls, "only "+text(0)), s
		}
	}
	if proof == nil {
		return nil
	}
	return []misset{{
		// A snapshot records every card, and one in a slot of an older generation may still have enough.
		port: port, severity: severityIf(proof.Line > 0 || proof.Name == settings.PCIeWidth || len(shortfalls) > 1, finding.Warning, finding.Info), proof: []*settings.Setting{proof},
		what:   "the card's PCIe link trained at " + human.List(shortfalls, 2),
		detail: "If the bus then carries less than the port, the host sends slowly and pauses its senders.",
		next:   "Check that the slot has those lanes and that speed, then reseat the card and its riser.",
	}}
}

// setToBadGID looks a program's GID index up in a port's table, and otherwise looks for any GID that routes.
func setToBadGID(s *setup, port *settings.Port) []misset {
	gids := port.GIDs()
	if len(gids) == 0 {
		return nil
	}
	m := misset{port: port, severity: finding.Info, next: "Give the interface an address, and let the program choose its GID or name the v2 row that has that address."}
	best := slices.IndexFunc(gids, (*settings.Setting).Routable)
	index := port.Get(settings.GIDIndex, 0)
	switch {
	case best < 0 && gids[0].Line > 0:
		m.what, m.proof = "no GID can pass a router: each is RoCEv1 or link-local", gids[:1]
	case best < 0 || index == nil:
		return nil
	case port.Own(settings.GID, index.Value()) == nil:
		m.severity, m.proof = severityIf(s.failed, finding.Warning, finding.Info), []*settings.Setting{index, gids[best]}
		m.what = fmt.Sprintf("%s is %d, and the GID table has no such row; row %d routes", index.Text, index.Value(), gids[best].Key)
	case !port.Own(settings.GID, index.Value()).Routable():
		m.severity, m.proof = severityIf(s.failed, finding.Warning, finding.Info), []*settings.Setting{index, port.Own(settings.GID, index.Value())}
		m.what = fmt.Sprintf("%s is %d, a GID that is RoCEv1 or link-local and passes no router; row %d routes", index.Text, index.Value(), gids[best].Key)
	default:
		return nil
	}
	return []misset{m}
}
