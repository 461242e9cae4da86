package sequence

import (
	"cmp"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze/internal/cite"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

const (
	// A connection has stalled if it waits for stallTime and for stallRoundTrips.
	stallTime       = int64(100 * time.Millisecond)
	stallRoundTrips = 100
	// leastRoundTrip stands in for a round trip below it: next to a responder, or with coarse timestamps, one measures next to nothing.
	leastRoundTrip = int64(4 * time.Microsecond)
)

// Pairwise is what the other connections between two hosts say of a direction that found no partner.
type Pairwise struct {
	RoundTrip        int64 // a recent one, or 0
	UnpairedAnswerAt int64 // when the latest response that suited no requester came back
}

// usualRoundTrip returns the mean of the round trips that were no stall, or else of all; 0 with none.
// For READ data it is the requester's.
func (d *Direction) usualRoundTrip(response bool) int64 {
	if response && d.peer != nil {
		d = d.peer
	}
	all := d.RoundTrips()
	if h := d.hindsight; h != nil && h.stalledTrips.Count < all.Count {
		all.Count, all.Sum = all.Count-h.stalledTrips.Count, all.Sum-h.stalledTrips.Sum
	}
	return all.Mean()
}

// noteResumed takes a packet that carries its message on in order, and records a stall if that had stopped for long.
func (d *Direction) noteResumed(point *Point, s *stream, p *decode.Packet) {
	if p.Time-s.sentAt < stallTime || !s.midMessage || s.isAwaited() || s.recovery != nil && s.fault.Kind != "" && !s.fault.ToRecover.Known {
		return
	}
	e := Event{Kind: Stall, Detail: HalfMessage, Time: s.sentAt, PSN: p.PSN, Response: s.response}
	e.Frames.Packet = d.history.frameOf(p.PSN.Add(-1), s.carries())
	d.recordStall(point, e, cite.Of(p))
}

// noteLateAnswer records a stall if nothing was heard of the timed request for long.
func (d *Direction) noteLateAnswer(point *Point, p *decode.Packet) {
	// A sender that carries on is being answered, unseen.
	s := &d.requests
	if since := max(d.timedAt, s.answeredAt); p.Time-max(since, s.sentAt) >= stallTime {
		d.troubled().stalledTrips.Add(p.Time - d.timedAt)
		e := Event{Kind: Stall, Time: since, PSN: d.timedPSN}
		e.Frames.Packet = d.history.frameOf(d.timedPSN, Request)
		d.recordStall(point, e, cite.Of(p))
	}
}

// recordStall takes a wait that lasted until a frame, or with no ID until the end.
func (d *Direction) recordStall(point *Point, e Event, until Frame) {
	if point.Excerpt {
		return
	}
	if point.Paused(d.Priority, e.Time, until.Time) {
		point.PausedStalls += one(e.Kind == Stall)
		return
	}
	e.Packets, e.Wait = max(e.Packets, 1), stats.Some(until.Time-e.Time)
	if until.ID != 0 {
		e.ToRecover, e.Frames.Proof = e.Wait, until
	}
	d.Record(point, e)
}

// findUnfinished records what the direction's requests were still waiting for at the end, unless a fault explains it.
func (d *Direction) findUnfinished(point *Point, pair Pairwise) {
	s := &d.requests
	if !s.started || d.unreliable || d.refused || !d.Answered || d.peer == nil && pair.UnpairedAnswerAt >= d.start {
		return
	}
	from := s.first
	if s.acknowledged {
		from = s.confirmed
	}
	e := Event{Kind: Stall, PSN: from, Packets: uint64(max(s.next.Sub(from), 0))}
	last, asked := max(s.sentAt, s.answeredAt), d.oldestAsking(from)
	switch {
	case asked != nil:
		e.Time, e.Frames.Packet = max(asked.Time, s.answeredAt), asked.Frame
	case s.midMessage:
		e.Time, e.Detail, e.PSN, e.Packets = last, HalfMessage, s.next, 1
		e.Frames.Packet = d.history.frameOf(s.next.Add(-1), Request)
	case d.peer != nil && d.peer.responses != nil && d.peer.responses.midMessage && e.Packets > 0:
		data := d.peer.responses
		if e = (Event{Kind: Stall, Detail: HalfMessage, Time: data.sentAt, PSN: data.next, Response: true}); point.End-last >= stallTime {
			e.Frames.Packet = d.peer.history.frameOf(data.next.Add(-1), ReadData)
			d.peer.recordStall(point, e, Frame{Time: point.End})
		}
		return
	default:
		return
	}
	roundTrip := cmp.Or(d.usualRoundTrip(false), pair.RoundTrip)
	switch patience := stallRoundTrips * max(roundTrip, leastRoundTrip); {
	case d.peer != nil && point.End-last >= max(stallTime, patience):
	case asked != nil && point.End-e.Time > patience && (roundTrip > 0 || point.End-e.Time >= stallTime):
		e.Kind = Unanswered
	default:
		return
	}
	d.recordStall(point, e, Frame{Time: point.End})
}

// oldestAsking returns the earliest remembered request from that PSN on that asked for an answer, or nil.
func (d *Direction) oldestAsking(from bth.PSN) (oldest *sighting) {
	if !from.Before(d.requests.next) {
		return nil
	}
	for back := range d.history.len() {
		s := d.history.back(back)
		if op := TraitOf(s.opcode); s.size != 0 && op.Is(Request) && !s.psn.Before(from) && (s.askedForACK || op.Message >= Read) &&
			(oldest == nil || s.psn.Before(oldest.psn)) {
			oldest = s
		}
	}
	return oldest
}
