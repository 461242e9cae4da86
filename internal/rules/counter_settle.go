package rules

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/counters/reconcile"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// counterWitness is a party whose counters may settle findings.
type counterWitness struct{ reconcile.Placed }

// fromCounters runs a check on the counters, if there are any. Those that do not fit the capture bear nothing in it out.
func fromCounters(check func(*Facts) []finding.Finding) Check {
	return func(facts *Facts) []finding.Finding {
		if len(facts.Parties) == 0 {
			return nil
		}
		found := check(facts)
		for i := range found {
			if f := &found[i]; len(facts.Captures) > 0 && !f.Alone {
				f.Alone = len(counterMismatches(facts)) > 0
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

// settleByCounters lets the counters that fit the capture answer what the packets leave open.
func settleByCounters(facts *Facts, found []finding.Finding) []finding.Finding {
	for _, c := range facts.Placed {
		if _, mismatch := mismatchOf(c.Party); mismatch {
			continue
		}
		for i := range found {
			if found[i].Source == finding.Packets {
				counterWitness{c}.settle(&found[i])
			}
		}
	}
	return found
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
