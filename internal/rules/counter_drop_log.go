package rules

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// rocePort is RoCEv2's UDP port.
const rocePort = 4791

// dropCause returns the finding that a row of a switch's drop log shows, or "" for a row that is no drop of RoCE.
// sure is false where the row does not say what the packet was.
func dropCause(d counters.Drop) (id string, sure bool) {
	reason := strings.ToLower(d.Reason)
	sure = d.Dst.Port() == rocePort
	switch {
	case strings.Contains(reason, "threshold crossed"), !sure && d.Dst.Port() != 0:
		return "", false
	case strings.Contains(reason, "l1 event"), strings.Contains(reason, "symbol error"), strings.Contains(reason, "crc error"):
		return LinkFault, !strings.Contains(reason, "l1 event")
	case strings.Contains(reason, "mtu"):
		return MTUBlackHole, sure
	}
	return PacketLoss, sure
}

// loggedDrops makes a check that tells the logged drops of one cause: a finding for each switch and pair of hosts.
func loggedDrops(id string) Check {
	type flow struct {
		src, dst netip.Addr
		cause    string
		sure     bool
	}
	flowOf := func(d counters.Drop) flow {
		cause, sure := dropCause(d)
		return flow{d.Src.Addr(), d.Dst.Addr(), cause, sure}
	}
	return func(facts *Facts) (found []finding.Finding) {
		for _, party := range facts.Parties {
			for _, rows := range groupBy(where(party.Drops, func(d counters.Drop) bool { return flowOf(d).cause == id }), flowOf) {
				found = append(found, dropLogFinding(facts, id, party, rows, flowOf(rows[0]).sure))
			}
		}
		slices.SortStableFunc(found, func(a, b finding.Finding) int { return cmp.Compare(b.Count, a.Count) })
		return from(finding.DropLog, found)
	}
}

func dropLogFinding(facts *Facts, id string, party *counters.Party, rows []counters.Drop, sure bool) finding.Finding {
	f := finding.Finding{ID: id, Severity: severityIf(sure, finding.Warning, finding.Info), Point: party.Point}
	var reasons, ports []string
	for i, d := range rows {
		f.Count += d.Count
		reasons, ports = append(reasons, d.Reason), append(ports, d.In)
		if i < maxCountersQuoted/2 {
			f.Evidence.Lines = append(f.Evidence.Lines, finding.Line{File: d.File, Number: d.Line,
				Text: fmt.Sprintf("%s, in at %s: %s", d.Reason, cmp.Or(d.In, "N/A"), human.Count(d.Count, "packet"))})
		}
	}
	distinct := func(words []string) string {
		slices.Sort(words)
		return human.List(slices.DeleteFunc(slices.Compact(words), func(w string) bool { return w == "" }), maxPartiesNamed)
	}
	what := human.Count(f.Count, "packet")
	if sure && id != LinkFault {
		what = human.Count(f.Count, "RoCE packet")
	}
	src, dst := rows[0].Src.Addr(), rows[0].Dst.Addr()
	if src.IsValid() && dst.IsValid() {
		f.Hosts, what = []string{src.String(), dst.String()}, fmt.Sprintf("%s from %s to %s", what, src, dst)
	}
	if in := distinct(ports); in != "" {
		what += " that came in at " + in
	}
	if qps := droppedConnections(facts, rows); len(qps) > 0 {
		what += " (by source port, of " + distinct(qps) + ")"
	}
	f.Summary = fmt.Sprintf("%s logged that it dropped %s: %s.", cmp.Or(party.Point, party.Host, "The switch"), what, distinct(reasons))
	if !sure {
		f.Details, f.Alone = []string{"The log does not show whether they were RoCE packets."}, true
		return f
	}
	f.Culprit = cmp.Or(party.Point, party.Host)
	if reason := strings.ToLower(rows[0].Reason); strings.Contains(reason, "tail drop") || strings.Contains(reason, "wred") {
		f.Next = "On " + party.Name() + ", check that these packets' DSCP maps to a priority with PFC, and that the queue marks ECN in place of dropping."
	} else if id == PacketLoss {
		f.Next = "On " + party.Name() + ", follow the action that the log recommends for that reason."
	}
	return f
}

// droppedConnections names the captured connections that the rows' addresses and source ports belong to.
func droppedConnections(facts *Facts, rows []counters.Drop) (qps []string) {
	for _, point := range facts.Captures {
		for i := range point.Connections {
			c := &point.Connections[i]
			from := netip.AddrPortFrom(c.Src, c.SrcPort)
			if c.Src == rows[0].Src.Addr() && c.Dst == rows[0].Dst.Addr() && slices.ContainsFunc(rows, func(d counters.Drop) bool { return d.Src == from }) {
				qps = append(qps, fmt.Sprintf("QP %#x", c.DstQP))
			}
		}
	}
	return qps
}
