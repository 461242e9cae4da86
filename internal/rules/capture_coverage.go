package rules

import (
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// longGap is the fewest packets missed in a row that could hide a whole loss and its recovery.
const longGap = 1000

// CaptureFacts holds what each capture point shows alone.
type CaptureFacts struct {
	Captures []Point
}

func (CaptureFacts) accounts(facts *Facts) []finding.Account {
	return each(facts.points, (*judge).account)
}

// account says which of a point's frames were judged, and what else keeps it from an all-clear.
func (j *judge) account() finding.Account {
	t := &j.Totals
	a := finding.Account{Stage: "capture", Input: j.name, Unit: "frame", Read: t.Frames}
	j.omitUnread(&a)
	j.omitUndecoded(&a)
	j.omitUnfollowed(&a)
	j.omitCapped(&a)
	j.omitMissed(&a)
	j.omitUnsettled(&a)
	a.Omit("mirror-copies", t.MirrorDuplicates, finding.Harmless, "they are mirror copies")
	a.Omit("not-selected", t.Unselected, finding.Harmless, "they were not selected")

	u := &j.Unjudged
	unfollowed := u.Headers + j.Omitted.UntrackedFrames + j.Omitted.PauseFrames
	if !j.compared {
		unfollowed += u.OneWay + u.Unpaired + u.Unreliable + u.MRC + u.Other
	}
	a.Judged = max(t.RoCEFrames+t.PFCFrames+t.PauseFrames, unfollowed) - unfollowed
	named := a.Judged
	for i := range a.LeftOut {
		if named += a.LeftOut[i].Count; j.name != "" && a.LeftOut[i].Effect != finding.Harmless {
			a.LeftOut[i].Why = "at " + j.name + ", " + a.LeftOut[i].Why
		}
	}
	a.Omit("not-roce", max(a.Read, named)-named, finding.Harmless, "they are not RoCE")
	return a
}

// omitUnread takes the parts of the input that were never read.
func (j *judge) omitUnread(a *finding.Account) {
	if j.Capture.Interrupted {
		a.Block("interrupted", "reading was interrupted after "+human.Count(j.Totals.Frames, "frame"))
	}
	if j.Capture.Excerpt {
		a.Block("excerpt", "this file is only an excerpt")
	}
	for _, input := range j.Capture.Inputs {
		// A killed capture leaves half a record at the end of a plain file. A compressed one that stops has lost more, and its checksum.
		if d := input.Damage; d != nil && (!d.CutShort || input.Compression != "" || input.Frames == 0) {
			a.Block("damaged", fmt.Sprintf("%s could be read only up to frame %s", input.Name, human.Number(input.Frames)))
			return
		}
	}
}

// omitUndecoded takes the frames that may be RoCE, but could not be read as far as the end of their transport headers.
func (j *judge) omitUndecoded(a *finding.Account) {
	t, hints := &j.Totals, &j.Capture.Hints
	omit := func(reason string, n uint64, effect finding.Effect, what string) {
		a.Omit(reason, n, effect, j.framesOf(n)+" "+what)
	}
	omit("clipped", t.Clipped+j.Unjudged.Headers, finding.Blocks, "had been cut off inside the headers")
	omit("malformed", t.Malformed, finding.Counts, "had headers that contradict each other")
	omit("unknown-link", t.UnknownLink, finding.Counts, "had a link type that cannot be decoded")
	omit("tunnel", hints.UndecodedMirror+hints.TooDeep, finding.Counts, "came in a tunnel that cannot be decoded")
	omit("other-port", hints.OtherPortFrames, finding.Counts, fmt.Sprintf("looked like RoCE on UDP port %d", hints.OtherPort))
}

// omitUnfollowed takes the RoCE frames whose delivery no ACK could show. A comparison judges them by its hops.
func (j *judge) omitUnfollowed(a *finding.Account) {
	u := &j.Unjudged
	if j.compared {
		return
	}
	oneWay := "only one direction was captured"
	// Hosts that were sent to and never heard from may be dead, however small their share.
	effect := finding.Counts
	if flows := OneWay(j.Result); len(flows) > 0 {
		if effect = finding.Blocks; j.Totals.PairedConnections > 0 {
			oneWay = fmt.Sprintf("nothing from %s to %s was captured, in answer to %s", flows[0].Dst, flows[0].Src, human.Count(flows[0].Frames, "frame"))
		}
	}
	a.Omit("one-direction", u.OneWay, effect, oneWay)
	a.Omit("unpaired", u.Unpaired, finding.Counts, "the answers to "+j.framesOf(u.Unpaired)+" could not be told from those of other connections")
	a.Omit("unreliable", u.Unreliable, finding.Counts, j.framesOf(u.Unreliable)+" went by UC or UD, where no ACK proves delivery")
	a.Omit("mrc", u.MRC, finding.Counts, j.framesOf(u.MRC)+" went by MRC, whose acknowledgements are not read")
	a.Omit("other-transport", u.Other, finding.Counts, j.framesOf(u.Other)+" went by DC or a manufacturer's own transport, whose acknowledgements are not read")
	if j.Totals.PairedConnections == 0 && j.Totals.RoCEFrames > 0 && u.OneWay+u.Unpaired+u.Unreliable+u.MRC+u.Other == 0 {
		a.Block("no-connection", "there is no reliable connection whose ACKs could prove delivery")
	}
}

// omitCapped takes what came after one of the analyzer's limits.
func (j *judge) omitCapped(a *finding.Account) {
	left := &j.Omitted
	a.Omit("connection-limit", left.UntrackedFrames, finding.Blocks, j.framesOf(left.UntrackedFrames)+" came after the table of connections was full")
	a.Omit("pause-limit", left.PauseFrames, finding.Blocks, human.Count(left.PauseFrames, "pause frame")+" came from more senders than are followed")
	block := func(reason string, n uint64, noun, what string) {
		if n > 0 {
			a.Block(reason, human.Count(n, noun)+" "+what)
		}
	}
	block("flow-limit", left.Flows, "direction", "between hosts came after the most that are judged")
	block("class-limit", left.Classes, "direction", "between hosts had more markings than are told apart")
	block("event-limit", j.Unjudged.Events, "event", "came after the most that are summed up")
	block("handshake-limit", j.Unjudged.Handshakes, "connect", "came after the most that are followed at once")
}

// omitMissed takes the packets that never reached the file.
func (j *judge) omitMissed(a *finding.Account) {
	if missed, total := j.missedShare(); missed > 0 {
		a.LeftOut = append(a.LeftOut, finding.Omission{
			Reason: "missed", Effect: finding.Counts, Share: float64(missed) / float64(total),
			Why: "the capture missed " + human.Percent(missed, total) + " of the packets",
		})
	}
	if flow, t := j.firstIncident(analyze.CaptureMiss, func(t *analyze.Tally) bool { return t.Worst.Packets >= longGap }); t != nil {
		a.Block("long-gap", fmt.Sprintf("the capture missed %s in a row %s", human.Count(t.Worst.Packets, "packet"), fromTo(flow.Route)))
	}
}

// omitUnsettled takes the questions that the capture leaves open.
func (j *judge) omitUnsettled(a *finding.Account) {
	if flow, t := j.firstIncident(analyze.Unanswered, nil); t != nil {
		a.Block("unanswered", fmt.Sprintf("%s had not answered %s for %s when the capture ended", flow.Dst, flow.Src, human.Duration(t.Wait.Max)))
	}
	if flow, t := j.firstIncident(analyze.OpenGap, func(t *analyze.Tally) bool { return t.NAKs > 0 }); t != nil {
		a.Block("open-nak", fmt.Sprintf("the capture ends before it shows why %s sent a NAK to %s", flow.Dst, flow.Src))
	}
	// A storm tells of such waits. Under a shorter pause, which may be another link's, nothing would.
	isStorm := func(p analyze.Pause) bool {
		storm := j.pfcStorm(&p)
		return storm != nil && storm.Severity != finding.Info
	}
	if n := j.Unjudged.PausedStalls; n > 0 && !slices.ContainsFunc(slices.Concat(j.PFC, j.GlobalPause), isStorm) {
		a.Block("paused-stall", "traffic stood still for 100 ms or more "+human.Count(n, "time")+", beside a pause that may be the cause")
	}
	if resent := j.Totals.ResentRequests + j.Totals.ResentResponses; resent > 0 && len(j.Events) == 0 && !j.compared {
		a.Block("resent", "the cause of "+human.Count(resent, "resent packet")+" lies before the capture's start")
	}
}

// firstIncident returns the first flow with events of that kind whose tally passes a test, which may be nil.
func (j *judge) firstIncident(kind analyze.EventKind, test func(*analyze.Tally) bool) (*analyze.Flow, *analyze.Tally) {
	for i := range j.Flows {
		if t := j.Flows[i].Incidents[kind]; t != nil && (test == nil || test(t)) {
			return &j.Flows[i], t
		}
	}
	return nil, nil
}

// framesOf writes a count of frames with its share of those read.
func (j *judge) framesOf(n uint64) string {
	return fmt.Sprintf("%s (%s)", human.Count(n, "frame"), human.Percent(n, max(j.Totals.Frames-j.Totals.Unselected, n, 1)))
}
