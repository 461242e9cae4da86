// Package collective recognises NCCL's grants from headers, and finds who waits for whom.
//
// An NCCL receiver grants each message with a small RDMA WRITE, and the sender uses the grant up with a
// WRITE with immediate. So headers show at any moment whether a sender has leave to send. A host that has
// it and is silent is waiting either for its own input, which shows as a grant of its own still unused,
// or for itself. Both are seen on the host's own link, so no two clocks need agree.
package collective

import (
	"math"
	"slices"
	"time"

	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

const (
	// A grant has one entry of 64 bytes, or 32 before NCCL 2.20, for each of up to 8 grouped receives.
	// It goes to the next slot of a ring of 256, or of 64 up to 2.18, each of which has room for 8 entries.
	smallestEntry, largestGrant = 32, 8 * 64
	// rest is the shortest silence that is kept as a wait, or that parts two steps.
	rest = int64(100 * time.Microsecond)
	// maxKept bounds an edge's steps, and its waits. When either is reached, the older half goes.
	maxKept = 256
	// maxInHand bounds the grants that are believed to be unused: 256 slots on each of 64 channels.
	maxInHand = 1 << 14
)

// MayGrant reports whether a packet has the form of a grant.
func MayGrant(opcode bth.Opcode, payload uint16) bool {
	return opcode == bth.WriteOnly && payload%smallestEntry == 0 && payload-1 < largestGrant
}

// Slots follows the addresses that one queue pair's small WRITEs go to. The zero value is ready.
type Slots struct {
	address uint32
	seen    bool
}

// Next takes a WRITE, and reports whether it is the first, or goes to the slot after the one before.
func (s *Slots) Next(address uint64) (first, follows bool) {
	step := int32(uint32(address) - s.address)
	first, *s = !s.seen, Slots{uint32(address), true}
	return first, !first && (step == 512 || step == 256 || step == -255*512 || step == -255*256 || step == -63*256)
}

// Step is a stretch in which an edge had grants to use: a collective, or several with no rest between.
type Step struct {
	Start, End int64
	// FirstSend is 0 until a message has begun.
	FirstSend int64
}

// wait is a stretch in which the sender held a grant and was silent.
type wait struct {
	from, to    int64
	since, send capture.FrameID // the frames at its ends
	delivered   uint32          // the edge's MSN by then
	opening     bool            // it came before the first message of a step
	joined      bool            // that step began with several grants at once, as when the receiver joins a collective
}

// Edge follows the data that one host sends to another, and the grants for it, over all their connections.
type Edge struct {
	Grants, Messages uint64
	inTurn, strays   uint64 // small WRITEs that went to the next slot; those that did not

	inHand, open int
	readyAt      int64 // since when it has held a grant in silence, if it does
	readyFrame   capture.FrameID
	joined       bool  // as in a wait, of the present step
	grantedAt    int64 // when it last got a grant with none in hand

	qp        uint32 // of its latest message
	manyQPs   bool
	delivered uint32

	from  int64 // the steps and waits are complete from then on
	steps []Step
	waits []wait
}

// IsCollective reports whether the edge has shown enough to be NCCL's.
func (e *Edge) IsCollective() bool { return e.inTurn >= 3 && e.inTurn >= 3*e.strays && e.Messages >= 2 }

// GrantedAt returns when the sender last got a grant while it had none, or 0 if this is no collective so far.
func (e *Edge) GrantedAt() int64 {
	if e.inTurn == 0 {
		return 0
	}
	return e.grantedAt
}

// Grant takes a small WRITE from the receiver, with what its queue pair's [Slots] made of it.
func (e *Edge) Grant(at int64, frame capture.FrameID, psn bth.PSN, first, follows bool) {
	if !first && !follows {
		e.strays++
		return
	}
	if follows {
		e.inTurn++
	}
	if e.Grants++; e.Grants == 1 {
		if e.from = at; psn == 0 { // NCCL starts there, so nothing came before
			e.from = math.MinInt64
		}
	}
	if first && psn == 0 && e.inHand > 0 && at-e.step().End > Hung { // a new job: the old one's grants are void
		e.inHand, e.open = 0, 0
	}
	if e.inHand == 0 {
		e.grantedAt = at
		if e.open == 0 { // else a message has begun, so there is a step
			e.readyAt, e.readyFrame = at, frame
			if len(e.steps) == 0 || at-e.step().End > rest {
				e.addStep(at)
			}
		}
	} else if at-e.step().Start < rest/4 {
		e.joined = true
	}
	e.inHand = min(e.inHand+1, maxInHand)
}

func (e *Edge) step() *Step { return &e.steps[len(e.steps)-1] }

func (e *Edge) addStep(at int64) {
	if len(e.steps) == maxKept {
		e.steps = slices.Delete(e.steps, 0, maxKept/2)
		e.from = max(e.from, e.steps[0].Start)
	}
	e.steps, e.joined = append(e.steps, Step{Start: at, End: at}), false
}

// Begin takes the first packet of a WRITE to that queue pair. hindered says that pause or a repair held it up.
func (e *Edge) Begin(at int64, frame capture.FrameID, qp uint32, hindered bool) {
	if len(e.steps) == 0 {
		return
	}
	step := e.step()
	if e.inHand > 0 && e.open == 0 && at-e.readyAt >= rest && !hindered {
		if len(e.waits) == maxKept {
			e.waits = slices.Delete(e.waits, 0, maxKept/2)
			e.from = max(e.from, e.waits[0].from)
		}
		e.waits = append(e.waits, wait{e.readyAt, at, e.readyFrame, frame, e.delivered, step.FirstSend == 0, e.joined})
	}
	if step.FirstSend == 0 {
		step.FirstSend = at
	}
	// With no grant in hand, it had one that was not seen, so the step has lasted until now.
	e.manyQPs = e.manyQPs || e.qp != 0 && e.qp != qp
	e.qp, step.End = qp, max(step.End, at)
	e.open++
}

// End takes the last packet of a WRITE. One with immediate data uses a grant up.
func (e *Edge) End(at int64, frame capture.FrameID, immediate bool) {
	if len(e.steps) == 0 {
		return
	}
	e.open, e.readyAt, e.readyFrame = max(e.open-1, 0), at, frame
	e.step().End = max(e.step().End, at)
	if immediate {
		e.Messages, e.inHand = e.Messages+1, max(e.inHand-1, 0)
	}
}

// Deliver takes the MSN of an ACK of the data on that queue pair.
func (e *Edge) Deliver(qp, msn uint32) {
	if qp == e.qp {
		e.delivered = msn
	}
}

// Disturb says that a packet of the edge came out of order. The silence so far is then not the
// sender's doing. After a gap the counts are lost too, and start again from none.
func (e *Edge) Disturb(at int64, frame capture.FrameID, gap bool) {
	if e.readyAt, e.readyFrame = at, frame; gap && len(e.steps) > 0 {
		e.inHand, e.open, e.step().End = 0, 0, max(e.step().End, at)
	}
}

// Snapshot returns a copy that later packets leave alone.
func (e *Edge) Snapshot() *Edge {
	c := *e
	c.steps, c.waits = slices.Clone(e.steps), slices.Clone(e.waits)
	return &c
}

// Finish adds to a snapshot the wait that is still running when the capture ends.
func (e *Edge) Finish(end int64) {
	if e.inHand > 0 && e.open == 0 && end-e.readyAt >= rest {
		e.waits = append(e.waits, wait{e.readyAt, end, e.readyFrame, 0, e.delivered, e.step().FirstSend == 0, e.joined})
	}
}
