package rules

import (
	"maps"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze"
)

// unsettledPoint returns what a point shows, without the events that the hops, or other points, explain.
func (j *pathJudge) unsettledPoint(p *pathPoint) *judge {
	r := *p.Result
	r.Capture.Interrupted = false // said once, for the whole comparison
	r.Flows = slices.Clone(r.Flows)
	var missed uint64
	for i := range r.Flows {
		flow := &r.Flows[i]
		trip, own := j.journey(flow.Route), flow.Incidents[analyze.CaptureMiss]
		if flow.Incidents = maps.Clone(flow.Incidents); trip.isAside(p) {
			maps.DeleteFunc(flow.Incidents, func(kind analyze.EventKind, _ *analyze.Tally) bool { return !slices.Contains(plainToSee(), kind) })
			r.Totals.CaptureMissed -= min(packetsOf(own), r.Totals.CaptureMissed)
		} else if len(trip.crossings) > 0 {
			j.settle(p, trip, flow)
		}
		missed += trip.missedAt(p) * one(p.byHosts[trip.route] == &p.Flows[i])
	}
	r.Totals.CaptureMissed = max(r.Totals.CaptureMissed, missed)
	point := newJudge(p.name, &r, p.expect)
	point.origin, point.path, point.self = p.origin, j, p
	return point
}

// plainToSee lists the events that one packet shows, so that a point need not see the rest of its connection.
func plainToSee() []analyze.EventKind {
	return []analyze.EventKind{analyze.FatalNAK, analyze.Corrupted, analyze.Trimmed, analyze.ConnectRejected, analyze.ProtocolError, analyze.MTUMismatch}
}

func packetsOf(t *analyze.Tally) uint64 {
	if t == nil {
		return 0
	}
	return t.Packets
}

func (j *pathJudge) settle(p *pathPoint, trip *journey, flow *analyze.Flow) {
	strike := func(settled bool, kinds ...analyze.EventKind) {
		maps.DeleteFunc(flow.Incidents, func(kind analyze.EventKind, _ *analyze.Tally) bool { return settled && slices.Contains(kinds, kind) })
	}
	first := trip.isFirst(p)
	if flow.Incidents[analyze.Loss] != nil {
		flow.Incidents[analyze.Loss] = trip.unsettledLoss(p, flow)
		strike(flow.Incidents[analyze.Loss] == nil, analyze.Loss)
	}
	holed := trip.sum(crossing.oversized) > 0
	strike(holed, analyze.BlackHole, analyze.NoResponse, analyze.Timeout)
	strike(j.timeoutCause(trip) != nil, analyze.Timeout)
	// A queue can hold packets back so long that the point behind it takes a round of resends for a timeout.
	if sender := trip.points[0].byHosts[trip.route]; sender.Incidents[analyze.Timeout] == nil && sender.ReturnFrames > 0 {
		strike(trip.explained() && sender.ResentRequests >= flow.ResentRequests, analyze.Timeout)
	}
	// Where only the answers died, a point that still sees them takes the silence for timeouts.
	if _, dead := trip.costliest(analyze.NoResponse); dead != nil && flow.Incidents[analyze.Timeout] != nil {
		strike(flow.Incidents[analyze.NoResponse] == nil && flow.Incidents[analyze.Timeout].Connections <= dead.Connections, analyze.Timeout)
	}

	// Answers that passed another point, and that this capture may have missed, are no silence.
	back := j.journey(flow.Reverse())
	unseen := back.missedAt(p) + back.sum(func(c crossing) uint64 { return c.doubted() * one(c.down == p) })
	// Behind a hop that drops, a message stands still while its sender waits to resend.
	strike(!first && trip.lostData() > 0 && trip.points[0].byHosts[trip.route].Incidents[analyze.Stall] == nil, analyze.Stall)
	for _, kind := range []analyze.EventKind{analyze.Stall, analyze.Unanswered} {
		answered := slices.ContainsFunc(trip.points, func(q *pathPoint) bool {
			there := q.byHosts[trip.route]
			return there.ReturnFrames > flow.ReturnFrames && there.Incidents[kind] == nil
		})
		strike(holed || trip.had(analyze.NoResponse, analyze.BlackHole) || answered && (unseen > 0 || kind == analyze.Unanswered), kind)
	}

	if late := flow.Incidents[analyze.Reordering]; late != nil && trip.sum(crossing.reordered) > 0 {
		strike(!first || late.Before == 0, analyze.Reordering)
	} else if late != nil && trip.lostData()+trip.missedAt(p) > 0 {
		// To a capture that missed a NAK or a first copy, a resend looks like a late packet. The hops saw
		// none, and a packet that was late before or after them would show at every point.
		strike(slices.ContainsFunc(trip.points, func(q *pathPoint) bool { return q.byHosts[trip.route].Incidents[analyze.Reordering] == nil }), analyze.Reordering)
	}
	if !first && trip.sum(crossing.corrupted) > 0 {
		flow.ICRCErrors = 0
	}
	strike(!first && trip.sum(crossing.trimmed) > 0, analyze.Trimmed)

	lostACKs := back.sum(crossing.dropped)
	doubled := !first && trip.sum(crossing.duplicated) > 0
	strike(trip.explained() || lostACKs > 0 || doubled || trip.had(analyze.Loss, analyze.NotReady, analyze.Timeout), analyze.UnexplainedResend)

	absent := trip.sum(func(c crossing) uint64 {
		return (c.flow.Lost+c.flow.Unplaced)*one(trip.depths[c.down] <= trip.depths[p]) + c.flow.CaptureMissed*one(c.down == p) + c.flow.OnlyDownstream*one(c.up == p)
	})
	for _, kind := range []analyze.EventKind{analyze.UnexplainedGap, analyze.OpenGap} {
		strike(flow.Incidents[kind] != nil && flow.Incidents[kind].Packets <= absent, kind)
	}
}

// explained reports whether the path shows something that makes a sender's NAKs look like loss.
func (t *journey) explained() bool {
	harmed := t.sum(func(c crossing) uint64 { return c.flow.Reordered + c.corrupted() + c.flow.Trimmed })
	return t.lostData()+harmed > 0 || t.had(analyze.Corrupted, analyze.Trimmed)
}

// unsettledLoss returns the part of a point's losses that it is to report, or
// nil. The first point reports what lay before it, and the last what lay after
// it. Of the rest, what lay outside the judged window falls to the point that saw most of it.
func (t *journey) unsettledLoss(p *pathPoint, flow *analyze.Flow) *analyze.Tally {
	tally := flow.Incidents[analyze.Loss]
	first, last := t.isFirst(p), t.isLast(p)
	beyond := slices.ContainsFunc(t.points, func(p *pathPoint) bool {
		own := p.byHosts[t.route].Incidents[analyze.Loss]
		return own != nil && (own.Before > 0 && t.isFirst(p) || own.After > 0 && t.isLast(p))
	})
	if !t.explained() && !beyond {
		if seen, _ := t.costliest(analyze.Loss); seen == p.byHosts[t.route] {
			return tally
		}
		return nil
	}
	part := analyze.Tally{Before: tally.Before * one(first), After: tally.After * one(last)}
	witness := slices.MaxFunc(t.points, func(a, b *pathPoint) int { return len(t.unjudgedLoss(a)) - len(t.unjudgedLoss(b)) })
	var events []analyze.Event
	if p == witness {
		events = t.unjudgedLoss(p)
	}
	for _, e := range events {
		part.Before, part.After = part.Before+one(e.Side == analyze.Before), part.After+one(e.Side == analyze.After)
	}
	switch part.Count = part.Before + part.After; part.Count {
	case 0:
		return nil
	case tally.Count:
		return tally
	}
	for _, e := range p.Events {
		if e.Kind == analyze.Loss && e.Route == flow.Route && (first && e.Side == analyze.Before || last && e.Side == analyze.After) {
			events = append(events, e)
		}
	}
	return partOf(tally, part, events)
}

// partOf completes the tally of some of a flow's losses from those of their events that were kept.
func partOf(whole *analyze.Tally, part analyze.Tally, events []analyze.Event) *analyze.Tally {
	part.First, part.Worst = whole.First, whole.First
	if len(events) > 0 {
		part.First, part.Worst = events[0], events[0]
	}
	qps := map[uint32]bool{}
	for _, e := range events {
		qps[e.DestQP] = true
		part.Packets, part.Resent, part.ResentBytes = part.Packets+e.Packets, part.Resent+e.Resent, part.ResentBytes+e.ResentBytes
	}
	part.Packets, part.Connections = max(part.Packets, part.Count), uint64(len(qps))
	return &part
}

func lossesOf(r *analyze.Result) map[analyze.Route][]analyze.Event {
	losses := map[analyze.Route][]analyze.Event{}
	for _, e := range r.Events {
		if route := hostsOnly(e.Route); e.Kind == analyze.Loss {
			losses[route] = append(losses[route], e)
		}
	}
	return losses
}

// unjudgedLoss returns a point's losses that lay towards another point, at a time when no hop could judge them.
func (t *journey) unjudgedLoss(p *pathPoint) []analyze.Event {
	if p.byHosts[t.route].Incidents[analyze.Loss] == nil {
		return nil
	}
	return where(p.losses[t.route], func(e analyze.Event) bool {
		faces := func(c crossing) bool {
			return e.Side == analyze.After && c.up == p || e.Side == analyze.Before && c.down == p
		}
		time := e.Time
		if e.Side == analyze.After && e.Frames.Packet.Time != 0 {
			time = e.Frames.Packet.Time
		}
		judged := func(c crossing) bool { return faces(c) && !c.isOutside(p, time) }
		return slices.ContainsFunc(t.crossings, faces) && !slices.ContainsFunc(t.crossings, judged)
	})
}

// isOutside reports whether a time on one of the hop's clocks is surely outside its window.
func (d *direction) isOutside(p *pathPoint, time int64) bool {
	if d.Delay == nil || len(d.hop.ClockSteps) > 0 || p == d.down && !d.hop.ClockOffset.Known {
		return false
	}
	// The receiver sees a gap only when the packet after it arrives.
	const driftShare = 1000
	start, margin := d.WindowStart.Value, int64(0)
	if p == d.down {
		margin = d.Delay.Max + d.Window.Value/driftShare
		if start += d.hop.ClockOffset.Value; !d.forward {
			start -= 2 * d.hop.ClockOffset.Value
		}
	}
	return time < start || time > start+d.Window.Value+margin
}
