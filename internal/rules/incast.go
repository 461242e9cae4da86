package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// Incast is the ID of this finding.
const Incast = "incast"

func incastRule() Rule {
	return Rule{
		ID:    Incast,
		Title: "Many hosts send to one, and its link is congested",
		Meaning: "The senders together offer more than the target's link carries, so the switch queue in front of it " +
			"fills. The target is not faulty. Marks alone are congestion control at work; loss means that it acts too late.",
		Test: "Three or more hosts each send it a real share of data, it receives at least twice the median of the " +
			"other reporting ports, and there are CE marks or losses on the way in, or it sends pause frames. " +
			"It is a warning only with loss.",
		Next: "Check the ECN thresholds, the PFC headroom and the discards on the switch port that faces the target, " +
			"or spread the load.",
		Checks: []Check{fromFleet(incastFindings)},
	}
}

func incastFinding(in fleet.Incast) finding.Finding {
	f := finding.Finding{
		ID: Incast, Severity: finding.Info, Hosts: []string{in.Host}, Count: uint64(len(in.Senders)),
		Summary: fmt.Sprintf("%s is an incast target: %s sent it %s, with %s and %s on the way in.",
			withDevice(in.Host, in.Device), human.Count(len(in.Senders), "host"), human.Bytes(in.Received.Bytes),
			human.Count(in.Received.Marks, "CE mark"), human.Count(in.Received.Losses, "loss")),
		Details:  []string{"The senders are " + human.List(in.Senders, fleetNames) + "."},
		Evidence: finding.Evidence{Reports: in.Reports},
	}
	if in.UsualBytes > 0 {
		f.Details = append(f.Details, "The median of the other ports received "+human.Bytes(in.UsualBytes)+".")
	}
	if in.XOFFSent > 0 {
		f.Details = append(f.Details, "It sent "+human.Count(in.XOFFSent, "pause frame")+".")
	}
	if in.Received.Losses > 0 {
		f.Severity = finding.Warning
		f.Details = append(f.Details, "A full switch queue would explain that loss, and so would a bad link: the port's discard and error counters tell which.")
	}
	return f
}

func incastFindings(r *fleet.Result) []finding.Finding { return findingsOf(r.Incast, incastFinding) }
