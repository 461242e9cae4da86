package rules

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// SuspectHost is the ID of this finding.
const SuspectHost = "suspect-host"

func suspectHostRule() Rule {
	return Rule{
		ID:    SuspectHost,
		Title: "One host is common to the bad pairs",
		Meaning: "Packets go missing between this host and several of its peers, while the traffic that avoids it is " +
			"much cleaner. The fault is on what those pairs share: its NIC, its cable, or its switch port.",
		Test: "Faults are losses, timeouts, unanswered requests and corrupted frames. The host's worst peer is left " +
			"out, so one bad pair names nobody. With its other peers it must have ten times the faults per frame of " +
			"the traffic that avoids it, by a margin that chance gives in under 1 fleet in 20; and as many bad " +
			"pairs must be as unlikely to meet at one host, given how many others are bad. Loss into an incast " +
			"target is not held against it. A host that is in every bad pair but fails this test is only noted, as info.",
		Next: "Read the error, discard and FEC counters on its NIC and its switch port, and reseat or swap the cable. " +
			"Drain the host, and see whether the job recovers.",
		Explains: []string{PacketLoss, RetransmitTimeout, NoResponse, MTUBlackHole, ICRCError},
		Checks:   []Check{fromFleet(suspectFindings)},
	}
}

func suspectFinding(s fleet.Suspect, causes []fleet.Cause) finding.Finding {
	own := s.Sent.Plus(s.Received)
	f := finding.Finding{
		ID: SuspectHost, Severity: finding.Warning, Hosts: []string{s.Host}, Count: own.Faults(),
		Evidence: finding.Evidence{Reports: s.Reports},
	}
	if s.Doubt != "" {
		f.Severity = finding.Info
		f.Summary = fmt.Sprintf("%s is in all %s, but is not shown to be the cause: %s.", s.Host, human.Count(len(s.BadPeers), "bad pair"), s.Doubt)
		f.Next = "Capture for longer, and on hosts that talk to each other without it."
		return f
	}
	f.Culprit = s.Host
	// It explains the faults, so it ranks with the worst of them.
	if slices.ContainsFunc(causes, func(c fleet.Cause) bool {
		return c.Worst.Severity == finding.Critical && slices.Contains(c.Hosts, s.Host) &&
			slices.Contains(suspectHostRule().Explains, c.Worst.ID)
	}) {
		f.Severity = finding.Critical
	}
	f.Summary = fmt.Sprintf("%s is common to the bad pairs: %s with %s of its %s, against %s in the traffic that avoids it.",
		withDevice(s.Host, s.Device), human.Count(own.Faults(), "fault"), human.Number(len(s.BadPeers)), human.Count(s.Peers, "peer"), human.Number(s.Rest.Faults()))
	f.Details = []string{
		fmt.Sprintf("%s were on the way to it, and %s on the way from it. The peers are %s.",
			human.Number(s.Received.Faults()), human.Number(s.Sent.Faults()), human.List(s.BadPeers, fleetNames)),
		fmt.Sprintf("The faults are %s of its %s, and %s of the other %s.",
			human.Percent(own.Faults(), own.Frames), human.Count(own.Frames, "frame"),
			human.Percent(s.Rest.Faults(), s.Rest.Frames), human.Number(s.Rest.Frames)),
	}
	return f
}

func suspectFindings(r *fleet.Result) []finding.Finding {
	return each(r.Suspects, func(s fleet.Suspect) finding.Finding { return suspectFinding(s, r.Causes) })
}
