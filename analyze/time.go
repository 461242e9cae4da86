package analyze

import (
	"github.com/roce-pcap/roce-pcap/analyze/internal/account"
	"github.com/roce-pcap/roce-pcap/analyze/internal/collective"
	"github.com/roce-pcap/roce-pcap/analyze/internal/pause"
	"github.com/roce-pcap/roce-pcap/analyze/internal/sequence"
	"github.com/roce-pcap/roce-pcap/analyze/internal/storage"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

// This file is where packets enter the trackers of time. They keep their state on directions and
// flows, and what spans host pairs waits for joinTime.

// timeState is an analyzer's share of the account of time.
type timeState struct {
	setting account.Setting
	onSpan  func(Span)
}

// directionTime is a direction's share of it.
type directionTime struct {
	sender   *account.Sender  // of its latest data packet: its requests, or the READ data that it returns
	account  *account.Account // nil until it sends a request
	upper    *upperLayer      // nil until a packet resembles a grant or a command
	priority uint8            // of its latest request
}

// flowTime is a flow's share of it.
type flowTime struct {
	link     account.Link
	hold     pause.Hold
	edge     *collective.Edge // nil until the opposite flow grants
	commands *storage.Sums    // nil until it carries a command
	serves   bool             // the opposite flow has carried one
	ttl      uint8
}

// OnSpan has visit told how each requester's time is spent, as that becomes known and in order of time.
// It must be called before the first frame. The spans lack what only the end of the capture
// settles: a connection's last moments, and the time in which frames for other hosts filled the link.
func (a *Analyzer) OnSpan(visit func(Span)) { a.time.onSpan = visit }

// passMiddle takes an in-order MIDDLE packet, unless it has more to tell and must go to timePacket.
func (h *direction) passMiddle(at int64, size uint16) bool {
	return h.time.sender != nil && h.time.sender.Pass(&h.flow.time.link, at, size)
}

// timePacket takes any RoCE packet but a mirror copy, once its sequence has been followed.
func (a *Analyzer) timePacket(h *direction, p *decode.Packet, mark Mark) {
	op, flow := traits[p.Opcode], &h.flow.time
	order := orderOf(mark)
	if op.Is(sequence.Full) && op.Is(sequence.Continues) && order == account.InOrder && h.passMiddle(p.Time, p.Size) {
		return
	}
	if op.role != data || p.IsManagement() {
		flow.link.Answer(p.Time, p.Size)
		if op.Is(sequence.Answer) {
			a.timeAnswer(h, p)
		}
		return
	}
	priority := pause.PriorityOf(p)
	flow.ttl = p.TTL
	f := account.Frame{
		Time: p.Time, ID: p.Frame, Paused: flow.hold.Send(&a.pauses, p, priority), PSN: p.PSN, Size: p.Size, Order: order,
		Begins: !op.Is(sequence.Continues), Ends: !op.Is(sequence.Full), Read: op.Message == sequence.Read, WantsACK: p.Has(decode.AckRequest),
	}
	if op.Is(sequence.ReadData) && h.peer != nil && h.peer.time.account != nil {
		h.time.sender = h.peer.time.account.Data(&flow.link, &f)
	} else {
		// READ data whose requests are not in view counts as its sender's own messages.
		if h.time.account == nil {
			a.openAccount(h, &f, op.Is(sequence.Reliable))
		}
		if flow.edge != nil {
			h.time.account.Granted(flow.edge.GrantedAt())
		}
		h.time.sender, h.time.priority = h.time.account.Request(&f), priority
	}
	if flow.edge != nil || flow.serves || h.time.upper != nil || mayBeginUpperLayer(p) {
		h.followUpperLayer(p, &f)
	}
}

func orderOf(mark Mark) account.Order {
	switch {
	case mark&(MarkResend|MarkLate|MarkAfterGap) == 0:
		return account.InOrder
	case mark&MarkResend != 0:
		return account.Resent
	case mark&MarkLate != 0:
		return account.Late
	}
	return account.AfterGap
}

func (a *Analyzer) openAccount(h *direction, f *account.Frame, reliable bool) {
	setting := &a.time.setting
	if a.options.LinkSpeed != 0 {
		setting.NsPerByte = 8e9 / float64(a.options.LinkSpeed)
	}
	if visit := a.time.onSpan; visit != nil {
		route, qp := h.flow.key.route(), h.qp
		setting = &account.Setting{NsPerByte: setting.NsPerByte, Observer: func(state account.State, from, to int64) {
			visit(Span{Route: route, DestQP: qp, State: State(state.String()), From: from, To: to})
		}}
	}
	h.time.account = account.New(&h.flow.time.link, f, reliable, setting)
}

// timeAnswer takes an ACK or NAK that h carries.
func (a *Analyzer) timeAnswer(h *direction, p *decode.Packet) {
	h.flow.time.ttl = p.TTL
	requester := h.peer
	if requester == nil || requester.time.account == nil {
		return
	}
	const plainACK = bth.Syndrome(31) // for one that was cut off before its syndrome
	syndrome := plainACK
	if p.Has(decode.HasAETH) {
		syndrome = p.Syndrome
	}
	paused := requester.flow.time.hold.Clock(&a.pauses, requester.time.priority, p.Time)
	requester.time.account.Answer(p.Time, paused, p.PSN, syndrome, p.Frame)
	if edge := requester.flow.time.edge; edge != nil && p.Has(decode.HasAETH) {
		edge.Deliver(requester.qp, p.MSN)
	}
}
