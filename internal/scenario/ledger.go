package scenario

import (
	"fmt"
	"slices"
	"time"
)

// Ledger is the truth about one run.
type Ledger struct {
	Points []PointTruth
	// Hops[i] lies between Points[i] and Points[i+1], so it is the scenario's Hops[i+1].
	Hops []HopTruth

	// Ends holds both ends of the first thousand connections.
	Ends []End

	Dropped uint64 // packets that the network dropped, corrupted or trimmed
	// DroppedAnswers counts the ACKs, NAKs, atomic results and READ retries among them.
	DroppedAnswers uint64
	DroppedResends uint64 // and the packets that had been sent before
	Reordered      uint64 // packets that reached their host after a later one of their connection
	// Overlaps counts the go-backs for a packet that the go-back before had covered. A stale answer draws those as a loss does.
	Overlaps uint64
	Timeouts uint64 // ACK timeouts
	Failed   uint64 // requesters that gave up or were refused
}

const maxEnds = 2000

// End is a connection as one of its ends sees it.
type End struct {
	QP, PeerQP uint32
	SrcPort    uint16
}

// Bound is a count that one capture point may be unable to know in full.
type Bound struct {
	Evident uint64 // what the captured frames prove
	Most    uint64 // what happened; to report more is to invent
}

func exactly(n uint64) Bound { return Bound{n, n} }

// PointTruth is what one point's capture holds, under the names of analyze's totals.
type PointTruth struct {
	Frames, RoCEFrames, MirrorDuplicates uint64
	NAKSequence, NAKRNR, NAKFatal        uint64
	ICRCErrors, CE, CNP                  uint64
	PFCFrames, PauseFrames               uint64
	// PairedConnections counts the connections of which a request and then a response to it were
	// captured, if their PSNs or source ports set them apart.
	PairedConnections Bound
	// ResentRequests are evident if that PSN or a later one was captured before.
	ResentRequests Bound
	// Losses are evident if the requester went back for the packet on a NAK or
	// a gap in READ data and the point captured that. Most counts every drop,
	// and reordering after the point, which looks the same from there.
	LossesBefore, LossesAfter Bound
	Losses                    uint64 // the evident ones, also where their side is not
	// CaptureMissed counts requests and READ responses. They are evident between
	// two captured ones, if acknowledged in the capture with no resend between.
	CaptureMissed Bound
	Missed        uint64 // transport packets of any kind that the capture dropped
}

// Check holds a report's totals, keyed by their JSON names, against the truth.
// It returns a line for each that is wrong.
func (t PointTruth) Check(totals map[string]uint64) []string {
	var wrong []string
	for name, want := range map[string]Bound{
		"frames":             exactly(t.Frames),
		"roce_frames":        exactly(t.RoCEFrames),
		"mirror_duplicates":  exactly(t.MirrorDuplicates),
		"nak_sequence":       exactly(t.NAKSequence),
		"nak_rnr":            exactly(t.NAKRNR),
		"nak_fatal":          exactly(t.NAKFatal),
		"icrc_errors":        exactly(t.ICRCErrors),
		"ce":                 exactly(t.CE),
		"cnp":                exactly(t.CNP),
		"pfc_frames":         exactly(t.PFCFrames),
		"pause_frames":       exactly(t.PauseFrames),
		"paired_connections": t.PairedConnections,
		"resent_requests":    t.ResentRequests,
		"losses_before":      t.LossesBefore,
		"losses_after":       t.LossesAfter,
		"capture_missed":     t.CaptureMissed,
	} {
		if got, ok := totals[name]; !ok {
			wrong = append(wrong, name+" is missing")
		} else if got < want.Evident || got > want.Most {
			wrong = append(wrong, fmt.Sprintf("%s is %d, want %d to %d", name, got, want.Evident, want.Most))
		}
	}
	slices.Sort(wrong)
	return wrong
}

// Knowable returns a point's truth, with its bounds widened by what overlapping recoveries hide from any one point.
func (l *Ledger) Knowable(point int) PointTruth {
	t := l.Points[point]
	lower := func(b *Bound, by uint64) { b.Evident -= min(by, b.Evident) }
	if l.DroppedResends > 0 {
		// A resend whose successors are dropped looks like a late packet, and hides the loss that it mends.
		lower(&t.ResentRequests, l.Dropped)
		lower(&t.LossesBefore, l.DroppedResends)
		lower(&t.LossesAfter, l.DroppedResends)
	}
	if t.LossesBefore.Most+t.LossesAfter.Most > 0 {
		t.LossesAfter.Most += l.Overlaps
	}
	return t
}

// HopTruth is what happened between two neighbouring points.
type HopTruth struct {
	Forward, Reverse LaneTruth
}

// LaneTruth is one direction of a hop, under the names that compare uses.
// Absences are judged between the first and last packets that both points saw.
type LaneTruth struct {
	Matched uint64
	// Lost packets were dropped on the hop. CaptureMissed ones passed the
	// downstream point unrecorded, whether or not the captures can prove that.
	Lost, CaptureMissed      uint64
	Unjudged, OnlyDownstream uint64
	Reordered, Corrupted     uint64
	DSCPChanged              uint64
	CEMarked, ECNCleared     uint64
	MinDelay, MaxDelay       time.Duration
}

// sighting is a packet as one point recorded it.
type sighting struct {
	frame uint64 // its number there; 0 if the point did not record it
	at    int64
	tos   uint8
	icrc  icrcState
}

type icrcState uint8

const (
	icrcUnseen icrcState = iota
	icrcRight
	icrcWrong
)

// absences counts packets seen upstream only.
type absences struct{ lost, missed uint64 }

// laneBook keeps a LaneTruth. Dropped packets travel on unseen to the end of
// the path, so that it learns of all packets in nearly the order they were sent.
type laneBook struct {
	truth       *LaneTruth
	first, last uint64   // the upstream frames that bound the judged window so far
	pending     absences // beyond last: judged only if another match follows
}

// enter takes a packet that has come to the end of the path, as the step'th point on its way and the next saw it.
func (b *laneBook) enter(p *packet, step int) {
	switch up, down := p.seen[step], p.seen[step+1]; {
	case up.frame != 0 && down.frame != 0:
		b.matched(up, down)
		latest := &p.from.latest[step]
		b.truth.Reordered += one(up.frame < *latest)
		*latest = max(*latest, up.frame)
	case down.frame != 0:
		b.truth.OnlyDownstream++
	case up.frame != 0:
		lost := p.dropped && p.lostOn == step+1
		b.absent(up, absences{lost: one(lost), missed: one(!lost)})
	}
}

func (b *laneBook) matched(up, down sighting) {
	t := b.truth
	delay := time.Duration(down.at - up.at)
	if t.Matched++; t.Matched == 1 {
		b.first, t.MinDelay = up.frame, delay
	}
	t.MinDelay, t.MaxDelay = min(t.MinDelay, delay), max(t.MaxDelay, delay)
	if b.first = min(b.first, up.frame); up.frame > b.last {
		b.last = up.frame
		b.judge(b.pending)
		b.pending = absences{}
	}
	before, after := up.tos&ecnMask, down.tos&ecnMask
	t.Corrupted += one(up.icrc == icrcRight && down.icrc == icrcWrong)
	t.DSCPChanged += one(up.tos>>2 != down.tos>>2)
	t.CEMarked += one(before != ce && after == ce)
	t.ECNCleared += one(before != after && (after == notECT || before == ce))
}

func (b *laneBook) absent(up sighting, a absences) {
	switch {
	case b.first == 0 || up.frame < b.first:
		b.truth.Unjudged++
	case up.frame < b.last:
		b.judge(a)
	default:
		b.pending = absences{b.pending.lost + a.lost, b.pending.missed + a.missed}
	}
}

func (b *laneBook) judge(a absences) {
	b.truth.Lost += a.lost
	b.truth.CaptureMissed += a.missed
}

func (b *laneBook) close() { b.truth.Unjudged += b.pending.lost + b.pending.missed }

// account enters a packet that has come to the end of the path in the books of the hops.
func (w *world) account(p *packet) {
	w.ledger.DroppedResends += one(p.dropped && p.again)
	w.ledger.DroppedAnswers += one(p.dropped && (p.kind == ACKs || p.again && p.kind == Requests && p.message.fetches()))
	for i := range len(p.seen) - 1 {
		w.books[p.from.side][i].enter(p, i)
	}
}

func one(condition bool) uint64 {
	if condition {
		return 1
	}
	return 0
}
