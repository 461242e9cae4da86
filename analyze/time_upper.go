package analyze

import (
	"github.com/roce-pcap/roce-pcap/analyze/internal/account"
	"github.com/roce-pcap/roce-pcap/analyze/internal/collective"
	"github.com/roce-pcap/roce-pcap/analyze/internal/storage"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
	"github.com/roce-pcap/roce-pcap/internal/capsule"
)

// upperLayer is what a direction shows of NCCL or of a storage protocol.
type upperLayer struct {
	slots  collective.Slots
	grants bool // its latest small WRITE was a grant
	queue  storage.Queue
}

func (h *direction) upperLayer() *upperLayer {
	if h.time.upper == nil {
		h.time.upper = &upperLayer{}
	}
	return h.time.upper
}

func mayBeginUpperLayer(p *decode.Packet) bool {
	return collective.MayGrant(p.Opcode, p.Payload) || beginsSend(p.Opcode)
}

func beginsSend(opcode bth.Opcode) bool {
	return opcode == bth.SendOnly || opcode == bth.SendFirst || opcode == bth.SendOnlyInvalidate
}

// followUpperLayer takes a data packet of a flow that carries, or may begin to carry, grants or commands.
func (h *direction) followUpperLayer(p *decode.Packet, f *account.Frame) {
	if f.Order != account.InOrder {
		h.disturbUpperLayer(f)
	}
	if f.Order > account.AfterGap {
		return
	}
	if !h.takesGrant(p) {
		h.followEdge(p, f)
	}
	var served *storage.Queue
	if h.peer != nil && h.peer.time.upper != nil {
		served = &h.peer.time.upper.queue
	}
	switch p.Opcode {
	case bth.SendOnly, bth.SendFirst, bth.SendOnlyInvalidate:
		h.followCommand(p, served)
	case bth.ReadResponseLast, bth.ReadResponseOnly:
		if h.time.upper != nil {
			h.time.upper.queue.Fetched(p.Time)
		}
	case bth.WriteFirst, bth.WriteOnly:
		if served != nil {
			served.Push(p.Time)
		}
	case bth.ReadRequest:
		if served != nil {
			served.Fetch(p.Time)
		}
	}
}

func (h *direction) disturbUpperLayer(f *account.Frame) {
	gap, upper := f.Order == account.AfterGap, h.time.upper
	edge := h.flow.time.edge
	if upper != nil && upper.grants {
		edge = h.flow.reverse.time.edge
	}
	if edge != nil {
		edge.Disturb(f.Time, f.ID, gap)
	}
	if gap && upper != nil {
		upper.queue.Forget()
	}
	if gap && h.peer != nil && h.peer.time.upper != nil { // completions may be among the missing
		h.peer.time.upper.queue.Forget()
	}
}

// takesGrant reports whether the packet is a grant for the opposite flow.
func (h *direction) takesGrant(p *decode.Packet) bool {
	if !collective.MayGrant(p.Opcode, p.Payload) || !p.Has(decode.HasRETH) {
		return false
	}
	upper, granted := h.upperLayer(), &h.flow.reverse.time
	if granted.edge == nil {
		granted.edge = &collective.Edge{}
	}
	first, follows := upper.slots.Next(p.Address)
	granted.edge.Grant(p.Time, p.Frame, p.PSN, first, follows)
	upper.grants = first || follows
	return upper.grants
}

func (h *direction) followEdge(p *decode.Packet, f *account.Frame) {
	edge := h.flow.time.edge
	if edge == nil || p.Opcode < bth.WriteFirst || p.Opcode > bth.WriteOnlyImmediate {
		return
	}
	if f.Begins {
		edge.Begin(p.Time, p.Frame, h.qp, h.time.account.Disturbed())
	}
	if f.Ends {
		edge.End(p.Time, p.Frame, p.Opcode == bth.WriteLastImmediate || p.Opcode == bth.WriteOnlyImmediate)
	}
}

// followCommand takes the start of a SEND. served holds the commands that the direction's peer has sent, or is nil.
func (h *direction) followCommand(p *decode.Packet, served *storage.Queue) {
	header := capsule.Parse(p.Payload, p.Head())
	if asked := h.flow.reverse.time.commands; header.Reply && served != nil && asked != nil && served.Reply(header, p.Time, p.Frame, asked) {
		return
	}
	if header.Call {
		if h.flow.time.commands == nil {
			h.flow.time.commands, h.flow.reverse.time.serves = &storage.Sums{}, true
		}
		h.upperLayer().queue.Call(header, p.Time, p.Frame)
	}
}
