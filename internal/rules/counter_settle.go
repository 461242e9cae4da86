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

// witnessesAmong returns the parties whose counters fit their capture, and so may answer what its packets leave open.
func witnessesAmong(placed []reconcile.Placed) []counterWitness {
	all := each(placed, func(p reconcile.Placed) counterWitness { return counterWitness{p} })
	return where(all, func(c counterWitness) bool { return mismatchOf(&c.Placed) == nil })
}

// fromCounters runs a check on the counters, if there are any. Those that do not fit the capture bear nothing in it out.
func fromCounters(check func(*Facts) []finding.Finding) Check {
	return func(facts *Facts) []finding.Finding {
		if len(facts.Parties) == 0 {
			return nil
		}
		found := check(facts)
		for i := range found {
			if f := &found[i]; len(facts.Captures) > 0 && !f.Alone {
				f.Alone = len(facts.witnesses) < len(facts.Placed)
				f.Details = append(f.Details, "This rests on the counters alone, which may cover more traffic and more time than the capture.")
			}
		}
		return from(finding.Counters, found)
	}
}

// anyCapture reports whether the totals of some capture pass a test.
func (f *Facts) anyCapture(test func(*analyze.Totals) bool) bool {
	return slices.ContainsFunc(f.Captures, func(p Point) bool { return test(&p.Totals) })
}

func settledByCounters(f *finding.Finding, severity finding.Severity, proof counters.Total, how string) {
	f.Severity, f.Details = severity, append(f.Details, "Settled by the counters: "+how)
	quoteCounters(f, proof.Rows)
}

// is reports whether the party has an address.
func (c counterWitness) is(host netip.Addr) bool {
	return slices.Contains(partyHosts(c.Party), host.String())
}

func (c counterWitness) settleEmptyCapture(f *finding.Finding) {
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

// settleGap asks the witnesses, until one can tell, whether a gap in the capture between two hosts was also one at the hosts.
func settleGap(f *finding.Finding, hosts []string, witnesses []counterWitness) *finding.Finding {
	kind := analyze.UnexplainedGap
	if f.Severity == finding.Info {
		kind = analyze.OpenGap
	}
	hasGap := func(flow analyze.Flow) bool {
		return flow.Incidents[kind] != nil && slices.Equal(hosts, hostsOf(flow.Route))
	}
	for _, c := range witnesses {
		if i := slices.IndexFunc(c.Result.Flows, hasGap); i >= 0 && c.Witness && f.ID == UnexplainedGap {
			c.judgeGap(f, &c.Result.Flows[i], kind)
		}
	}
	return f
}

func (c counterWitness) judgeGap(f *finding.Finding, flow *analyze.Flow, kind analyze.EventKind) {
	gaps, isSender, isReceiver := flow.Incidents[kind], c.is(flow.Src), c.is(flow.Dst)
	way := fmt.Sprintf("%s from %s to %s", human.Count(gaps.Packets, "packet"), flow.Src, flow.Dst)
	// Between two hosts alone, counters that fit either are those of one end or the other.
	eitherEnd := len(c.Addresses) == 0 && c.Result.Totals.Hosts == 2
	errors := counters.Sum(c.Rows, counters.OutOfSequence, counters.NAKReceived, counters.ImpliedNAK, counters.Timeout, counters.RetryRound, counters.AdaptiveResend)
	asResponder := counters.Sum(c.Rows, counters.OutOfSequence)
	asRequester := counters.Sum(c.Rows, counters.NAKReceived, counters.RetryRound)
	// READ data is asked for again by its receiver, and its sender counts no error.
	wouldKnow := (isReceiver || eitherEnd) && asResponder.Known() && (gaps.Response == 0 && !eitherEnd || asRequester.Known()) ||
		isSender && asRequester.Known()
	wouldKnow = wouldKnow && (gaps.Response == 0 || isReceiver)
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
	case isReceiver && received.Known() && received.Count == seen:
		lost(received, c.Name()+" received no more packets than the capture holds, so it did not get these either.")
	case isReceiver && received.Known() && received.Count == seen+gaps.Packets:
		missed(received, c.Name()+" received just that many more packets than the capture holds.")
	case (isSender || isReceiver) && errors.Count > 0:
		quoteCounters(f, errors.Rows[:1])
		f.Details = append(f.Details, "The error counters of "+c.Name()+" moved too, so some of these gaps may be real losses.")
	}
}
