package analyze

import (
	"cmp"
	"maps"
	"slices"

	"github.com/roce-pcap/roce-pcap/analyze/internal/sequence"
	"github.com/roce-pcap/roce-pcap/decode"
	"github.com/roce-pcap/roce-pcap/decode/bth"
)

type cmState uint8

const (
	noCM cmState = iota
	connected
	disconnected
)

// unansweredRequests is how often a connect request must be sent to count as unanswered.
const unansweredRequests = 3

// handshakes holds the connect requests that wait for a reply.
type handshakes map[handshakeKey]*handshake

type handshakeKey struct {
	flow *flow // of the request
	id   uint32
}

type handshake struct {
	carrier     *direction
	qp          uint32
	pathMTU     uint16
	sent        uint64
	first, last sequence.Frame
}

// addManagement follows the connection manager's messages.
func (a *Analyzer) addManagement(h *direction, p *decode.Packet) {
	if p.Control == nil {
		return
	}
	defer func(before int) { a.budgets.handshakes.add(len(a.cm) - before) }(len(a.cm))
	m := &p.Control.CM
	asked := handshakeKey{h.flow.reverse, m.RemoteID}
	switch m.Kind {
	case bth.CMRequest:
		a.addConnectRequest(h, p, m)
	case bth.CMReceipt:
		if request := a.cm[asked]; request != nil {
			request.sent = 0
		}
	case bth.CMReply:
		if request := a.cm[asked]; request != nil && request.qp != 0 && m.QP != 0 {
			a.connect(asked.flow, m.QP, request, p.Time)
		}
		delete(a.cm, asked)
	case bth.CMReject:
		e := sequence.Event{Kind: sequence.Kind(ConnectRejected), Opposite: true, Time: p.Time, Packets: 1, Code: int(m.RejectReason)}
		e.Frames.NAK = sequence.Frame{ID: p.Frame, Time: p.Time}
		if request := a.cm[asked]; request != nil {
			e.Frames.Packet = request.first
		}
		delete(a.cm, asked)
		delete(a.cm, handshakeKey{h.flow, m.LocalID})
		a.record(h, &e)
	case bth.CMDisconnectRequest:
		if named := a.table.lookUp(h.flow, m.QP); named != nil && m.QP > 1 {
			for _, end := range named.ends() {
				end.cm = disconnected
			}
		}
	}
}

func (a *Analyzer) addConnectRequest(h *direction, p *decode.Packet, m *bth.CM) {
	key := handshakeKey{h.flow, m.LocalID}
	request := a.cm[key]
	if request == nil {
		if a.budgets.handshakes.full() {
			return
		}
		if a.cm == nil {
			a.cm = handshakes{}
		}
		request = &handshake{carrier: h, qp: m.QP, pathMTU: uint16(m.PathMTU), first: sequence.Frame{ID: p.Frame, Time: p.Time}}
		a.cm[key] = request
	}
	request.sent++
	request.last = sequence.Frame{ID: p.Frame, Time: p.Time}
}

// connect starts a connection afresh, whatever its queue pair numbers meant before.
func (a *Analyzer) connect(toServer *flow, serverQP uint32, request *handshake, now int64) {
	if a.tableFull() || serverQP == 1 || request.qp == 1 {
		return
	}
	x, y := a.fresh(toServer, serverQP), a.fresh(toServer.reverse, request.qp)
	if x.has(retired) {
		return // both ends named one queue pair
	}
	x.cm, y.cm, x.last, y.last = connected, connected, now, now
	a.link(x, y, byCM, request.pathMTU)
}

func (a *Analyzer) fresh(f *flow, qp uint32) *direction {
	if h := a.table.lookUp(f, qp); h != nil {
		return a.reopen(h)
	}
	return a.table.put(f, qp)
}

// recordUnanswered reports the connect requests, last sent before the given time, that drew nothing.
func (a *Analyzer) recordUnanswered(before int64) {
	waiting := slices.SortedFunc(maps.Values(a.cm), func(x, y *handshake) int { return cmp.Compare(x.first.ID, y.first.ID) })
	for _, request := range waiting {
		if request.last.Time < before && request.sent >= unansweredRequests {
			a.book.add(request.carrier.flow, Event{
				Kind: ConnectUnanswered, Time: request.first.Time, DestQP: 1, Packets: 1,
				Cost:   Cost{Rounds: request.sent - 1},
				Frames: EventFrames{Packet: frameRef(request.first), Resend: frameRef(request.last)},
			}, true)
		}
	}
}

func (a *Analyzer) expireHandshakes(before int64) {
	a.recordUnanswered(before)
	waiting := len(a.cm)
	maps.DeleteFunc(a.cm, func(_ handshakeKey, request *handshake) bool { return request.last.Time < before })
	a.budgets.handshakes.add(len(a.cm) - waiting)
}
