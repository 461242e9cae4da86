package analyze

import (
	"cmp"
	"maps"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze/internal/sequence"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// eventLog is where events are written down once they are settled.
type eventLog struct {
	list    *eventList // which the shards share
	tallies map[tallyKey]*Tally
	budget  *budget // for the tallies, past which events are only in the totals
	events  uint64
	closed  connections // those that have been retired

	lossesBefore, lossesAfter, missed uint64
	unjudged                          Unjudged
}

type tallyKey struct {
	flow *flow
	kind EventKind
}

func (log *eventLog) clone() eventLog {
	c := *log
	c.list, c.closed.rows = log.list.clone(), slices.Clone(log.closed.rows)
	c.tallies = make(map[tallyKey]*Tally, len(log.tallies))
	for key, tally := range log.tallies {
		copied := *tally
		copied.Details = maps.Clone(tally.Details)
		c.tallies[key] = &copied
	}
	return c
}

// record logs an event that befell the direction's packets, or that it tells of.
func (a *Analyzer) record(h *direction, found *sequence.Event) {
	e, f, frames := Event{
		Kind: EventKind(found.Kind), Detail: Detail(found.Detail), Side: Side(found.Side), Time: found.Time, PSN: found.PSN, SrcPort: h.port, TTL: h.ttl,
		Response: found.Response, Unreliable: found.Unreliable, Paused: found.Paused, Answered: found.Answered,
		Packets: found.Packets, Cost: Cost(found.Cost), ToNAK: found.ToNAK, ToRecover: found.ToRecover, Wait: found.Wait,
		Size: found.Size, Passed: found.Passed, Code: found.Code,
	}, h.flow, &found.Frames
	e.Frames = EventFrames{cited(frames.Packet), cited(frames.Gap), cited(frames.NAK), cited(frames.Resend), cited(frames.Proof)}
	if found.Opposite {
		f, e.PeerQP, e.SrcPort, e.TTL = f.reverse, stats.Some(h.qp), 0, 0
	} else if e.DestQP = h.qp; h.peer != nil {
		e.PeerQP = stats.Some(h.peer.qp)
	}
	a.log.add(f, e, h.countIncident(&e))
}

// addEventsTo adds the totals of the logged events to a result.
func (a *Analyzer) addEventsTo(r *Result) {
	log := &a.log
	r.Unjudged.add(log.unjudged)
	r.Omitted.Events += log.events
	r.Totals.LossesBefore += log.lossesBefore
	r.Totals.LossesAfter += log.lossesAfter
	r.Totals.CaptureMissed += log.missed
}

// incidents returns the tallies of each flow.
func (a *Analyzer) incidents() map[*flow]map[EventKind]*Tally {
	incidents := map[*flow]map[EventKind]*Tally{}
	for key, tally := range a.log.tallies {
		if incidents[key.flow] == nil {
			incidents[key.flow] = map[EventKind]*Tally{}
		}
		incidents[key.flow][key.kind] = tally
	}
	return incidents
}

// countIncident reports whether it is the direction's first of that kind.
func (h *direction) countIncident(e *Event) bool {
	t := h.troubled()
	for i := range t.incidents {
		if t.incidents[i].kind == e.Kind {
			t.incidents[i].count += one(e.Packets > 0)
			return false
		}
	}
	t.incidents = append(t.incidents, incident{e.Kind, 1})
	return true
}

func (log *eventLog) add(f *flow, e Event, newConnection bool) {
	e.Route = f.key.route()
	switch e.Kind {
	case CaptureMiss:
		log.missed += e.Packets
	case Loss, BlackHole:
		log.lossesBefore += one(e.Side == Before)
		log.lossesAfter += one(e.Side == After)
	}
	log.events++
	log.list.add(e)

	key := tallyKey{f, e.Kind}
	tally := log.tallies[key]
	if tally == nil {
		if log.budget.full() {
			log.unjudged.Events++
			return
		}
		log.budget.add(1)
		tally = &Tally{First: e, Worst: e}
		log.tallies[key] = tally
	}
	tally.Connections += one(newConnection)
	tally.add(&e)
}

// breaks reports whether the event leaves its connection unable to work.
func (k EventKind) breaks() bool {
	return slices.Contains([]EventKind{NoResponse, BlackHole, FatalNAK, Stall, ProtocolError, MTUMismatch}, k)
}

// isFault tells what the network or the hosts did from what only the capture may have done.
func (k EventKind) isFault() bool { return k != CaptureMiss && k != OpenGap && k != Unanswered }

func (t *Tally) add(e *Event) {
	(*sequence.Cost)(&t.Cost).Add(sequence.Cost(e.Cost))
	if e.Packets == 0 {
		return // further cost of an event that is already counted
	}
	t.Count++
	if e.Detail != "" {
		if t.Details == nil {
			t.Details = map[Detail]uint64{}
		}
		t.Details[e.Detail]++
	}
	t.Packets += e.Packets
	t.Before += one(e.Side == Before)
	t.After += one(e.Side == After)
	t.Response += one(e.Response)
	t.Unreliable += one(e.Unreliable)
	t.Paused += one(e.Paused)
	t.Answered += one(e.Answered)
	addKnown(&t.ToNAK, e.ToNAK)
	addKnown(&t.ToRecover, e.ToRecover)
	addKnown(&t.Wait, e.Wait)
	if e.Time < t.First.Time {
		t.First = *e
	}
	w := &t.Worst
	if cmp.Or(cmp.Compare(e.ToRecover.Value, w.ToRecover.Value), cmp.Compare(e.Resent, w.Resent), cmp.Compare(e.Packets, w.Packets)) > 0 {
		t.Worst = *e
	}
}

func addKnown(s *stats.Spread, sample stats.Maybe[int64]) {
	if sample.Known {
		s.Add(sample.Value)
	}
}
