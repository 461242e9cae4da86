package rules

import (
	"fmt"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

const (
	// A capture that misses a tenth of the packets is likely to miss NAKs and resends too.
	underminingShare = 10
	// A flow shorter than this may lack its answers only because the capture ended.
	shortFlow = 8
)

func (j *judge) noRoCE() []finding.Finding {
	t, hints := &j.Totals, &j.Capture.Hints
	if t.RoCEFrames > 0 {
		return nil
	}
	f := finding.Finding{
		ID: NoRoCE, Severity: finding.Warning,
		Summary: fmt.Sprintf("There is no RoCE in the %s read, so nothing can be said about the fabric.", human.Count(t.Frames, "frame")),
	}
	reason := func(n uint64, format string, args ...any) {
		if n > 0 {
			f.Details = append(f.Details, human.Count(n, "frame")+" "+fmt.Sprintf(format, args...))
		}
	}
	reason(t.Unselected, "fell outside --host, --qp, --from or --to.")
	reason(hints.OtherPortFrames, "to UDP port %d look like RoCE: try --port %[1]d.", hints.OtherPort)
	reason(t.Clipped, "had been cut too short to tell: capture at least 128 bytes of each, or 192 in a tunnel.")
	reason(hints.UndecodedMirror+hints.TooDeep, "came in a tunnel that cannot be decoded.")
	reason(hints.Encrypted, "came encrypted.")
	reason(hints.NotRoCE, "to the RoCE port held something else.")
	reason(t.UnknownLink, "had a link type that cannot be decoded.")
	if len(f.Details) == 0 {
		f.Details = []string{
			"A RoCE card bypasses its netdev, so tcpdump on eth0 sees none of it.",
			"A filter such as 'udp port 4791' misses tagged and mirrored frames. Or the link was idle.",
		}
	}
	return []finding.Finding{f}
}

func (j *judge) fileTruncated() []finding.Finding {
	var found []finding.Finding
	for i, input := range j.Capture.Inputs {
		d := input.Damage
		if d == nil {
			continue
		}
		found = append(found, finding.Finding{
			ID: FileTruncated, Severity: severityIf(input.Frames == 0, finding.Warning, finding.Info), Count: 1,
			Summary: fmt.Sprintf("%s is cut short or damaged at frame %s (byte %s): %s. Only what comes before was analysed.",
				input.Name, human.Number(d.Frame), human.Number(d.Offset), d.Cause),
			Evidence: j.evidence(nil, "", noted{analyze.FrameRef{Input: i, Number: input.Frames}, "the last whole frame"}),
		})
	}
	return foldExcess(found, "file")
}

func (j *judge) partialAnalysis() []finding.Finding {
	var found []finding.Finding
	add := func(count uint64, severity finding.Severity, format string, args ...any) {
		if count > 0 {
			found = append(found, finding.Finding{ID: PartialAnalysis, Severity: severity, Count: count, Summary: fmt.Sprintf(format, args...)})
		}
	}
	t, left := &j.Totals, &j.Omitted
	if j.Capture.Interrupted {
		add(1, finding.Info, "Reading was interrupted after %s. The report covers only those.", human.Count(t.Frames, "frame"))
		found[0].Next = "Run it again to the end, or select a part with --from and --to."
	}
	add(left.UntrackedFrames, finding.Warning, "The table of connections was full at %s. %s of further ones are counted, but not checked for loss.",
		human.Number(t.Connections), human.Count(left.UntrackedFrames, "frame"))
	add(left.Flows, finding.Info, "Only the worst %s between hosts were judged; %s more are in the totals alone.",
		human.Count(len(j.Flows), "direction"), human.Number(left.Flows))
	add(left.PauseFrames, finding.Info, "%s came from more senders than are followed, and are in the totals alone.", human.Count(left.PauseFrames, "pause frame"))
	if unread := t.Clipped + t.Malformed + t.UnknownLink; t.RoCEFrames > 0 && unread > 0 {
		add(unread, finding.Info, "%s could not be decoded: %s cut too short, %s malformed, %s of an unknown link type.",
			human.Count(unread, "frame"), human.Number(t.Clipped), human.Number(t.Malformed), human.Number(t.UnknownLink))
		found[len(found)-1].Next = "If they were RoCE, capture again with a snap length of 128 or more, or 192 in a tunnel."
	}
	return found
}

// knownDrops counts the frames that the capturing program, or a mirror's numbering, shows to be missing.
func (j *judge) knownDrops() uint64 {
	dropped := j.Totals.CaptureDropped.Value
	var missing uint64
	for _, mirror := range j.Capture.Mirrors {
		if mirror.Missing != nil {
			missing += *mirror.Missing
		}
	}
	// What the program dropped leaves holes in the numbering too.
	return max(dropped, missing)
}

func (j *judge) captureLoss() []finding.Finding {
	t := &j.Totals
	lost := max(t.CaptureMissed, j.knownDrops())
	if lost == 0 || j.Capture.Excerpt {
		return nil
	}
	total := lost + t.RoCEFrames
	if t.CaptureMissed == 0 {
		total = lost + t.Frames
	}
	f := finding.Finding{
		ID: CaptureLoss, Severity: severityIf(lost*underminingShare >= total, finding.Warning, finding.Info), Count: lost,
		Summary: fmt.Sprintf("The capture dropped %s (%s).", human.Count(lost, "frame"), human.Percent(lost, total)),
	}
	if t.CaptureMissed > 0 {
		f.Summary = fmt.Sprintf("The capture missed %s (%s) that the network delivered. These gaps are not loss.",
			human.Count(t.CaptureMissed, "packet"), human.Percent(t.CaptureMissed, t.CaptureMissed+t.RoCEFrames))
	}
	if t.CaptureDropped.Value > 0 {
		f.Details = append(f.Details, fmt.Sprintf("The capturing program recorded %s.", human.Count(t.CaptureDropped.Value, "drop")))
	}
	for _, m := range j.Capture.Mirrors {
		if m.Missing != nil && *m.Missing > 0 && len(f.Details) < maxNotes {
			f.Details = append(f.Details, fmt.Sprintf("By the sequence numbers of %s session %d, %s never reached the file.",
				m.Kind, m.Session, human.Count(*m.Missing, "copy")))
		}
	}
	if f.Severity == finding.Warning {
		f.Details = append(f.Details, "At that rate NAKs and resends go missing too, so real faults may be hidden.")
	}
	for i := range j.Flows {
		if tally := j.Flows[i].Incidents[analyze.CaptureMiss]; tally != nil {
			f.Evidence = j.evidence(&j.Flows[i], eventFilter(&tally.First), eventFrames(&tally.First)...)
			break
		}
	}
	return []finding.Finding{f}
}

// OneWay returns the flows of reliable traffic whose answers are not in the capture.
func OneWay(r *analyze.Result) []*analyze.Flow {
	var flows []*analyze.Flow
	for i := range r.Flows {
		f := &r.Flows[i]
		if f.Reliable && f.ReturnFrames == 0 && (f.Frames >= shortFlow || r.Totals.PairedConnections == 0) {
			flows = append(flows, f)
		}
	}
	return flows
}

func (j *judge) oneDirection() []finding.Finding {
	flows := OneWay(j.Result)
	if len(flows) == 0 || j.Capture.Excerpt {
		return nil
	}
	first := flows[0]
	f := finding.Finding{
		ID: OneDirection, Severity: finding.Info, Count: uint64(len(flows)), Hosts: []string{first.Src.String(), first.Dst.String()},
		Summary:  fmt.Sprintf("The capture holds the traffic %s and nothing the other way.", fromTo(first.Route)),
		Details:  []string{"Without the ACKs and NAKs, a gap cannot be put down to the network or the capture."},
		Evidence: j.evidence(first, PairFilter(first.Route), noted{first.First, "the flow starts"}),
	}
	if len(flows) > 1 {
		f.Summary = fmt.Sprintf("The capture holds one direction only for %s, such as %s.", human.Count(len(flows), "host pair"), fromTo(first.Route))
	}
	return []finding.Finding{f}
}

func (j *judge) mirrorDuplicates() []finding.Finding {
	copies := j.Totals.MirrorDuplicates
	if copies == 0 {
		return nil
	}
	return []finding.Finding{{
		ID: MirrorDuplicates, Severity: finding.Info, Count: copies,
		Summary: fmt.Sprintf("The capture holds %s of frames that were sent once (%s of it). They are not counted as resends.",
			human.Count(copies, "extra copy"), human.Percent(copies, j.Totals.Frames)),
		Evidence: j.evidence(nil, "", noted{j.Capture.FirstCopy, "the first copy"}),
	}}
}

func (j *judge) clockSteps() []finding.Finding {
	steps := j.Capture.ClockSteps
	if steps == 0 || j.Totals.RoCEFrames == 0 {
		return nil
	}
	return []finding.Finding{{
		ID: ClockStep, Severity: finding.Info, Count: steps,
		Summary:  fmt.Sprintf("The capture's clock ran backwards %s. Counts hold, but rates, waits and latencies may not.", human.Count(steps, "time")),
		Evidence: j.evidence(nil, "frame.time_delta < -0.001", noted{j.Capture.FirstClockStep, "the first step back"}),
	}}
}
