package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/analyze/stats"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

// leastPattern is the fewest losses that can show a pattern.
const leastPattern = 3

func lostOf(f *compare.Flow, role analyze.Role) uint64 { return f.Kind(role).Lost }

func oversized(f *compare.Flow) uint64 {
	if f.Oversize == nil {
		return 0
	}
	return f.Oversize.Lost
}

// dropped counts the flow's losses that the hop is blamed for, and that no more specific rule reports.
func (c crossing) dropped() uint64 { return c.absences[c.flow].dropped }

// droppedCNPs counts the CNPs that the hop is blamed for.
func (c crossing) droppedCNPs() uint64 { return c.absences[c.flow].droppedCNPs }

// doubted counts the absent packets that it is not blamed for.
func (c crossing) doubted() uint64 { return c.absences[c.flow].doubted }

// droppedData counts the data packets that the hop is blamed for, the oversized ones too.
func (c crossing) droppedData() uint64 {
	return (lostOf(c.flow, analyze.RoleData) + c.flow.Unplaced) * one(c.dropped()+oversized(c.flow) > 0)
}

func one(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
}

func (j *pathJudge) hopLoss(hit *affected) *finding.Finding {
	var unsure, unplaced uint64
	before := ""
	for _, flow := range hit.flows {
		unsure, unplaced, before = unsure+hit.absences[flow].unsure, unplaced+flow.Unplaced, cmp.Or(before, flow.UnplacedAfter)
	}
	f, count := hit.finding(PacketLoss, compare.Lost), human.Number(hit.count)
	if unsure > 0 {
		count = "at least " + count
	}
	what := fmt.Sprintf("%s of %s %s (%s)", count, human.Count(hit.sent, hit.noun()), hit.whose(), human.Percent(hit.count, hit.sent))
	f.Summary = fmt.Sprintf("The hop %s dropped %s.", hit.name(), what)
	f.Details = hit.names(func(c compare.Connection) uint64 { return c.Lost })
	j.charge(f, hit, analyze.Loss)
	pattern, next := hit.pattern()
	f.Details, f.Next = append(f.Details, pattern...), next
	switch {
	case unplaced == hit.count:
		stretch := direction{Direction: &compare.Direction{Upstream: before, Downstream: hit.Downstream}, up: j.point(before), down: hit.down}
		f.Hop, f.Summary = []string{before, hit.Downstream}, fmt.Sprintf("The path %s dropped %s.", stretch.name(), what)
		f.Details = append(f.Details, fmt.Sprintf("%s did not record them, but its capture misses too much for that to say on which side of it they were lost.", hit.Upstream))
		f.Evidence = stretch.examples(hit.flows[0], compare.Unplaced, func(analyze.Role) bool { return true })
		_, f.Next = stretch.pattern()
	case unplaced > 0:
		f.Details = append(f.Details, fmt.Sprintf("%s of them were last seen at %s. %s's capture misses about as many, so the hop before it is not blamed.",
			human.Number(unplaced), before, hit.Upstream))
	}
	if unsure > 0 {
		f.Details = append(f.Details, fmt.Sprintf("%s more are absent at %s, whose capture misses packets. No endpoint asked for them again, so they are not counted.",
			human.Number(unsure), hit.Downstream))
	}
	return f
}

// pattern says what the lost packets have in common, and what to check for that.
func (d *direction) pattern() (details []string, next string) {
	p, ports := &d.Pattern, "the ports "+d.name()
	next = fmt.Sprintf("Read the discard and CRC counters of %s, and check that PFC covers this class there.", ports)
	switch {
	case 2*p.NotECTUnderCE > d.Lost:
		details = append(details, fmt.Sprintf("Pattern: %s of them were Not-ECT inside an overlay marked CE, which a tunnel's end must drop (RFC 6040).",
			human.Number(p.NotECTUnderCE)))
		next = "Turn ECN on at the senders, or stop the tunnel from setting ECT on the outer header of Not-ECT packets."
	case d.Lost < leastPattern:
	case 4*p.Congested >= 3*d.Lost && (2*p.Bursts <= d.Lost || 2*p.CongestedMatched <= d.Matched):
		details = append(details, fmt.Sprintf("Pattern: %s of them were sent beside CE marks or pause frames (as were %s of the rest), in %s. That points to congestion.",
			human.Percent(p.Congested, d.Lost), human.Percent(p.CongestedMatched, d.Matched), human.Count(p.Bursts, "burst")))
		next = fmt.Sprintf("A queue %s overflows: check that PFC is on for this class there, its headroom, and the ECN thresholds.", d.name())
	case 2*p.Bursts <= d.Lost:
		details = append(details, fmt.Sprintf("Pattern: they come in %s of up to %s, as from a full queue, a policer or a link that flaps.",
			human.Count(p.Bursts, "burst"), human.Count(p.LongestBurst, "packet")))
	}
	return details, next
}

// doubtfulLosses tells of the absent packets that no hop is blamed for.
func doubtfulLosses(facts *Facts) []finding.Finding {
	return ofPath(func(j *pathJudge) []finding.Finding {
		return j.eachHop(crossing.doubted, func(_ *pathJudge, hit *affected) *finding.Finding { return doubtfulLoss(hit, facts.witnesses) })
	})(facts)
}

func doubtfulLoss(hit *affected, witnesses []counterWitness) *finding.Finding {
	f := hit.finding(UnexplainedGap, compare.Lost)
	// A reliable connection would have complained.
	unreliable := slices.ContainsFunc(hit.flows, func(flow *compare.Flow) bool {
		seen := hit.up.byHosts[flow.Route]
		return lostOf(flow, analyze.RoleData) > 0 && seen != nil && !seen.Reliable && seen.ReturnFrames == 0
	})
	f.Severity = severityIf(unreliable && !hit.down.Capture.Excerpt, finding.Warning, finding.Info)
	f.Summary = fmt.Sprintf("%s %s passed %s and not %s. The capture may have missed them, so the hop is not blamed.",
		human.Count(hit.count, hit.noun()), hit.whose(), hit.Upstream, hit.Downstream)
	f.Details = []string{hit.absences[hit.flows[0]].why}
	f.Next = fmt.Sprintf("Read the discard counters of the ports %s, or capture again at %s with no drops and both directions.", hit.name(), hit.Downstream)
	return settleGap(f, f.Hosts, witnesses)
}

func (j *pathJudge) hopBlackHole(hit *affected) *finding.Finding {
	worst := hit.flows[0]
	f := hit.finding(MTUBlackHole, compare.Lost)
	f.Severity = finding.Critical
	f.Summary = fmt.Sprintf("The hop %s drops every large packet %s: %s of %s bytes or more",
		hit.name(), hit.whose(), human.Count(hit.count, "packet"), human.Number(worst.Oversize.SmallestLost))
	if passed := worst.Oversize.LargestPassed; passed > 0 {
		f.Summary += fmt.Sprintf(", while those of up to %s bytes arrive", human.Number(passed))
	}
	f.Summary += "."
	f.Details = hit.names(func(c compare.Connection) uint64 { return c.Lost })
	size := worst.Oversize.SmallestLost
	for _, e := range worst.Examples {
		size = max(size, e.Size)
	}
	f.Next = fmt.Sprintf("Every port %s needs an IP MTU of at least %d. From %s, try: ping -M do -s %d %s",
		hit.name(), size, worst.Src, size-pingHeaders(worst.Route), worst.Dst)
	return f
}

// charge adds to a finding what its packets cost the endpoints: the events of
// its own kind, and the losses and timeouts that nothing else explains.
func (j *pathJudge) charge(f *finding.Finding, hit *affected, kind analyze.EventKind) (costly bool) {
	var total, waits analyze.Tally
	var frames uint64
	var atSender stats.Spread
	for _, crossed := range hit.flows {
		trip := j.journey(crossed.Route)
		flow, tally := trip.costliest(kind)
		if trip.lostData() == 0 && (tally == nil || tally.Resent+tally.NAKs == 0) {
			flow, tally = trip.costliest(analyze.Loss) // how it looked from upstream
		}
		if tally != nil && (kind != analyze.Loss || lostOf(crossed, analyze.RoleData)+crossed.Unplaced > 0) {
			frames += flow.Frames
			addTally(&total, tally)
			f.Severity = severityIf(costSeverity(flow, tally) == finding.Critical, finding.Critical, f.Severity)
		}
		for _, waiting := range []*journey{trip, j.journey(crossed.Reverse())} {
			if flow, tally := waiting.costliest(analyze.Timeout); j.timeoutCause(waiting) == crossed && f.ID == timeoutID(crossing{hit.direction, crossed}) {
				addTally(&waits, tally)
				if own := waiting.points[0].byHosts[waiting.route].Incidents[analyze.Timeout]; own != nil {
					atSender.Merge(own.Wait) // further on some tries are missing, which lengthens the waits
				}
				f.Severity = severityIf(costSeverity(flow, tally) == finding.Critical, finding.Critical, f.Severity)
			}
		}
	}
	f.Details = append(f.Details, costOf(&analyze.Flow{Frames: frames}, &total)...)
	if waits.Count > 0 {
		length := ""
		if atSender.Count > 0 {
			length = fmt.Sprintf(", for %s on average (%s),", human.Duration(atSender.Mean()), nearestTimeout(atSender.Mean()))
		}
		f.Details = append(f.Details, fmt.Sprintf("The sender waited out its ACK timer %s%s and resent %s.",
			human.Count(waits.Rounds, "time"), length, human.Count(waits.Resent, "packet")))
	}
	return total.NAKs+total.Resent+waits.Count > 0
}

func addTally(sum, t *analyze.Tally) {
	sum.Count, sum.Response = sum.Count+t.Count, sum.Response+t.Response
	sum.NAKs, sum.Rounds = sum.NAKs+t.NAKs, sum.Rounds+t.Rounds
	sum.Resent, sum.ResentBytes = sum.Resent+t.Resent, sum.ResentBytes+t.ResentBytes
	sum.ToNAK.Merge(t.ToNAK)
	sum.ToRecover.Merge(t.ToRecover)
	sum.Wait.Merge(t.Wait)
}

// lostData counts the flow's data packets that a hop is blamed for dropping.
func (t *journey) lostData() uint64 {
	return t.sum(crossing.droppedData)
}

// timeoutCause returns the flow on a hop that best explains all of a sender's
// timeouts: its answers that were lost, or else its own packets. It is nil if there is none.
func (j *pathJudge) timeoutCause(trip *journey) *compare.Flow {
	_, waits := trip.costliest(analyze.Timeout)
	if waits == nil || waits.Paused > 0 {
		return nil
	}
	var cause *compare.Flow
	var most, all uint64
	for _, c := range slices.Concat(j.journey(trip.route.Reverse()).crossings, trip.crossings) {
		n := c.flow.Corrupted + c.flow.Trimmed + c.dropped()
		if all += n; n > most {
			cause, most = c.flow, n
		}
	}
	if all < waits.Count {
		return nil
	}
	return cause
}

// timeoutID names the finding that carries the timeouts which a flow on a hop caused.
func timeoutID(cause crossing) string {
	switch {
	case cause.dropped() > 0:
		return PacketLoss
	case cause.flow.Corrupted > 0:
		return ICRCError
	}
	return PacketTrimmed
}
