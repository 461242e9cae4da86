// Package ladder folds packets into the rungs of a ladder diagram: messages, runs of resends, answers and waits.
package ladder

import (
	"cmp"
	"time"

	"github.com/roce-pcap/roce-pcap/analyze"
	"github.com/roce-pcap/roce-pcap/capture"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/decode/pfc"
)

const (
	// A silence is a wait from shortestWait on, if it is also waitRatio times the usual gap inside a message.
	shortestWait, waitRatio = int64(10 * time.Microsecond), 8
	// maxHeld bounds the rungs that wait for an earlier one to end. At the bound that one is cut short.
	maxHeld = 1 << 14
)

// Kind says what a rung stands for.
type Kind string

// The kinds of rung.
const (
	Message Kind = "message" // its packets, or those of them between two waits
	Resend  Kind = "resend"  // a run of packets that were sent before
	Late    Kind = "late"    // a run of packets that others overtook
	ACK     Kind = "ack"     // a run of them
	NAK     Kind = "nak"
	Signal  Kind = "signal" // a CNP or a CM message
	Pause   Kind = "pause"  // XOFF or XON
	Wait    Kind = "wait"   // a silence of all that is shown
)

// Rung is one line of the ladder. A wait has only its kind, name and times, and a pause no route.
type Rung struct {
	Kind Kind
	// Name is the operation, the answer, or what ended a wait.
	Name string
	analyze.Route
	DestQP            uint32
	From, To          int64
	First, Last       capture.FrameID
	FirstPSN, LastPSN bth.PSN
	Packets, Marked   int
	// Bytes is the payload, or what a READ asks for.
	Bytes int64
	// Response says that it is READ data.
	Response bool
	// AfterGap says that packets before it are missing, and Continued that its message began earlier.
	AfterGap, Continued bool

	open bool
}

type stream struct {
	analyze.Route
	qp       uint32
	response bool
}

func (r *Rung) stream() stream { return stream{r.Route, r.DestQP, r.Response} }

// Folder takes packets, and gives rungs in the order of their first frames.
type Folder struct {
	emit     func(*Rung) error
	held     []*Rung
	open     map[stream]*Rung
	previous int64 // the time of the latest packet
	usualGap int64
	waits    bool
}

// NewFolder returns a Folder that hands each rung to emit. Waits make sense only where one connection is shown.
func NewFolder(waits bool, emit func(*Rung) error) *Folder {
	return &Folder{emit: emit, open: map[stream]*Rung{}, waits: waits}
}

// Add takes the next packet, with what it meant to the analysis.
func (f *Folder) Add(p *decode.Packet, mark analyze.Mark) error {
	if p.Kind != decode.RoCE && p.Kind != decode.Pause || mark&(analyze.MarkCopy|analyze.MarkUnselected) != 0 {
		return nil
	}
	r := rungOf(p, mark)
	if f.waits {
		f.noteWait(&r)
	}
	f.previous = p.Time
	if run := f.runOf(&r); run != nil {
		run.To, run.Last, run.LastPSN, run.open = r.To, r.Last, r.LastPSN, r.open
		run.Packets, run.Marked, run.Bytes = run.Packets+1, run.Marked+r.Marked, run.Bytes+r.Bytes
		if !run.open {
			delete(f.open, run.stream())
		}
	} else {
		f.hold(new(r))
	}
	return f.release(false)
}

// Flush ends every run, and gives the rungs that are left.
func (f *Folder) Flush() error { return f.release(true) }

func (f *Folder) noteWait(next *Rung) {
	gap := next.From - f.previous
	if f.previous == 0 {
		return
	}
	usual := f.usualGap
	if next.Continued {
		usual = cmp.Or(usual, gap)
		f.usualGap = usual + (min(gap, waitRatio*max(usual, shortestWait))-usual)/16
	}
	if gap < max(shortestWait, waitRatio*usual) {
		return
	}
	name := "with nothing sent"
	switch {
	case next.Kind == Resend:
		name = "before the resend"
	case next.Kind == ACK || next.Kind == NAK:
		name = "for the answer"
	case next.Kind == Pause && next.Name == "XON":
		name = "paused"
	case next.Continued:
		name = "inside a message"
	case next.Response:
		name = "for the READ's data"
	}
	for _, r := range f.open {
		r.open = false
	}
	clear(f.open)
	f.hold(&Rung{Kind: Wait, Name: name, From: f.previous, To: next.From})
}

// runOf returns the rung that r carries on, or nil.
func (f *Folder) runOf(r *Rung) *Rung {
	if r.Kind == ACK {
		if n := len(f.held); n > 0 && f.held[n-1].Kind == ACK && f.held[n-1].stream() == r.stream() {
			return f.held[n-1]
		}
		return nil
	}
	run := f.open[r.stream()]
	if run == nil || r.Kind != Message && r.Kind != Resend && r.Kind != Late {
		return nil
	}
	if run.Kind == r.Kind && !r.AfterGap && r.FirstPSN.After(run.LastPSN) && (r.Kind != Message || r.Continued) {
		return run
	}
	run.open = false
	delete(f.open, run.stream())
	return nil
}

func (f *Folder) hold(r *Rung) {
	if f.held = append(f.held, r); r.open {
		f.open[r.stream()] = r
	}
}

func (f *Folder) release(all bool) error {
	for len(f.held) > 0 {
		r := f.held[0]
		if mayGrow := r.open || r.Kind == ACK && len(f.held) == 1; mayGrow && !all && len(f.held) < maxHeld {
			break
		}
		if f.held = f.held[1:]; r.open {
			delete(f.open, r.stream())
		}
		if err := f.emit(r); err != nil {
			return err
		}
	}
	return nil
}

func rungOf(p *decode.Packet, mark analyze.Mark) Rung {
	r := Rung{From: p.Time, To: p.Time, First: p.Frame, Last: p.Frame, Packets: 1}
	if p.Kind == decode.Pause {
		if r.Kind, r.Name = Pause, "XON"; pauses(&p.Control.Pause) {
			r.Name = "XOFF"
		}
		return r
	}
	r.Route, r.DestQP = analyze.Route{Src: p.Src.IP(), Dst: p.Dst.IP(), Tunnel: p.Tunnel}, p.DestQP
	if r.FirstPSN, r.LastPSN = p.PSN, p.PSN; p.ECN() == decode.CE {
		r.Marked = 1
	}
	operation := p.Opcode.Operation()
	switch isAnswer := operation == bth.Acknowledge || operation == bth.AtomicAcknowledge; {
	case p.Opcode == bth.CNP:
		r.Kind, r.Name = Signal, "CNP"
	case p.IsManagement():
		r.Kind, r.Name = Signal, "CM "+p.Control.CM.Kind.String()
	case isAnswer && p.Has(decode.HasAETH) && !p.Syndrome.IsACK():
		r.Kind, r.Name = NAK, p.Syndrome.String()
	case isAnswer:
		r.Kind, r.Name = ACK, "ACK"
	default:
		r.setData(p, mark)
	}
	return r
}

func pauses(frame *pfc.Frame) bool {
	for priority, quanta := range frame.Quanta {
		if frame.Enabled&(1<<priority) != 0 && quanta > 0 {
			return true
		}
	}
	return false
}

func (r *Rung) setData(p *decode.Packet, mark analyze.Mark) {
	r.Kind, r.Bytes, r.AfterGap, r.open = Message, int64(p.Payload), mark&analyze.MarkAfterGap != 0, p.Opcode.FillsMTU()
	switch operation := p.Opcode.Operation(); operation {
	case bth.SendMiddle, bth.SendLast, bth.SendLastImmediate, bth.SendLastInvalidate:
		r.Name, r.Continued = "SEND", true
	case bth.SendFirst, bth.SendOnly, bth.SendOnlyImmediate, bth.SendOnlyInvalidate:
		r.Name = "SEND"
	case bth.WriteMiddle, bth.WriteLast, bth.WriteLastImmediate:
		r.Name, r.Continued = "WRITE", true
	case bth.WriteFirst, bth.WriteOnly, bth.WriteOnlyImmediate:
		r.Name = "WRITE"
	case bth.ReadRequest:
		r.Name, r.Bytes = "READ", int64(p.DMALength)
	case bth.ReadResponseFirst, bth.ReadResponseMiddle, bth.ReadResponseLast, bth.ReadResponseOnly:
		r.Name, r.Response = "READ data", true
		r.Continued = operation == bth.ReadResponseMiddle || operation == bth.ReadResponseLast
	default:
		r.Name = p.Opcode.String()
	}
	if mark&analyze.MarkResend != 0 {
		r.Kind, r.open = Resend, true
	} else if mark&analyze.MarkLate != 0 {
		r.Kind, r.open = Late, true
	}
}
