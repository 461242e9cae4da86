package rules

import (
	"fmt"
	"math"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/internal/compare"
	"github.com/roce-pcap/roce-pcap/internal/finding"
	"github.com/roce-pcap/roce-pcap/internal/human"
)

const (
	// A capture that misses packets may explain up to missMargin times its share
	// of the absent ones, and missSpare more: its misses come in bursts.
	missMargin, missSpare = 4, 2
	// unlikely is the chance below which losses on one source port are no accident.
	unlikely = 0.001
	// leastPattern is the fewest losses that can show a pattern.
	leastPattern = 3
)

func lostOf(f *compare.Flow, role analyze.Role) uint64 { return f.Kind(role).Lost }

func oversized(f *compare.Flow) uint64 {
	if f.Oversize == nil {
		return 0
	}
	return f.Oversize.Lost
}

// dropped counts the losses that no more specific rule reports.
func dropped(f *compare.Flow) uint64 { return f.Lost - lostOf(f, analyze.RoleCNP) - oversized(f) }

// missShare is the share of the packets that a point is known to miss.
func (p *pathPoint) missShare() float64 {
	if p.Capture.Excerpt {
		return 1
	}
	missed := max(p.missed, p.knownDrops())
	return float64(missed) / float64(max(missed+p.Totals.RoCEFrames, 1))
}

// doubtOf weighs the lost packets of a way. Nothing acknowledges an ACK, a CNP,
// UC data or a resend, so where a capture misses packets some of those will
// count as lost. It is the network if there are too many, or if the endpoints noticed.
func (j *pathJudge) doubtOf(w *way) string {
	if w.Lost == 0 {
		return ""
	}
	share := w.down.missShare()
	var prompted, lostLater uint64
	silent := true // the data is reliable, and nothing answers it or is resent
	for i := range w.Flows {
		flow := &w.Flows[i]
		if flow.Lost == 0 {
			continue
		}
		trip, back := j.journey(flow.Route), j.journey(flow.Reverse())
		timedOut := lostOf(flow, analyze.RoleACK) > 0 && back.had(analyze.Timeout) && back.sum(func(c crossing) uint64 { return c.flow.Prompted }) == 0
		if flow.Oversize != nil || timedOut {
			return ""
		}
		prompted += flow.Prompted
		lostLater += trip.sum(func(c crossing) uint64 { return c.flow.Prompted * one(c.up == w.down) })
		seen := w.up.byHosts[flow.Route]
		silent = silent && seen != nil && seen.Reliable && len(back.points) == 0 && seen.ResentRequests+seen.ResentResponses == 0
	}
	switch {
	// A packet that the capture missed and the next hop dropped looks lost on this one.
	case float64(prompted) > math.Ceil(missMargin*share*float64(lostLater)):
		return ""
	case share > 0 && float64(w.Lost) <= missMargin*share*float64(w.Matched+w.Lost)+missSpare:
		return fmt.Sprintf("%s's capture is known to miss packets at about that rate, and no endpoint asked for these again.", w.Downstream)
	case silent:
		return "The sender never resent them, as it would have after a drop, but the ACKs that would prove delivery are in neither capture."
	}
	return ""
}

func one(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
}

func (j *pathJudge) hopLoss(w *way) *finding.Finding {
	hit := w.affected(dropped)
	if hit == nil || w.doubt != "" {
		return nil
	}
	f := hit.finding(PacketLoss, compare.Lost)
	f.Summary = fmt.Sprintf("The hop %s dropped %s of %s %s (%s).", w.name(), human.Number(hit.count),
		human.Count(hit.sent, hit.noun()), hit.whose(), human.Percent(hit.count, hit.sent))
	f.Details = hit.names(func(c compare.Connection) uint64 { return c.Lost })
	j.charge(f, hit, analyze.Loss)
	pattern, next := w.pattern()
	f.Details = append(f.Details, pattern...)
	var prompted uint64
	for _, flow := range hit.flows {
		prompted += flow.Prompted
	}
	if w.down.missShare() > 0 && !w.down.Capture.Excerpt && prompted < hit.count {
		f.Details = append(f.Details, fmt.Sprintf("%s's capture also misses packets, which may add to the count. The endpoints asked for %s of these again.",
			w.Downstream, human.Number(prompted)))
	}
	f.Next = next
	return f
}

// pattern says what the lost packets have in common, and what to check for that.
func (w *way) pattern() (details []string, next string) {
	p, ports := &w.Pattern, "the ports "+w.name()
	next = fmt.Sprintf("Read the discard and CRC counters of %s, and check that PFC covers this class there.", ports)
	portShare := float64(p.PortMatched) / float64(max(w.Matched, 1))
	switch {
	case 2*p.NotECTUnderCE > w.Lost:
		details = append(details, fmt.Sprintf("Pattern: %s of them were Not-ECT inside an overlay marked CE, which a tunnel's end must drop (RFC 6040).",
			human.Number(p.NotECTUnderCE)))
		next = "Turn ECN on at the senders, or stop the tunnel from setting ECT on the outer header of Not-ECT packets."
	case w.Lost < leastPattern:
	case p.Port.Known && p.Port.Value != 0 && math.Pow(portShare, float64(max(p.Bursts, 1)-1)) < unlikely:
		details = append(details, fmt.Sprintf("Pattern: all had UDP source port %d, which carries %s of the packets. That points to one ECMP path or bond member.",
			p.Port.Value, human.Percent(p.PortMatched, w.Matched)))
		next = fmt.Sprintf("Find the link %s that source port %d hashes to, and read its CRC and discard counters.", w.name(), p.Port.Value)
	case 4*p.Congested >= 3*w.Lost && (2*p.Bursts <= w.Lost || 2*p.CongestedMatched <= w.Matched):
		details = append(details, fmt.Sprintf("Pattern: %s of them were sent beside CE marks or pause frames (as were %s of the rest), in %s. That points to congestion.",
			human.Percent(p.Congested, w.Lost), human.Percent(p.CongestedMatched, w.Matched), human.Count(p.Bursts, "burst")))
		next = fmt.Sprintf("A queue %s overflows: check that PFC is on for this class there, its headroom, and the ECN thresholds.", w.name())
	case 2*p.Bursts <= w.Lost:
		details = append(details, fmt.Sprintf("Pattern: they come in %s of up to %s, as from a full queue, a policer or a link that flaps.",
			human.Count(p.Bursts, "burst"), human.Count(p.LongestBurst, "packet")))
	}
	return details, next
}

func (j *pathJudge) doubtfulLoss(w *way) *finding.Finding {
	hit := w.affected(func(f *compare.Flow) uint64 { return f.Lost })
	if hit == nil || w.doubt == "" {
		return nil
	}
	f := hit.finding(UnexplainedGap, compare.Lost)
	// A reliable connection would have complained.
	unreliable := slices.ContainsFunc(hit.flows, func(flow *compare.Flow) bool {
		seen := w.up.byHosts[flow.Route]
		return lostOf(flow, analyze.RoleData) > 0 && seen != nil && !seen.Reliable && seen.ReturnFrames == 0
	})
	f.Severity = severityIf(unreliable && !w.down.Capture.Excerpt, finding.Warning, finding.Info)
	f.Summary = fmt.Sprintf("%s %s passed %s and not %s. The capture may have missed them, so the hop is not blamed.",
		human.Count(hit.count, hit.noun()), hit.whose(), w.Upstream, w.Downstream)
	f.Details = []string{w.doubt}
	f.Next = fmt.Sprintf("Read the discard counters of the ports %s, or capture again at %s with no drops and both directions.", w.name(), w.Downstream)
	return f
}

func (j *pathJudge) hopBlackHole(w *way) *finding.Finding {
	hit := w.affected(oversized)
	if hit == nil {
		return nil
	}
	worst := hit.flows[0]
	f := hit.finding(MTUBlackHole, compare.Lost)
	f.Severity = finding.Critical
	f.Summary = fmt.Sprintf("The hop %s drops every large packet %s: %s of %s bytes or more",
		w.name(), hit.whose(), human.Count(hit.count, "packet"), human.Number(worst.Oversize.SmallestLost))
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
		w.name(), size, worst.Src, size-pingHeaders(worst.Route), worst.Dst)
	return f
}

// charge adds to a finding what its packets cost the endpoints: the events of
// its own kind, and the losses and timeouts that nothing else explains.
func (j *pathJudge) charge(f *finding.Finding, hit *affected, kind analyze.EventKind) (costly bool) {
	var total, waits analyze.Tally
	var frames uint64
	for _, crossed := range hit.flows {
		trip := j.journey(crossed.Route)
		flow, tally := trip.costliest(kind)
		if trip.lostData() == 0 && (tally == nil || tally.Resent+tally.NAKs == 0) {
			flow, tally = trip.costliest(analyze.Loss) // how it looked from upstream
		}
		if tally != nil && (kind != analyze.Loss || lostOf(crossed, analyze.RoleData) > 0) {
			frames += flow.Frames
			addTally(&total, tally)
			if costSeverity(flow, tally) == finding.Critical {
				f.Severity = finding.Critical
			}
		}
		for _, waiting := range []*journey{trip, j.journey(crossed.Reverse())} {
			if flow, tally := waiting.costliest(analyze.Timeout); j.timeoutCause(waiting) == crossed && f.ID == j.timeoutID(crossed) {
				addTally(&waits, tally)
				if costSeverity(flow, tally) == finding.Critical {
					f.Severity = finding.Critical
				}
			}
		}
	}
	f.Details = append(f.Details, costOf(&analyze.Flow{Frames: frames}, &total)...)
	if waits.Count > 0 {
		f.Details = append(f.Details, fmt.Sprintf("The sender waited out its ACK timer %s, for %s on average (%s), and resent %s.",
			human.Count(waits.Rounds, "time"), human.Duration(waits.Wait.Mean()), nearestTimeout(waits.Wait.Mean()), human.Count(waits.Resent, "packet")))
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
	return t.sum(func(c crossing) uint64 { return lostOf(c.flow, analyze.RoleData) * one(c.doubt == "") })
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
		n := c.flow.Corrupted + c.flow.Trimmed + dropped(c.flow)*one(c.doubt == "")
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
func (j *pathJudge) timeoutID(cause *compare.Flow) string {
	switch {
	case dropped(cause) > 0:
		return PacketLoss
	case cause.Corrupted > 0:
		return ICRCError
	}
	return PacketTrimmed
}
