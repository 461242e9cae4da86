package rules

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// CaptureLoss is the ID of this finding.
const CaptureLoss = "capture-loss"

func captureLossRule() Rule {
	return Rule{
		ID:      CaptureLoss,
		Title:   "The capture missed packets that the network delivered",
		Meaning: `The file has gaps, but they are the mirror's or the capturing host's. They say nothing against the fabric.`,
		Test: `A gap that is acknowledged with no resend, READ data that the requester did not ask for again, drops that the
capturing program recorded, or gaps in a mirror's sequence numbers. From 10% on it is a warning, since faults may be hidden.`,
		Next:   `For a fuller capture, keep headers only, enlarge the buffer, and mirror less than the collector's port can carry.`,
		Live:   true,
		Checks: []Check{ofInput((*judge).captureLoss)},
	}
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
	// What the program dropped leaves gaps in the numbering too.
	return max(dropped, missing)
}

// missedShare returns how many frames are known not to have reached the file, and of how many.
func (j *judge) missedShare() (missed, total uint64) {
	t := &j.Totals
	if missed = max(t.CaptureMissed, j.knownDrops()); t.CaptureMissed == 0 {
		return missed, missed + t.Frames
	}
	return missed, missed + t.RoCEFrames
}

// missesOnlyLongFrames reports whether most gaps are in messages of which no frame of full size was ever captured.
func (j *judge) missesOnlyLongFrames() bool {
	var gaps, long uint64
	for i := range j.Flows {
		if t := j.Flows[i].Incidents[analyze.CaptureMiss]; t != nil {
			gaps, long = gaps+t.Count, long+t.Details[analyze.LongFrames]
		}
	}
	return 2*long > gaps
}

func (j *judge) captureLoss() []finding.Finding {
	t := &j.Totals
	lost, total := j.missedShare()
	if lost == 0 || j.Capture.Excerpt {
		return nil
	}
	f := finding.Finding{
		ID: CaptureLoss, Severity: severityIf(lost*underminingShare >= total, finding.Warning, finding.Info), Count: lost,
		Summary: fmt.Sprintf("%s dropped %s (%s).", j.theCapture(), human.Count(lost, "frame"), human.Percent(lost, total)),
	}
	if t.CaptureMissed > 0 {
		f.Summary = fmt.Sprintf("%s missed %s (%s) that the network delivered. These gaps are not loss.",
			j.theCapture(), human.Count(t.CaptureMissed, "packet"), human.Percent(t.CaptureMissed, t.CaptureMissed+t.RoCEFrames))
	}
	if t.CaptureDropped.Value > 0 {
		f.Details = append(f.Details, fmt.Sprintf("The capturing program recorded %s.", human.Count(t.CaptureDropped.Value, "drop")))
	}
	for _, m := range j.Capture.Mirrors {
		if m.Missing != nil && *m.Missing > 0 && len(f.Details) < maxNamed {
			f.Details = append(f.Details, fmt.Sprintf("By the sequence numbers of %s session %d, %s never reached the file.",
				m.Kind, m.Session, human.Count(*m.Missing, "copy")))
		}
	}
	if f.Severity == finding.Warning {
		f.Details = append(f.Details, "At that rate NAKs and resends go missing too, so real faults may be hidden.")
	}
	if j.missesOnlyLongFrames() {
		f.Details = append(f.Details, "Short frames were captured, and not one of full size. That points to an MTU on the way to the collector.")
		f.Next = "Raise the MTU of the collector's interface and of the mirror's path to 4,300 or more, or have the switch cut its copies to 128 bytes."
	}
	if flow, tally := j.firstIncident(analyze.CaptureMiss, nil); tally != nil {
		f.Evidence = j.tallyEvidence(flow, tally)
	}
	for _, d := range j.path.directions {
		if d.down != j.self || len(f.Evidence.Frames) > 0 {
			continue
		}
		if hit := d.affected(func(c crossing) uint64 { return c.flow.CaptureMissed }); hit != nil {
			f.Evidence = hit.finding(CaptureLoss, compare.Missed).Evidence
		}
	}
	between := func(flow analyze.Flow) bool {
		trip := j.path.journey(flow.Route)
		return !trip.isFirst(j.self) && !trip.isLast(j.self)
	}
	if f.Severity == finding.Warning && slices.ContainsFunc(j.Flows, between) {
		f.Details = append(f.Details, "Or they took another path around "+j.name+", as adaptive routing makes them.")
	}
	return []finding.Finding{f}
}

// underminingShare says that a capture which misses a tenth of the packets is likely to miss NAKs and resends too.
const underminingShare = 10
