package sequence

import (
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/stats"
)

// fault is an event whose cost is still being counted. An empty Kind means none.
type fault struct {
	Event
	roundAt  int64   // when its latest round began
	top      bth.PSN // the stream's next PSN at that time
	answered bool    // an answer has passed since its latest round began
	movedOn  bool    // READ data: the latest retry named a later PSN, so this one arrived
	// What its rounds have shown: the packet at fault, one of full size, and the smallest after it.
	sawPacket, sawFull bool
	novel              uint64 // resent packets that this point had not seen
	smallest, largest  int
}

// isSame reports whether e is more of the same fault.
func (e *fault) isSame(next Event) bool {
	if e.Kind != next.Kind || e.Kind == "" {
		return false
	}
	// READ data is only presumed to have recovered, so another retry reopens it.
	return next.Packets == 0 || e.PSN == next.PSN && (!e.ToRecover.Known || e.Response)
}

// begin makes e the fault, unless it only continues the present one.
func (t tracker) begin(e Event) {
	e.Response = t.response
	switch {
	case t.fault.isSame(e):
		t.fault.NAKs += e.NAKs
		t.fault.Paused = t.fault.Paused || e.Paused
		t.fault.ToRecover = stats.Maybe[int64]{}
	case e.Kind == Timeout && t.fault.Kind == Loss && !t.fault.ToRecover.Known:
		t.commit(&t.held)
		t.held, t.fault = t.fault, fault{Event: e}
	default:
		t.commit(&t.held)
		t.commit(&t.fault)
		t.fault.Event = e
	}
	t.fault.top = t.next
}

func (t tracker) commit(e *fault) {
	if e.Kind == Timeout && !t.d.Answered {
		e.Kind = UnexplainedResend // a NAK or an RNR NAK would not have been seen
	}
	if e.Kind == Loss && e.Packets > 1 && !t.response && t.d.reads != nil {
		e.Packets = max(min(e.Packets, e.novel), 1) // a lost READ leaves a gap of many PSNs
	}
	if e.Kind != "" {
		t.record(e.Event)
	}
	*e = fault{}
}

func (t tracker) record(e Event) {
	e.Response = t.response
	t.d.missed = t.d.missed || e.Kind == CaptureMiss
	t.d.Record(t.point, e)
}

func (e *fault) addRound(at arrival) {
	if e.Rounds++; e.Frames.Resend.ID == 0 {
		e.Frames.Resend = at.Frame
	}
	if e.roundAt, e.answered = at.Time, at.proof.ID != 0; e.answered && !e.PSN.After(at.psn) {
		e.recover(at.proof)
	}
}

// saw notes the size of a resent packet.
func (e *fault) saw(at arrival) {
	if e.Kind != Loss {
		return
	}
	psn, size := at.psn, int(at.size)
	switch {
	case psn == e.PSN:
		e.sawPacket, e.Size = true, size
	case psn.After(e.PSN):
		e.sawFull = e.sawFull || at.op.Is(Full)
		e.largest = max(e.largest, size)
		if e.smallest == 0 || size < e.smallest {
			e.smallest = size
		}
	}
}

// passed notes that [from, to) came by.
func (e *fault) passed(from, to bth.PSN) {
	e.sawPacket = e.sawPacket || !e.PSN.Before(from) && e.PSN.Before(to)
}

func (e *fault) recover(at Frame) {
	if e.Kind != "" && !e.ToRecover.Known {
		e.ToRecover, e.Frames.Proof = stats.Some(max(at.Time-e.Time, 0)), at
	}
}
