package rules

import (
	"fmt"
	"net/netip"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// Incast is the ID of this finding.
const Incast = "incast"

const (
	// In one capture, an incast is incastSenders that fill incastShare of the link, or where its speed is unknown, reach incastRate.
	incastSenders           = 3
	incastShare, incastRate = 0.85, 20e9
)

func incastRule() Rule {
	return Rule{
		ID:    Incast,
		Title: "Many hosts send to one, and its link is congested",
		Meaning: "The senders together offer more than the target's link carries, so the switch queue in front of it " +
			"fills. The target is not faulty. Marks alone are congestion control at work; loss means that it acts too late.",
		Test: "Three or more hosts each send it a real share of data, it receives at least twice the median of the " +
			"other reporting ports, and there are CE marks or losses on the way in, or it sends pause frames. " +
			"It is a warning only with loss. In one capture it is a note: three or more senders fill 85% of the link in 100 us, " +
			"or with no link speed, reach 20 Gb/s together while their frames are marked or lost.",
		Next: "Check the ECN thresholds, the PFC headroom and the discards on the switch port that faces the target, " +
			"or spread the load.",
		Live:   true,
		Checks: []Check{perPoint((*judge).incasts), fromFleet(incastFindings)},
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

func incastFindings(r *fleet.Result) []finding.Finding { return each(r.Incast, incastFinding) }

func (j *judge) incasts() []finding.Finding { return checkEach(j.Receivers, j.incast) }

func (j *judge) incast(r *analyze.Receiver) *finding.Finding {
	if r.Widest.SenderCount < incastSenders || j.Capture.Excerpt {
		return nil
	}
	var marks, resends uint64
	for i := range j.Flows {
		if flow := &j.Flows[i]; flow.Dst == r.Host {
			marks, resends = marks+flow.CE, resends+flow.ResentRequests+flow.ResentResponses
		}
	}
	burst, speed := r.Widest, j.Capture.LinkSpeed
	if speed.Known && burst.Rate < incastShare*float64(speed.Value) || !speed.Known && (burst.Rate < incastRate || marks+resends == 0) {
		return nil
	}
	senders := each(burst.Senders, netip.Addr.String)
	f := &finding.Finding{
		ID: Incast, Severity: finding.Info, Hosts: []string{r.Host.String()}, Count: uint64(burst.SenderCount),
		Summary: fmt.Sprintf("%s send to %s at once, %s together in the 100 us from %s, with %s and %s on the way in.",
			human.Count(burst.SenderCount, "host"), r.Host, human.Rate(burst.Rate), human.Duration(max(burst.Start-j.Capture.Start.Value, 0)),
			human.Count(marks, "CE mark"), human.Count(resends, "resend")),
		Details:  []string{"The heaviest senders are " + human.List(senders[:min(len(senders), maxNamed)], maxNamed) + "."},
		Evidence: finding.Evidence{Filter: fmt.Sprintf("%s.dst==%s", ipField(r.Host), r.Host)},
	}
	if r.Full.Known {
		f.Details = append(f.Details, "Its link is full for about "+human.Percent(min(r.Full.Value, j.Capture.Duration), j.Capture.Duration)+" of the capture.")
	} else {
		f.Details = append(f.Details, "Give --link-speed to learn whether that fills its link.")
	}
	return f
}
