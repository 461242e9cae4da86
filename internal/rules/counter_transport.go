package rules

import (
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/counters"
	"github.com/roce-pcap/roce-pcap/internal/finding"
)

func countedTimeouts(facts *Facts) []finding.Finding {
	parties := facts.Parties
	timeouts, early := movedAt(parties, counters.Timeout), movedAt(parties, counters.AdaptiveResend)
	if len(timeouts)+len(early) == 0 {
		return nil
	}
	duplicates := movedAt(parties, counters.Duplicate)
	f := counterFinding(RetransmitTimeout, finding.Warning, timeouts, early, duplicates)
	f.MayBe = []string{NoResponse, MTUBlackHole}
	f.Summary = "Requests went unanswered and were resent: " +
		joinClauses(timeouts.did("hit %s", "ACK timeout"), early.did("made %s", "adaptive resend")) + "."
	if len(timeouts) > 0 {
		f.Details = []string{"Each timeout stalls its connection for its whole length."}
	}
	if len(early) > 0 {
		f.Details = append(f.Details, "The card makes an adaptive resend after milliseconds of silence, so a slow path can cause one with nothing lost.")
	}
	if len(duplicates) > 0 {
		f.Details = append(f.Details, "As "+duplicates.did("got %s again", "request")+", some requests had arrived and their ACKs were lost or late.")
	}
	f.Next = "Look for drops in both directions, the ACKs' class included, and for long pauses. Then check the QP timeout (NCCL_IB_TIMEOUT)."
	return []finding.Finding{f}
}

func countedGivingUp(failed partyTotals) finding.Finding {
	f := counterFinding(NoResponse, finding.Critical, failed)
	f.Summary = "A peer stopped answering: " + failed.did("ran out of retries on %s", "connection") + "."
	f.Next = "Find the peer in the application's log (completion status 12). Check that its process and link are up, then the route and the MTU both ways."
	return f
}

func countedStarvation(facts *Facts) []finding.Finding {
	parties := facts.Parties
	starved, told, failed := movedAt(parties, counters.RNRSent), movedAt(parties, counters.RNRReceived), movedAt(parties, counters.RNRExceeded)
	if len(told)+len(failed) == 0 {
		starved = slices.DeleteFunc(starved, func(t partyTotal) bool { return facts.sniffed(t.party) && t.mayBeOverruns() })
		if len(starved) > 0 && !slices.ContainsFunc(starved, func(t partyTotal) bool { return !t.mayBeOverruns() || !t.drewNoNAK(parties) }) {
			return []finding.Finding{unprovenStarvation(starved)}
		}
	}
	what := joinClauses(starved.did("had no receive posted for %s", "request"), told.did("received %s", "RNR NAK"), failed.did("gave up on %s", "connection"))
	if what == "" {
		return nil
	}
	f := counterFinding(ReceiverNotReady, finding.Warning, told, starved, failed)
	if len(failed) > 0 {
		f.Severity = finding.Critical
	}
	where := "the peers of " + slices.Concat(told, failed)[:min(1, len(told)+len(failed))].names()
	if len(starved) > 0 {
		where, f.Culprit = starved.names(), starved.onlyPlace()
	}
	f.Summary = "The receiving application fell behind: " + what + "."
	f.Details = []string{"This is not the network, nor a switch or port buffer."}
	if len(told)+len(failed) == 0 && starved[0].mayBeOverruns() {
		f.Culprit = ""
		f.Details = append(f.Details, "If a sniffer ran on that card, tcpdump included, these may be its own overruns.")
	}
	f.Next = "On " + where + ", post more receives or post them sooner, and look for a stalled or descheduled process."
	return []finding.Finding{f}
}

// mayBeOverruns reports whether a count of requests with no receive may be a sniffer's, and no captured RNR NAK says otherwise.
func (t partyTotal) mayBeOverruns() bool {
	return !slices.ContainsFunc(t.Rows, func(row counters.Row) bool { return row.Moved() && (!row.CountsOverruns() || row.Observed.Value > 0) })
}

// drewNoNAK reports whether the capture, or the peers' counters, would have shown the party's RNR NAKs.
func (t partyTotal) drewNoNAK(parties []*counters.Party) bool {
	peers := slices.DeleteFunc(hostsAmong(parties), func(p *counters.Party) bool { return p == t.party })
	return t.party.Stored || t.worstRow().Observed.Known || sumAcross(peers, counters.RNRReceived).Flat()
}

func unprovenStarvation(starved partyTotals) finding.Finding {
	f := counterFinding(ReceiverNotReady, finding.Info, starved)
	f.Summary = "Frames found no buffer, and no RNR NAK bears that out: " + starved.did("counted %s in out_of_buffer", "frame") + "."
	f.Details = []string{"A sniffer's own overruns count there, as do UD and UC packets, and requests from other peers."}
	f.Next = "Diff the counter again with no capture running on " + starved.names() + "."
	return f
}

func countedRefusals(facts *Facts) []finding.Finding {
	parties := facts.Parties
	refused, refusing := movedAt(parties, counters.FatalReceived), movedAt(parties, counters.FatalSent)
	what := joinClauses(refusing.did("refused %s", "request"), refused.did("had %s refused", "request"))
	if what == "" {
		return nil
	}
	f := counterFinding(FatalNAK, finding.Critical, refused, refusing)
	f.Summary = "Connections broke on refused requests: " + what + "."
	f.Next = "This is the application, not the network. Check the keys, bounds and access flags of its memory regions, the size of its receives, and whether memory was freed early."
	return []finding.Finding{f}
}

func countedCorruption(icrc partyTotals) finding.Finding {
	f := counterFinding(ICRCError, finding.Warning, icrc)
	f.Summary = "Packets arrived corrupted: " + icrc.did("received %s with a wrong ICRC", "packet") + "."
	f.Next = "A wrong ICRC under a good FCS means that a device on the path changed the packet. Capture on both sides of each switch, and compare."
	return f
}
