package rules

import (
	"fmt"
	"strings"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// fromICMP runs a check on each row of ICMP errors. What it finds joins what the sequence numbers show of the same fault.
func fromICMP(check func(*judge, *analyze.ICMPError) *finding.Finding) Check {
	atPoints := perPoint(func(j *judge) []finding.Finding {
		return checkEach(j.ICMP, func(e *analyze.ICMPError) *finding.Finding { return check(j, e) })
	})
	return func(facts *Facts) []finding.Finding { return from(finding.ICMP, atPoints(facts)) }
}

// icmpFinding starts a finding that blames the router.
func (j *judge) icmpFinding(id string, severity finding.Severity, e *analyze.ICMPError) *finding.Finding {
	filter := fmt.Sprintf("(icmp || icmpv6) && %s.src==%s", ipField(e.Router), e.Router)
	return &finding.Finding{
		ID: id, Severity: severity, Hosts: hostsOf(e.Route), Count: e.Count, Culprit: e.Router.String(),
		Evidence: j.evidence(nil, filter, noted{e.First, "ICMP " + strings.ReplaceAll(e.Cause, "-", " ")}),
	}
}

func icmpTooBig(j *judge, e *analyze.ICMPError) *finding.Finding {
	if e.Cause != decode.TooBig.String() {
		return nil
	}
	limit := "its next hop"
	if e.MTU.Known {
		limit += ", whose MTU is " + human.Number(e.MTU.Value)
	}
	f := j.icmpFinding(MTUBlackHole, finding.Critical, e)
	f.Summary = fmt.Sprintf("Router %s dropped at least %s %s: at up to %s bytes, they are too big for %s.",
		e.Router, human.Count(e.Count, "packet"), fromTo(e.Route), human.Number(e.Size), limit)
	f.Next = fmt.Sprintf("On %s, raise the MTU of the link toward %s to at least %d, and check the other members of its ECMP group. RoCE does not act on ICMP.",
		e.Router, e.Dst, e.Size)
	return f
}

// icmpRefusal tells of packets that went no further: as silence if the peer never answered, and otherwise as loss.
func icmpRefusal(id string) func(*judge, *analyze.ICMPError) *finding.Finding {
	return func(j *judge, e *analyze.ICMPError) *finding.Finding {
		flow := j.flows[e.Route]
		silent := flow != nil && flow.Incidents[analyze.NoResponse] != nil
		if e.Cause == decode.TooBig.String() || silent != (id == NoResponse) {
			return nil
		}
		f := j.icmpFinding(id, severityIf(silent, finding.Critical, finding.Warning), e)
		f.MayBe = []string{ConnectFailed}
		why := fmt.Sprintf("it could not deliver them (ICMP unreachable, code %d)", e.Code)
		f.Next = fmt.Sprintf("On %s, check the route to %s, its neighbour entry, and any ACL on UDP port 4791.", e.Router, e.Dst)
		switch {
		case e.Cause == decode.TimeExceeded.String():
			why = "their TTL ran out there"
			f.Next = fmt.Sprintf("Raise the hop limit in the address handle on %s (grh.hop_limit), which is often left at 1. If it is high already, trace the route to %s for a loop.", e.Src, e.Dst)
		case e.Router == e.Dst:
			why = "its kernel took them as plain UDP, so no RDMA device listens on that address"
			f.Next = fmt.Sprintf("On %s, check that the RDMA device is up and has a RoCEv2 GID for this address (show_gids).", e.Dst)
		}
		f.Summary = fmt.Sprintf("%s dropped at least %s %s: %s.", e.Router, human.Count(e.Count, "packet"), fromTo(e.Route), why)
		if silent {
			j.placeSilence(f, e.Route)
		} else {
			f.Details = j.offTheHops(e.Route)
		}
		return f
	}
}
