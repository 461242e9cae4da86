package rules

import (
	"fmt"
	"maps"
	"slices"

	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/fleet"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// fleetNames is how many hosts or files one sentence names.
const fleetNames = 5

// Fleet judges a merged result. What only the whole fabric shows comes first, then the reports' own findings by cause.
func Fleet(r *fleet.Result) []finding.Finding {
	var found []finding.Finding
	for _, s := range r.Suspects {
		found = append(found, suspectFinding(s, r.Causes))
	}
	for _, in := range r.Incast {
		found = append(found, incastFinding(in))
	}
	for _, odd := range r.Markings {
		found = append(found, outlierFinding(odd))
	}
	found = slices.Concat(found, fleetCNPLost(r.CNP), missingNodes(r.Missing), unreadableReports(r.Unreadable))
	for _, c := range r.Causes {
		found = append(found, causeFinding(c))
	}
	for i, f := range found {
		if rule, ok := Lookup(f.ID); ok && f.Next == "" {
			found[i].Next = rule.Next
		}
	}
	return found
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
	// It explains the faults, so it ranks with the worst of them.
	if slices.ContainsFunc(causes, func(c fleet.Cause) bool {
		return c.Worst.Severity == finding.Critical && slices.Contains(c.Hosts, s.Host) &&
			slices.Contains([]string{PacketLoss, RetransmitTimeout, NoResponse, MTUBlackHole, ICRCError}, c.Worst.ID)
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

func withDevice(host, device string) string {
	if device == "" {
		return host
	}
	return host + " (" + device + ")"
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

func outlierFinding(odd fleet.OddMarking) finding.Finding {
	f := finding.Finding{
		ID: MarkingOutlier, Severity: finding.Warning, Hosts: odd.Hosts, Count: uint64(len(odd.Hosts)),
		Summary: fmt.Sprintf("The %s of %s is %s, where %s use %s.",
			odd.Field, human.List(odd.Devices, fleetNames), odd.Value, human.Count(odd.UsualHosts, "host"), odd.Usual),
		Evidence: finding.Evidence{Reports: odd.Reports},
	}
	if !odd.AtSender {
		f.Details = []string{"No capture shows it leaving the host, so a switch on the way may have set it."}
	}
	return f
}

func fleetCNPLost(b fleet.Balance) []finding.Finding {
	if len(b.Short) == 0 {
		return nil
	}
	worst := b.Short[0]
	f := finding.Finding{
		ID: CNPLost, Severity: finding.Warning,
		Summary: fmt.Sprintf("CNPs go missing between %s: at worst, %s sent %s to %s, and %s arrived.",
			human.Count(b.ShortPairs, "pair")+" of hosts", worst.To, human.Number(worst.Sent), worst.From, human.Number(worst.Arrived)),
		Details: []string{fmt.Sprintf("This rests on the %s of %s with marks or CNPs that both ends captured at the same time.",
			human.Number(b.Covered), human.Count(b.Flows, "flow"))},
	}
	for _, s := range b.Short {
		f.Count += s.Sent - s.Arrived
		f.Hosts = appendAbsent(f.Hosts, s.From, s.To)
		f.Evidence.Reports = appendAbsent(f.Evidence.Reports, s.Reports...)
	}
	return []finding.Finding{f}
}

func appendAbsent(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func missingNodes(missing []fleet.Source) []finding.Finding {
	if len(missing) == 0 {
		return nil
	}
	f := finding.Finding{ID: NodeMissing, Severity: finding.Warning, Count: uint64(len(missing))}
	var names []string
	byReason := map[string][]string{}
	for _, s := range missing {
		names, byReason[s.Failure] = append(names, s.Name()), append(byReason[s.Failure], s.Name())
		f.Hosts, f.Evidence.Reports = appendAbsent(f.Hosts, s.Host), append(f.Evidence.Reports, s.File)
	}
	f.Summary = "There is no report from " + human.List(names, fleetNames) + ", which cannot be taken as healthy."
	reasons := slices.SortedFunc(maps.Keys(byReason), func(a, b string) int {
		return slices.Index(names, byReason[a][0]) - slices.Index(names, byReason[b][0])
	})
	for _, reason := range reasons {
		f.Details = append(f.Details, human.List(byReason[reason], fleetNames)+": "+reason+".")
	}
	f.Details = firstDetails(f.Details, "reason")
	return []finding.Finding{f}
}

func unreadableReports(files []fleet.Skipped) []finding.Finding {
	if len(files) == 0 {
		return nil
	}
	f := finding.Finding{
		ID: ReportUnreadable, Severity: finding.Warning, Count: uint64(len(files)),
		Summary: human.Count(len(files), "file") + " could not be used, and the rest were merged without.",
	}
	for _, s := range files {
		f.Details, f.Evidence.Reports = append(f.Details, s.File+": "+s.Why+"."), append(f.Evidence.Reports, s.File)
	}
	f.Details = firstDetails(f.Details, "file")
	return []finding.Finding{f}
}

func firstDetails(details []string, noun string) []string {
	if more := len(details) - 2*fleetNames; more > 0 {
		return append(details[:2*fleetNames], "The JSON report lists "+human.Count(more, "more "+noun)+".")
	}
	return details
}

// causeFinding stands for every report's finding of one ID, and quotes the worst.
func causeFinding(c fleet.Cause) finding.Finding {
	title := c.Worst.ID
	if rule, ok := Lookup(c.Worst.ID); ok {
		title = rule.Title
	}
	return finding.Finding{
		ID: c.Worst.ID, Severity: c.Worst.Severity, Hosts: c.Hosts, Count: c.Count, Next: c.Worst.Next,
		Summary:  fmt.Sprintf("%s, at %s (%s in %s).", title, human.List(c.Hosts, fleetNames), human.Count(c.Cases, "case"), human.Count(len(c.Reports), "report")),
		Details:  []string{"The worst, as " + c.WorstAt.Name() + " saw it: " + c.Worst.Summary},
		Evidence: finding.Evidence{Filter: c.Worst.Evidence.Filter, Counters: c.Worst.Evidence.Counters, Reports: c.Reports},
	}
}
