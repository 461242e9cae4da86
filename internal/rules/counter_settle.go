package rules

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/counters/reconcile"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// counterWitness is a party whose counters may settle findings.
type counterWitness struct{ reconcile.Placed }

// WithCounters returns the findings of the packets, settled by the counters where they can be, and those that the counters add.
func WithCounters(findings []finding.Finding, placed []reconcile.Placed, points []reconcile.Point, expect Expect) []finding.Finding {
	var parties []*counters.Party
	var mismatches []finding.Finding
	var trusted []counterWitness
	for _, c := range placed {
		parties = append(parties, c.Party)
		if f, ok := mismatchOf(c.Party); ok {
			mismatches = append(mismatches, f)
		} else {
			trusted = append(trusted, counterWitness{c})
		}
	}
	for i := range findings {
		for _, c := range trusted {
			c.settle(&findings[i])
		}
	}
	for _, f := range Counters(parties, expect) {
		if refutedByPackets(f, parties, points) {
			continue
		}
		if i := slices.IndexFunc(findings, func(g finding.Finding) bool { return sameFault(f, g) }); i >= 0 && len(mismatches) == 0 {
			corroborate(&findings[i], f)
			continue
		}
		if f.ID != CounterReset {
			f.Details = append(f.Details, "This rests on the counters alone, which may cover more traffic and more time than the capture.")
		}
		findings = append(findings, f)
	}
	return slices.Concat(mismatches, findings, unseenPauses(parties, points))
}

func mismatchOf(party *counters.Party) (finding.Finding, bool) {
	f := finding.Finding{ID: CounterMismatch, Severity: finding.Warning, Point: party.Point, Hosts: partyHosts(party), Next: nextMismatch}
	for _, row := range party.Rows {
		if row.Verdict != counters.Disagrees {
			continue
		}
		if f.Count++; f.Count == 1 {
			f.Summary = fmt.Sprintf("The counters of %s do not fit the capture: %s rose by %s where the packets show %s.",
				party.Name(), row.Name, human.Number(row.Delta.Value), human.Number(row.Observed.Value))
		}
		if f.Count <= maxCountersQuoted {
			f.Evidence.Counters = append(f.Evidence.Counters, row.Evidence()+", "+human.Number(row.Observed.Value)+" in the capture")
		}
	}
	f.Details = []string{"So they were not used to settle anything that the packets leave open."}
	return f, f.Count > 0
}

// refutedByPackets reports whether the capture shows that what a counter finding assumes is untrue.
func refutedByPackets(f finding.Finding, parties []*counters.Party, points []reconcile.Point) bool {
	return slices.ContainsFunc(points, func(p reconcile.Point) bool {
		switch f.ID {
		case PFCWithoutECN:
			return p.Result.Totals.CE+p.Result.Totals.CNP > 0
		case UnexplainedGap: // the packets tell this better
			return true
		case CNPLost: // the hosts given are not all the parties
			return len(f.Details) > 0 && p.Result.Totals.Hosts > uint64(len(parties))
		}
		return false
	})
}

// sameFault reports whether the packets' finding g tells of what the counters' finding f does. Sequence
// counters cannot tell one cause of resends from another, so the packets' word on that stands.
func sameFault(f, g finding.Finding) bool {
	resends := []string{PacketLoss, Reordering, RetransmitTimeout, NoResponse, MTUBlackHole, ICRCError, PacketTrimmed}
	explains := (f.ID == PacketLoss || f.ID == RetransmitTimeout) && slices.Contains(resends, g.ID) && g.Severity != finding.Info
	if f.ID == CounterReset || f.ID != g.ID && !explains {
		return false
	}
	isAddress := func(host string) bool {
		_, err := netip.ParseAddr(host)
		return err == nil
	}
	if !slices.ContainsFunc(f.Hosts, isAddress) || !slices.ContainsFunc(g.Hosts, isAddress) {
		return true
	}
	return slices.ContainsFunc(f.Hosts, func(host string) bool { return slices.Contains(g.Hosts, host) })
}

// corroborate adds the counters' finding f to the packets' finding g.
func corroborate(g *finding.Finding, f finding.Finding) {
	for _, text := range f.Evidence.Counters {
		if !slices.Contains(g.Evidence.Counters, text) {
			g.Evidence.Counters = append(g.Evidence.Counters, text)
		}
	}
	if f.ID == g.ID && f.Severity.Rank() > g.Severity.Rank() {
		g.Severity = f.Severity
		g.Details = append(g.Details, "The counters make this worse than the packets alone show. "+f.Summary)
	}
}

func unseenPauses(parties []*counters.Party, points []reconcile.Point) []finding.Finding {
	if slices.ContainsFunc(points, func(p reconcile.Point) bool { return p.Result.Totals.PFCFrames+p.Result.Totals.PauseFrames > 0 }) {
		return nil
	}
	unseen := func(row counters.Row) bool { return row.Group == counters.Pause && row.Moved() && row.Observed.Known }
	moved := movedBy(parties, func(rows []counters.Row) counters.Total {
		rows = slices.DeleteFunc(slices.Clone(rows), func(row counters.Row) bool { return !unseen(row) })
		if t := counters.Sum(rows, counters.PFCReceived, counters.PFCSent, counters.GlobalReceived, counters.GlobalSent); t.Count > 0 {
			return t
		}
		return counters.Sum(rows, counters.PauseReceived, counters.PauseSent)
	})
	if len(moved) == 0 {
		return nil
	}
	f := counterFinding(PFCUnseen, finding.Warning, moved)
	f.Summary = "The link was paused, and the capture does not show it: " + moved.did("counted %s", "pause frame") + "."
	if pauses := pausesWhere(counters.Pauses(parties), func(p counters.Pausing) bool { return slices.ContainsFunc(p.Rows, unseen) }); len(pauses) > 0 {
		f.Details = []string{"By the counters, " + PauseSentence(pauses[0]) + "."}
	}
	f.Details = append(f.Details, "A port's MAC consumes pause frames, so a host capture or a SPAN seldom gets them.")
	f.Next = nextPFCUnseen
	return []finding.Finding{f}
}

// settle lets one party's counters answer what a finding of the packets leaves open.
func (c counterWitness) settle(f *finding.Finding) {
	if f.Point != "" && f.Point != c.Capture {
		return
	}
	switch f.ID {
	case UnexplainedGap:
		c.settleGap(f)
	case NoRoCE:
		c.settleEmptyCapture(f)
	case CEWithoutCNP:
		if sent := counters.Sum(c.Rows, counters.CNPSent); c.is(f, 1) && sent.Count > 0 && c.Result.Totals.Hosts <= 2 {
			settledByCounters(f, finding.Info, sent, fmt.Sprintf("%s did send %s, so they took a way that this capture does not see.", c.Name(), human.Count(sent.Count, "CNP")))
		}
	case CNPIgnored:
		if handled := counters.Sum(c.Rows, counters.CNPHandled); c.is(f, 0) && handled.Count > 0 && counters.Sum(c.Rows, counters.CNPIgnored).Flat() {
			quoteCounters(f, handled.Rows)
			f.Details = append(f.Details, "The sender's counters say that it handled its CNPs, so look at its rate-reduction settings, not at whether DCQCN is on.")
		}
	case PFCWithoutECN:
		if ecn := counters.Sum(c.Rows, counters.CEReceived, counters.CNPSent, counters.CNPHandled); c.Witness && ecn.Count > 0 {
			settledByCounters(f, finding.Info, ecn, c.Name()+" did count marks or CNPs, so ECN is acting where this capture does not see it.")
		}
	}
}

func settledByCounters(f *finding.Finding, severity finding.Severity, proof counters.Total, how string) {
	f.Severity, f.Details = severity, append(f.Details, "Settled by the counters: "+how)
	quoteCounters(f, proof.Rows)
}

// is reports whether the party is a finding's sender (0) or receiver (1).
func (c counterWitness) is(f *finding.Finding, end int) bool {
	return len(f.Hosts) == 2 && slices.Contains(partyHosts(c.Party), f.Hosts[end])
}

func (c counterWitness) settleEmptyCapture(f *finding.Finding) {
	if c.Result.Totals.RoCEFrames > 0 {
		return
	}
	traffic := counters.Sum(c.Rows, counters.PacketsSent, counters.PacketsReceived)
	if vport := counters.Sum(c.Rows, counters.VportSent, counters.VportReceived); vport.Count > traffic.Count || !traffic.Known() {
		traffic = vport
	}
	noun := "RDMA packet"
	if requests := counters.Sum(c.Rows, counters.Requests); requests.Count > traffic.Count {
		traffic, noun = requests, "RDMA request"
	}
	switch {
	case traffic.Count > 0:
		f.Details = nil // they guess at what is now known
		settledByCounters(f, f.Severity, traffic, fmt.Sprintf("%s counted %s meanwhile. There was RDMA traffic, and the capture is blind to it.",
			c.Name(), human.Count(traffic.Count, noun)))
		f.Next = "A NIC that handles RoCE itself does not show it on the netdev. " +
			"Capture on the RDMA device ('roce-pcap devices' says how), or on a SPAN or TAP, with no filter."
	case traffic.Flat() && c.Witness:
		f.Details = nil
		settledByCounters(f, f.Severity, traffic, c.Name()+" sent and received no RDMA packet meanwhile, so there was nothing to capture.")
		f.Next = "Check that the job is running and uses this device, and that it has not fallen back to TCP."
	}
}

// settleGap decides whether a hole in the capture was also one at the hosts.
func (c counterWitness) settleGap(f *finding.Finding) {
	kind := analyze.UnexplainedGap
	if f.Severity == finding.Info {
		kind = analyze.OpenGap
	}
	i := slices.IndexFunc(c.Result.Flows, func(flow analyze.Flow) bool {
		return slices.Equal(f.Hosts, []string{flow.Src.String(), flow.Dst.String()}) && flow.Incidents[kind] != nil
	})
	if i < 0 || !c.Witness {
		return
	}
	gaps := c.Result.Flows[i].Incidents[kind]
	way := fmt.Sprintf("%s from %s to %s", human.Count(gaps.Packets, "packet"), f.Hosts[0], f.Hosts[1])
	// Between two hosts alone, counters that fit either are those of one end or the other.
	eitherEnd := len(c.Addresses) == 0 && c.Result.Totals.Hosts == 2
	errors := counters.Sum(c.Rows, counters.OutOfSequence, counters.NAKReceived, counters.ImpliedNAK, counters.Timeout, counters.RetryRound, counters.AdaptiveResend)
	asResponder := counters.Sum(c.Rows, counters.OutOfSequence)
	asRequester := counters.Sum(c.Rows, counters.NAKReceived, counters.RetryRound)
	// READ data is asked for again by its receiver, and its sender counts no error.
	wouldKnow := (c.is(f, 1) || eitherEnd) && asResponder.Known() && (gaps.Response == 0 && !eitherEnd || asRequester.Known()) ||
		c.is(f, 0) && asRequester.Known()
	wouldKnow = wouldKnow && (gaps.Response == 0 || c.is(f, 1))
	received := counters.Sum(c.Rows, counters.PacketsReceived)
	var seen uint64
	if received.Known() {
		seen = received.Rows[0].Observed.Value
	}
	lost := func(proof counters.Total, how string) {
		f.ID, f.Summary, f.Details = PacketLoss, "The network lost "+way+" before this point.", nil
		f.Next = "Diff the drop counters of each switch port between the sender and this point."
		settledByCounters(f, finding.Warning, proof, how)
	}
	missed := func(proof counters.Total, how string) {
		f.ID, f.Summary, f.Details = CaptureLoss, "The capture missed "+way+", which the network delivered.", nil
		f.Next = "Nothing on the network. For a whole capture, check the mirror's load and the capture's own drops."
		settledByCounters(f, finding.Info, proof, how)
	}
	switch {
	case gaps.Unreliable == 0 && wouldKnow && errors.Flat():
		missed(errors, c.Name()+" counted no sequence error, timeout or resend.")
	case kind == analyze.OpenGap: // counts of packets say little of a gap at the capture's very end
	case c.is(f, 1) && received.Known() && received.Count == seen:
		lost(received, c.Name()+" received no more packets than the capture holds, so it did not get these either.")
	case c.is(f, 1) && received.Known() && received.Count == seen+gaps.Packets:
		missed(received, c.Name()+" received just that many more packets than the capture holds.")
	case (c.is(f, 0) || c.is(f, 1)) && errors.Count > 0:
		quoteCounters(f, errors.Rows[:1])
		f.Details = append(f.Details, "The error counters of "+c.Name()+" moved too, so some of these holes may be real losses.")
	}
}
